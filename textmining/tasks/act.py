"""The task kind `act`: say whether each article is relevant, and rank the articles, as in BioCreative's ACT."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textmining.analysis.examiner import Examiner, add_origin
from textmining.analysis.findings import Finding, Findings, ReportItem, Verdict
from textmining.analysis.ranked_curve import ARTICLES, ReportCurve, build_curve
from textmining.model import Document, Problem
from textmining.scoring.act import ActScorer
from textmining.scoring.label_lists import LIST, ListLayout
from textmining.scoring.measures import F1, PRECISION, RECALL, Measure
from textmining.scoring.options import BC_EVALUATE_TITLES, LINE_ORDER, UNANSWERED
from textmining.scoring.results import DocumentScore, Figures, FigureTable, Score
from textmining.tasks.base import Layer, TaskKind

if TYPE_CHECKING:
    from textmining.scoring.resampling import Resampler

AUC_IPR = Measure("auc_ipr", "AUC iP/R")
ACCURACY = Measure("accuracy", "Accuracy", phrase="accuracy")
MCC = Measure("mcc", "MCC")
_PRINTED = ("accuracy", "sensitivity", "specificity", "mcc", "f1", "auc_ipr", "auc_pr", "precision_at_full_recall")


class ActExaminer(Examiner):
    def examine(self, scored: DocumentScore, gold: Document, predicted: Document) -> Findings | None:
        if ActScorer.is_skipping_unanswered(self.score.options) and not scored.answered:
            return None
        is_true, said_true = bool(scored.counts.gold), bool(scored.counts.predicted)
        expected = _describe_truth(is_true)
        answer = _describe_truth(said_true) if scored.answered else None
        if answer and predicted.labels:
            answer = add_origin(answer, predicted.labels[0])
        if is_true == said_true:
            return Findings([], [Finding(Verdict.TP if is_true else Verdict.TN, expected, answer)])
        return Findings([Finding(Verdict.FN if is_true else Verdict.FP, expected, answer)], [])

    def build_curve(self, findings: Sequence[Finding]) -> ReportCurve | None:
        return build_curve(ARTICLES, self.score.curve)


def _describe_truth(truth: bool) -> ReportItem:
    name = str(truth).lower()
    return ReportItem(name, name, name)


class ArticleClassification(TaskKind):
    name = "act"
    title = "Article classification (ACT)"
    layer = Layer.LABELS

    scorer = ActScorer
    measures = (AUC_IPR, ACCURACY, MCC, F1, PRECISION, RECALL)
    options = (UNANSWERED, LINE_ORDER)
    official_scorers = BC_EVALUATE_TITLES

    hands_out_given = True
    server_types = ("ACT",)

    list_layout = ListLayout("label class classification relevant relevance prediction result", resembles_offsets=True)
    gold_formats = (LIST,)
    upload_help = "Rows of an article, 1 or 0, and a rank or a confidence."

    examiner = ActExaminer
    is_binary = True
    ranking_measures = (ACCURACY, MCC, AUC_IPR)
    report_measures = (AUC_IPR, ACCURACY, MCC, F1)

    def get_micro_figures(self, score: Score) -> Figures:
        return {name: value for name, value in score.figures.items() if name not in ("documents", "unanswered")}

    def get_macro_figures(self, score: Score) -> None:
        """An article has one label, so it has no measures of its own."""

    def build_resampler(self, score: Score, measure: str) -> "Resampler":
        from textmining.scoring import resampling

        if measure == AUC_IPR.name:
            return resampling.resample_ranked_articles(score.documents)
        return resampling.resample_classification(score, measure)

    def find_gold_warnings(self, gold: Sequence[Document]) -> list[Problem]:
        if unlabelled := [document.id for document in gold if not document.labels]:
            message = f"articles without a label are not scored: {len(unlabelled):,}, such as {unlabelled[0]}."
            return [Problem("", message)]
        return []

    def find_run_warnings(self, answers: Sequence[Document], dataset_size: int) -> list[Problem]:
        if left_out := dataset_size - len({document.id for document in answers if document.labels}):
            return [Problem("", f"There is no label for {left_out:,} of the {dataset_size:,} articles.")]
        return []

    def build_tables(self, score: Score) -> list[FigureTable]:
        matrix = [
            ("Gold true", {"said_true": score["tp"], "said_false": score["fn"]}),
            ("Gold false", {"said_true": score["fp"], "said_false": score["tn"]}),
        ]
        measures = [(name, {"value": score[name]}) for name in _PRINTED]
        return [
            FigureTable("", matrix, ("said_true", "said_false")),
            FigureTable("Measure", measures, ["value"], rows_are_figures=True),
        ]
