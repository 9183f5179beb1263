"""The task kind `imt`: give each article a ranked list of interaction methods, as in BioCreative's IMT."""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING

from textmining.analysis.examiner import Examiner
from textmining.analysis.findings import ReportItem
from textmining.files.syntax import quote_value
from textmining.model import Collection, Fault, FormatError, Label, Problem
from textmining.scoring import curves
from textmining.scoring.label_lists import IDENTIFIER_HEADINGS, LIST, ListLayout
from textmining.scoring.measures import MACRO, STANDARD_MEASURES, Measure
from textmining.scoring.options import BC_EVALUATE, BC_EVALUATE_2, BC_EVALUATE_TITLES, CUTOFF, LINE_ORDER, UNANSWERED
from textmining.scoring.pairs import Pair
from textmining.scoring.prediction_order import find_list_faults, sort_best_first, warn_of_line_order
from textmining.scoring.results import DocumentScore, Figures, Score
from textmining.scoring.scorer import (
    DROPS_WITHOUT_GOLD,
    SKIPS_UNANSWERED,
    Scorer,
    build_type_rows,
    compute_macro_average,
    compute_mean_and_deviation,
    compute_micro_average,
    count_by_type,
    match_keys,
)
from textmining.tasks.base import Layer, TaskKind

if TYPE_CHECKING:
    from textmining.scoring.resampling import Resampler

_PSI_MI = re.compile(r"MI:[0-9]{4}", re.IGNORECASE)
MEAN_AREA = Measure("auc_ipr", "Macro AUC iP/R", phrase="AUC iP/R", average=MACRO)
POOLED_AREA = Measure("micro_auc_ipr", "Micro AUC iP/R", phrase="micro AUC iP/R", figure="auc_ipr")


def _normalise_name(label: Label, compat: str | None) -> str:
    return label.name if compat else label.name.upper()


def compute_area(document: DocumentScore) -> float:
    return curves.auc_ipr(curves.build_list_curve(document.hits, document.counts.gold))


def _warn_of_odd_labels(pairs: Sequence[Pair]) -> list[Problem]:
    """Warn of each side's first label that is no PSI-MI identifier, such as 18 for MI:0018, if others are."""
    gold = [label for pair in pairs for label in pair.gold.labels]
    predicted = [label for pair in pairs for label in pair.predicted.labels]
    odd = [[label for label in side if not _PSI_MI.fullmatch(label.name)] for side in (gold, predicted)]
    if odd == [gold, predicted]:
        return []
    message = "{} is not a PSI-MI identifier like MI:0018."
    return [Problem(side[0].place, message.format(quote_value(side[0].name))) for side in odd if side]


class ImtScorer(Scorer):
    compats_skipping_unanswered = (BC_EVALUATE_2,)

    def prepare(self) -> None:
        self.warnings += warn_of_line_order((pair.predicted.labels for pair in self.pairs), self.options.line_order)
        self.warnings += _warn_of_odd_labels(self.pairs)

    def _key(self, label: Label) -> str:
        return _normalise_name(label, self.compat)

    def _index(self, labels: list[Label]) -> dict[Hashable, Label]:
        return self.drop_repeats(((self._key(label), label) for label in labels), lambda label: label.name)

    def find_faults(self) -> Iterator[Problem]:
        line_order = self.options.line_order
        for pair in self.pairs:
            if self.compat and pair.gold.labels:
                labels = pair.predicted.labels
                names, within = [label.name for label in labels], f"article {pair.gold.id}"
                yield from find_list_faults(labels, names, lambda each: f"method {each.name}", within, line_order)

    def score_document(self, pair: Pair) -> DocumentScore | None:
        gold, answer = self._index(pair.gold.labels), pair.predicted.labels
        if (not gold and (self.compat or not answer)) or (self.skips_unanswered and not answer):
            return None
        ordered = self._index(sort_best_first(answer, self._key, self.options.line_order))
        predicted = dict(list(ordered.items())[: self.options.cutoff])
        scored = match_keys(pair.gold.id, gold, predicted)
        scored.matched = [(gold[key], label) for key, label in predicted.items() if key in gold]  # best first
        scored.hits = [key in gold for key in predicted]
        return scored

    def get_contribution(self, scored: DocumentScore | None) -> object:
        return scored and (scored.counts, scored.hits)

    def compute_curve(self, documents: Sequence[DocumentScore]) -> curves.Curve:
        return curves.build_pooled_curve(documents)

    def compute_headline(self, documents: Sequence[DocumentScore]) -> Figures:
        return compute_micro_average(documents) | {"macro_auc_ipr": self.compute_figures(documents)["macro"]["auc_ipr"]}

    def compute_figures(self, documents: Sequence[DocumentScore]) -> Figures:
        figures = {
            "micro": compute_micro_average(documents) | {"auc_ipr": curves.auc_ipr(self.compute_curve(documents))},
            "macro": compute_macro_average(documents)
            | compute_mean_and_deviation("auc_ipr", [compute_area(each) for each in documents]),
        }
        curves.add_average_precision(figures, documents)
        return figures

    def list_official_scorers(self) -> tuple[str, ...]:
        return BC_EVALUATE

    def explain_differences(self, pair: Pair, scored: DocumentScore | None, compat: str) -> Iterator[str]:
        if scored is None:
            return
        if not scored.counts.gold:
            yield DROPS_WITHOUT_GOLD
        elif not scored.answered and compat in self.compats_skipping_unanswered and not self.options.unanswered:
            yield SKIPS_UNANSWERED
        elif any(label.name != label.name.upper() for label in (*pair.gold.labels, *pair.predicted.labels)):
            yield "It tells apart MI:0018 and mi:0018; here letter case is ignored."


class ImtExaminer(Examiner):
    def describe_label(self, label: Label) -> ReportItem:
        name = self._get_name(label)
        return ReportItem(name, name, name)

    def build_type_rows(self) -> dict[str, Figures]:
        return build_type_rows(count_by_type(each, self._get_name) for each in self.score.documents)

    def _get_name(self, label: Label) -> str:
        return _normalise_name(label, self.score.options.compat)


class InteractionMethods(TaskKind):
    name = "imt"
    title = "Interaction methods (IMT)"
    layer = Layer.LABELS

    scorer = ImtScorer
    measures = (MEAN_AREA, POOLED_AREA, *STANDARD_MEASURES)
    options = (UNANSWERED, LINE_ORDER, CUTOFF)
    official_scorers = BC_EVALUATE_TITLES

    hands_out_given = True
    server_types = ("IMT",)

    list_layout = ListLayout(f"method methodid mi miid psimi psimiid label item {IDENTIFIER_HEADINGS}")
    gold_formats = (LIST,)
    upload_help = "Rows of an article, a method such as MI:0018, and a rank or a confidence."

    examiner = ImtExaminer
    type_word = "method"

    def check_file(self, collection: Collection, name: str) -> None:
        if collection.label_columns:
            raise FormatError(Fault.STRUCTURE, name, "it is a table with a column for each label, not a ranked list.")
        super().check_file(collection, name)

    def build_resampler(self, score: Score, measure: str) -> "Resampler":
        from textmining.scoring import resampling

        if measure == MEAN_AREA.name:
            return resampling.resample_mean([compute_area(document) for document in score.documents])
        if measure == POOLED_AREA.name:
            return resampling.resample_pooled_lists(score.documents)
        return super().build_resampler(score, measure)
