"""Builds the precision-recall curve that a report shows for a run with ranked predictions."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from textmining.analysis.findings import Finding, Verdict
from textmining.scoring import curves
from textmining.scoring.results import harmonic_mean, ratio

MAX_POINTS = 250
ARTICLES, DEPTH, CONFIDENCE = "articles", "depth", "confidence"


class CurvePoint(NamedTuple):
    cut: float  # the number of predictions kept, or the lowest confidence kept
    recall: float
    precision: float
    interpolated: float

    @property
    def f1(self) -> float:
        return harmonic_mean(self.recall, self.precision)


class ReportCurve(Struct):
    by: str  # what a point's cut counts
    points: list[CurvePoint]
    best: CurvePoint  # the highest F1 on the whole curve, before it is thinned out


def build_confidence_curve(findings: Sequence[Finding]) -> ReportCurve | None:
    """Return one point for each confidence, or None unless all predictions have one and some differ."""
    given = [(each.predicted, each.verdict == Verdict.TP) for each in findings if each.verdict != Verdict.FN]
    rated = [(item.confidence, hit) for item, hit in given if item and item.confidence is not None]
    if len(rated) < len(given):
        return None
    gold, found, at = sum(each.verdict != Verdict.FP for each in findings), 0, {}
    for kept, (confidence, hit) in enumerate(sorted(rated, reverse=True), 1):
        found += hit
        at[confidence] = ratio(found, gold), found / kept
    return build_curve(CONFIDENCE, list(at.values()), list(at)) if len(at) > 1 else None


def build_curve(by: str, curve: curves.Curve, cuts: Sequence[float] = ()) -> ReportCurve | None:
    if not curve:
        return None
    steps = zip(cuts or range(1, len(curve) + 1), curve, curves.interpolate(curve), strict=True)
    points = [CurvePoint(cut, recall, precision, highest) for cut, (recall, precision), (_, highest) in steps]
    best = max(range(len(points)), key=lambda index: points[index].f1)
    # Points are kept at even steps along the list and also in recall, since a good run gains its recall early.
    by_recall = {int(point.recall * MAX_POINTS / 2): index for index, point in reversed(list(enumerate(points)))}
    along = range(0, len(points), ceil(2 * len(points) / MAX_POINTS))
    kept = sorted({*along, *by_recall.values(), best, len(points) - 1})
    return ReportCurve(by, [points[index] for index in kept], points[best])
