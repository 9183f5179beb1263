"""The figures at the head of a report. Plain Python."""

from typing import Any, NamedTuple

from textmining.analysis.summary import Summary

MEASURES = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "macro_f1": "Macro F1",
    "macro_precision": "Macro precision",
    "macro_recall": "Macro recall",
    "auc_ipr": "AUC iP/R",
    "micro_auc_ipr": "Micro AUC iP/R",
    "accuracy": "Accuracy",
    "mcc": "MCC",
}


class Share(NamedTuple):
    """A part of the gold, or of the predictions."""

    name: str
    size: int
    tone: str
    query: dict[str, str]  # that lists its errors


def value_of(summary: Summary, measure: str) -> float | None:
    is_macro = measure.startswith("macro_") or (summary.kind, measure) == ("imt", "auc_ipr")
    figures: dict[str, Any] = summary.macro if is_macro and summary.macro else summary.micro
    return figures[measure.removeprefix("macro_").removeprefix("micro_")]


def label_of(kind: str, measure: str) -> str:
    return "Macro AUC iP/R" if (kind, measure) == ("imt", "auc_ipr") else MEASURES[measure]


def shares(summary: Summary, verdict: str) -> list[Share]:
    """What became of the gold (`fn`), or of the predictions (`fp`)."""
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
