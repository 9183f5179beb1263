"""The task kind `imt`: give each article a ranked list of interaction methods, as in BioCreative's IMT."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textmining.analysis.examiner import Examiner
from textmining.analysis.findings import Finding, ReportItem
from textmining.model import Collection, Fault, FormatError, Label
from textmining.scoring.imt import ImtScorer, compute_area
from textmining.scoring.label_lists import IDENTIFIER_HEADINGS, LIST, ListLayout
from textmining.scoring.measures import MACRO, STANDARD_MEASURES, Measure
from textmining.scoring.options import BC_EVALUATE_TITLES, CUTOFF, LINE_ORDER, UNANSWERED
from textmining.scoring.results import Figures, Score
from textmining.scoring.scorer import build_type_rows, count_by_type
from textmining.tasks.base import Layer, TaskKind

if TYPE_CHECKING:
    from textmining.scoring.resampling import Resampler

MEAN_AREA = Measure("auc_ipr", "Macro AUC iP/R", phrase="AUC iP/R", average=MACRO)
POOLED_AREA = Measure("micro_auc_ipr", "Micro AUC iP/R", phrase="micro AUC iP/R", figure="auc_ipr")


class ImtExaminer(Examiner):
    def describe_label(self, label: Label) -> ReportItem:
        name = self._get_name(label)
        return ReportItem(name, name, name)

    def build_type_rows(self, findings: Sequence[Finding]) -> dict[str, Figures]:
        return build_type_rows(count_by_type(each, self._get_name) for each in self.score.documents)

    def _get_name(self, label: Label) -> str:
        return label.name if self.score.options.compat else label.name.upper()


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
