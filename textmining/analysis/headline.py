"""The measures at the top of an error report, and its breakdown of the errors."""

from typing import NamedTuple

from textmining.analysis.summary import ReportSummary
from textmining.scoring.measures import AVERAGES, MACRO, TYPE_MACRO, TYPE_WEIGHTED
from textmining.scoring.results import Figures
from textmining.tasks import get_kind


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
