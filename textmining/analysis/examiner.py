"""`Examiner`, which turns a score into the findings and the precision-recall curve of an error report."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil, isfinite
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from textmining.analysis.findings import (
    Finding,
    Findings,
    Locator,
    ReportItem,
    Verdict,
    format_places,
    get_text_at,
    list_places,
)
from textmining.identifiers import join_identifiers
from textmining.model import Document, Label, Mention, normalise_type
from textmining.scoring import curves
from textmining.scoring.curves import build_pooled_curve
from textmining.scoring.entity_types import EntityTypes
from textmining.scoring.overlaps import NearMiss, drop_pairs
from textmining.scoring.results import DocumentScore, Figures, Score, harmonic_mean, ratio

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
    rated = []
    for each in findings:
        if each.verdict != Verdict.FN:
            if each.predicted is None or each.predicted.confidence is None:
                return None
            rated.append((each.predicted.confidence, each.verdict == Verdict.TP))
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


class Examiner:
    near_miss_faults: tuple[str, ...] = ()  # the faults that `find_near_misses` can name

    def __init__(self, score: Score) -> None:
        self.score = score

    def examine(self, scored: DocumentScore, gold: Document, predicted: Document) -> Findings | None:
        """Return a finding for each item of one document, or None if the document is not counted."""
        # A gold event that two predictions match is found once, by the first of them.
        matched = [*{id(pair[0]): pair for pair in reversed(scored.matched)}.values()][::-1]
        near = self.find_near_misses(scored) if scored.missed and scored.spurious else []
        unpaired = drop_pairs(scored, near) if near else scored
        pairs: list[tuple[Any, ...]] = [*matched, *near]
        wanted = self.describe_items([pair[0] for pair in pairs] + unpaired.missed, Locator(gold, gold), False)
        given = self.describe_items([pair[1] for pair in pairs] + unpaired.spurious, Locator(gold, predicted), True)
        right = list(map(Finding, [Verdict.TP] * len(matched), wanted, given))
        errors = [
            Finding(verdict, wanted[index], given[index], each.fault)
            for index, each in enumerate(near, len(matched))
            for verdict in (Verdict.FN, Verdict.FP)
        ]
        errors += [Finding(Verdict.FN, item, None) for item in wanted[len(pairs) :]]
        errors += [Finding(Verdict.FP, None, item) for item in given[len(pairs) :]]
        return Findings(sorted(errors, key=lambda each: each.item.places[:1]), right)

    def describe_items(self, items: Sequence[Any], locator: Locator, are_predicted: bool) -> list[ReportItem]:
        described = [self._describe(item, locator) for item in items]
        return list(map(add_origin, described, items)) if are_predicted else described

    def find_near_misses(self, scored: DocumentScore) -> list[NearMiss]:
        """Pair each false negative with a false positive that is the same mistake. No item may be in two pairs."""
        return []

    def describe_label(self, label: Label) -> ReportItem:
        return ReportItem(label.name, label.name, label.name)

    def describe_mention(self, mention: Mention, locator: Locator) -> ReportItem:
        places = list_places(mention)
        text = get_text_at(locator.document, places) or mention.text or format_places(places)
        return ReportItem(text, mention.type, mention.type, places, join_identifiers(mention.identifiers))

    @cached_property
    def scored_types(self) -> dict[str, str]:
        """For each type as it is written, the row of the scorer's table that counts it."""
        gold, predicted = set[str](), set[str]()
        for scored in self.score.documents:
            gold.update([each.type for each in scored.missed], [each.type for each, _ in scored.matched])
            predicted.update([each.type for each in scored.spurious], [each.type for _, each in scored.matched])
        reported = EntityTypes(gold, predicted, self.score.options).reported
        rows = list(self.score["types"])
        if len(rows) == 1 and rows[0]:
            return dict.fromkeys(reported, rows[0])
        by_key = {normalise_type(row): row for row in rows}
        return {
            written: name if name in rows else by_key.get(normalise_type(name), name)
            for written, name in reported.items()
        }

    def build_type_rows(self) -> dict[str, Figures]:
        return dict(self.score.figures.get("types", {}))

    def build_curve(self, findings: Sequence[Finding]) -> ReportCurve | None:
        """Return the precision-recall curve, if the scorer ranked the predictions."""
        return build_curve(DEPTH, build_pooled_curve(self.score.documents))

    def _describe(self, item: Mention | Label, locator: Locator) -> ReportItem:
        return self.describe_label(item) if isinstance(item, Label) else self.describe_mention(item, locator)


def add_origin(item: ReportItem, prediction: Mention | Label) -> ReportItem:
    """Add the prediction's confidence, and its line in the run's file."""
    return replace(item, confidence=get_confidence(prediction), line=prediction.place)


def get_confidence(prediction: Mention | Label) -> float | None:
    return prediction.score if prediction.score is not None and isfinite(prediction.score) else None
