"""Adds up a run's findings by type, by class, by term and by the sort of mistake."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from textmining.analysis.examiner import Examiner, ReportCurve
from textmining.analysis.findings import Finding, Findings, Verdict
from textmining.scoring.measures import AVERAGES, MACRO, TYPE_MACRO, TYPE_WEIGHTED
from textmining.scoring.options import Options
from textmining.scoring.results import Figures, ratio
from textmining.tasks import get_kind


class ErrorTerm(Struct, array_like=True, gc=False):
    """The errors of one verdict that have the same text and class."""

    verdict: Verdict
    text: str
    type: str
    written_type: str
    right: int  # the true positives with this text
    count: int = 0
    near: int = 0
    documents: list[int] = []  # their positions in the report

    @property
    def key(self) -> tuple[Verdict, str, str]:
        return self.verdict, self.text, self.written_type


class ReportSummary(Struct):
    kind: str
    options: Options
    documents: int
    unanswered: int
    right_predictions: int  # differs from the true positives where one prediction finds two gold items
    micro: Figures  # the counts and measures of the whole run
    macro: Figures | None  # None where each document is only true or false
    types: list[Figures]
    classes: list[Figures]
    near_misses: dict[str, int]  # the number of near misses with each fault
    curve: ReportCurve | None
    type_macro: Figures | None = None  # the plain mean over types
    type_weighted: Figures | None = None  # the mean over types, weighted by gold count
    confusions: list[Figures] = []  # the near misses of one type for another, the most frequent first

    @property
    def averages(self) -> dict[str, Figures | None]:
        return {name: getattr(self, name) for name in AVERAGES}


def build_summary(examiner: Examiner, found: Sequence[Findings]) -> ReportSummary:
    score, kind = examiner.score, get_kind(examiner.score.kind)
    everything = [finding for each in found for finding in (*each.errors, *each.right)]
    errors = [finding for each in found for finding in each.errors]
    near = Counter(finding.near for finding in errors if finding.verdict == Verdict.FN)
    return ReportSummary(
        score.kind,
        score.options,
        score["documents"],
        score["unanswered"],
        right_predictions=sum(scored.counts.predicted_matched for scored in score.documents),
        micro=kind.get_micro_figures(score),
        macro=kind.get_macro_figures(score),
        type_macro=score.figures.get(TYPE_MACRO),
        type_weighted=score.figures.get(TYPE_WEIGHTED),
        confusions=_count_confusions(errors),
        types=[{"type": name, **row} for name, row in examiner.build_type_rows().items()],
        classes=_build_class_rows(everything),
        near_misses={fault: near[fault] for fault in examiner.near_miss_faults},
        curve=examiner.build_curve(everything),
    )


def _count_confusions(findings: Iterable[Finding]) -> list[Figures]:
    pairs = Counter(
        (each.item.type, each.other.type)
        for each in findings
        if each.verdict == Verdict.FN and each.near and each.other and each.other.type not in ("", each.item.type)
    )
    ordered = sorted(pairs.items(), key=lambda each: (-each[1], each[0]))
    return [{"gold": gold, "predicted": predicted, "count": count} for (gold, predicted), count in ordered if gold]


def _build_class_rows(findings: Iterable[Finding]) -> list[Figures]:
    """Return the recall for each class of the gold, with the commonest class first."""
    rows: dict[str, Figures] = {}
    of_gold = (Verdict.TP, Verdict.FN)
    for finding in findings:
        if finding.verdict in of_gold and finding.gold:
            if (name := finding.gold.written_type or finding.written_type) not in rows:
                rows[name] = {"class": name, "type": finding.gold.type, "tp": 0, "fn": 0, "near": 0}
            rows[name][finding.verdict] += 1
            if finding.near:
                rows[name]["near"] += 1
    ordered = sorted(rows.values(), key=lambda row: (-row["tp"] - row["fn"], row["class"]))
    return [row | {"recall": ratio(row["tp"], row["tp"] + row["fn"])} for row in ordered]


def group_errors(errors: Iterable[tuple[int, Finding]], right: Mapping[str, int]) -> list[ErrorTerm]:
    """Group errors into terms, most frequent first. The errors come with their documents' positions, in order."""
    terms: dict[tuple[Verdict, str, str], ErrorTerm] = {}
    for position, finding in errors:
        if (term := terms.get(key := finding.term)) is None:
            verdict, text, name = key
            term = terms[key] = ErrorTerm(verdict, text, finding.item.type, name, right.get(text, 0))
        term.count += 1
        term.near += bool(finding.near)
        if term.documents[-1:] != [position]:
            term.documents.append(position)
    return sorted(terms.values(), key=lambda term: (-term.count, -len(term.documents), term.text, term.written_type))


class BreakdownPart(NamedTuple):
    """A part of the gold, or of the predictions."""

    name: str
    size: int
    tone: str
    query: dict[str, str]  # the query string of the page that lists its errors


def get_measure_value(summary: ReportSummary, measure: str) -> float | None:
    return get_kind(summary.kind).get_measure(measure).get_value(summary.averages)


def get_measure_label(kind: str, measure: str) -> str:
    return get_kind(kind).get_measure(measure).label


def list_means(summary: ReportSummary) -> list[Figures]:
    """Return each mean with its name and its label. Those over types are left out if there are no types."""
    word, names = get_kind(summary.kind).type_word, (TYPE_MACRO, TYPE_WEIGHTED, MACRO) if summary.types else (MACRO,)
    return [
        {"name": name, "label": AVERAGES[name].format(word), **mean}
        for name in names
        if (mean := summary.averages[name])
    ]


def break_down_errors(summary: ReportSummary, verdict: str) -> list[BreakdownPart]:
    """Split the gold (`fn`) or the predictions (`fp`) into right items, near misses and other errors."""
    right, rest, tone = ("Found", "Missed", "missed") if verdict == "fn" else ("Right", "Spurious", "bad")
    near = [
        BreakdownPart(fault.capitalize(), count, f"near-{index}", {"verdict": verdict, "near": fault})
        for index, (fault, count) in enumerate(summary.near_misses.items())
    ]
    others = summary.micro[verdict] - sum(summary.near_misses.values())
    return [
        BreakdownPart(right, summary.micro["tp"] if verdict == "fn" else summary.right_predictions, "good", {}),
        *near,
        BreakdownPart(f"{rest} outright" if near else rest, others, tone, {"verdict": verdict, "near": "none"}),
    ]
