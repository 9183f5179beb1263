"""The task kind `mentions`: find the spans that name entities, as in CHEMDNER, CEMP, GPRO and BC5CDR."""

from collections.abc import Sequence

from msgspec.structs import replace

from textmining.analysis.examiner import Examiner
from textmining.analysis.findings import Finding, ReportItem
from textmining.analysis.locations import Locator
from textmining.analysis.ranked_curve import ReportCurve, build_confidence_curve
from textmining.files.format import FORMATS, list_writable
from textmining.model import Collection, Document, Mention, Problem
from textmining.scoring.mentions import MentionScorer, find_impossible_spans
from textmining.scoring.options import (
    BC5CDR_TITLES,
    BC_EVALUATE_TITLES,
    CLINICAL_TITLES,
    CUTOFF,
    LINE_ORDER,
    SEQEVAL_TITLES,
    TYPE_OPTIONS,
    UNANSWERED,
    Option,
    Options,
)
from textmining.scoring.overlaps import WRONG_BOUNDARY, WRONG_TYPE, NearMiss, drop_paired, near_misses
from textmining.scoring.results import DocumentScore, FigureTable, Score
from textmining.tasks.base import TaskKind

OVERLAP = Option(
    "overlap",
    "Overlapping a gold mention is enough",
    help="sharing a character with a gold mention is enough.",
    not_with=(*BC_EVALUATE_TITLES, *BC5CDR_TITLES, *CLINICAL_TITLES, *SEQEVAL_TITLES),
)


class MentionExaminer(Examiner):
    near_miss_faults = (WRONG_BOUNDARY, WRONG_TYPE)

    def find_near_misses(self, scored: DocumentScore) -> list[NearMiss]:
        return near_misses(scored)

    def describe_mention(self, mention: Mention, locator: Locator) -> ReportItem:
        return replace(super().describe_mention(mention, locator), type=self.get_scored_type(mention), detail="")

    def build_curve(self, findings: Sequence[Finding]) -> ReportCurve | None:
        curve = super().build_curve(findings)
        # With overlaps, dropping a prediction frees its gold mention for another, so the points would not be scores.
        return curve if curve or self.score.options.overlap else build_confidence_curve(findings)


class Mentions(TaskKind):
    name = "mentions"

    scorer = MentionScorer
    options = (*TYPE_OPTIONS, OVERLAP, UNANSWERED, LINE_ORDER, CUTOFF)
    official_scorers = BC_EVALUATE_TITLES | BC5CDR_TITLES | CLINICAL_TITLES | SEQEVAL_TITLES
    fallback_kind = "concepts"

    upload_help = "PubTator, BioC, BeCalm's JSON or TSV, PubAnnotation, standoff, or rows like 26094, a tab, T:27:37."
    warns_of_unknown_types = True

    examiner = MentionExaminer
    scoring_note = "A prediction without a type matches on its span."

    @property
    def gold_formats(self) -> tuple[str, ...]:
        return tuple(list_writable("mentions"))

    def explain_missing_layer(self, collection: Collection) -> str:
        message = super().explain_missing_layer(collection)
        if collection.format in FORMATS and FORMATS[collection.format].may_be_texts_alone:
            message += " A row of mentions is like: 26094, a tab, then T:27:37."
        return message

    def find_run_warnings(self, answers: Sequence[Document], dataset_size: int) -> list[Problem]:
        return find_impossible_spans(mention for document in answers for mention in document.mentions)

    def describe_options(self, options: Options) -> list[str]:
        return ["overlapping spans" if options.overlap else "exact spans", *super().describe_options(options)]

    def build_tables(self, score: Score) -> list[FigureTable]:
        tables = super().build_tables(score)
        if classes := score.figures.get("classes"):
            tables.append(FigureTable("Gold class", list(classes.items()), ("tp", "fn", "recall")))
        return tables

    def list_details(self, document: DocumentScore) -> list[tuple[str, str]]:
        near = near_misses(document)
        pairs = [(each.gold, each.predicted) for each in near]
        return [
            *(("matched", self.format_match(gold, predicted)) for gold, predicted in document.matched),
            *((each.fault, self._format_both(each.gold, each.predicted)) for each in near),
            *(("missed", self.format_item(item)) for item in drop_paired(document.missed, pairs, 0)),
            *(("spurious", self.format_item(item)) for item in drop_paired(document.spurious, pairs, 1)),
        ]

    def format_match(self, gold: Mention, predicted: Mention) -> str:
        if gold.spans != predicted.spans:
            return self._format_both(gold, predicted)
        return super().format_match(gold, predicted)

    def _format_both(self, gold: Mention, predicted: Mention) -> str:
        return f"{self.format_item(predicted)}  for  {self.format_item(gold)}"
