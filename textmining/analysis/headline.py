"""The measures at the top of an error report, and its breakdown of the errors."""

from typing import NamedTuple

from textmining.analysis.summary import Summary
from textmining.tasks import get_kind


class Share(NamedTuple):
    """A part of the gold, or of the predictions."""

    name: str
    size: int
    tone: str
    query: dict[str, str]  # the query string of the page that lists its errors


def value_of(summary: Summary, measure: str) -> float | None:
    return get_kind(summary.kind).get_measure(measure).get_value(summary.micro, summary.macro)


def label_of(kind: str, measure: str) -> str:
    return get_kind(kind).get_measure(measure).label


def shares(summary: Summary, verdict: str) -> list[Share]:
    """Split the gold (`fn`) or the predictions (`fp`) into right items, near misses and other errors."""
    right, rest, tone = ("Found", "Missed", "missed") if verdict == "fn" else ("Right", "Spurious", "bad")
    near = [
        Share(fault.capitalize(), count, f"near-{index}", {"verdict": verdict, "near": fault})
        for index, (fault, count) in enumerate(summary.near_misses.items())
    ]
    others = summary.micro[verdict] - sum(summary.near_misses.values())
    return [
        Share(right, summary.micro["tp"] if verdict == "fn" else summary.right_predictions, "good", {}),
        *near,
        Share(f"{rest} outright" if near else rest, others, tone, {"verdict": verdict, "near": "none"}),
    ]
