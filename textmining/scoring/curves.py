"""Precision-recall curves and the areas under them. A point is (recall, precision), and recall never falls."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from textmining.scoring.results import DocumentScore, Figures, harmonic_mean, ratio

Curve = list[tuple[float, float]]


def build_list_curve(hits: Sequence[bool], gold: int) -> Curve:
    return [(ratio(found, gold), found / depth) for depth, found in enumerate(accumulate(map(int, hits)), 1)]


def build_pooled_curve(documents: Sequence[DocumentScore]) -> Curve:
    """Return one point for each depth n, computed from the best n predictions of every document."""
    depth = max((len(document.hits) for document in documents), default=0)
    right, given = [0] * depth, [0] * depth
    for document in documents:
        for index, hit in enumerate(document.hits):
            right[index] += hit
            given[index] += 1
    gold = sum(document.counts.gold for document in documents)
    return [(ratio(found, gold), found / all) for found, all in zip(accumulate(right), accumulate(given), strict=True)]


def build_mean_curve(documents: Sequence[DocumentScore]) -> Curve:
    """Return the documents' mean recall and precision at each depth. A list that has ended keeps its last point."""
    depth = max((len(document.hits) for document in documents), default=0)
    recall_steps, precision_steps = [0.0] * depth, [0.0] * depth
    for document in documents:
        points = [(0.0, 0.0), *build_list_curve(document.hits, document.counts.gold)]
        for index, (before, after) in enumerate(pairwise(points)):
            recall_steps[index] += (after[0] - before[0]) / len(documents)
            precision_steps[index] += (after[1] - before[1]) / len(documents)
    return list(zip(accumulate(recall_steps), accumulate(precision_steps), strict=True))


def interpolate(curve: Curve) -> Curve:
    """Raise each precision to the highest that any later point has."""
    highest = list(accumulate((precision for _, precision in reversed(curve)), max))
    return [(recall, precision) for (recall, _), precision in zip(curve, reversed(highest), strict=True)]


def average_precision(curve: Curve) -> float:
    best = {0.0: 0.0}
    for recall, precision in curve:
        best[recall] = max(precision, best.get(recall, 0.0))
    return sum(((recall - before) * best[recall] for before, recall in pairwise(best)), 0.0)


def auc_ipr(curve: Curve) -> float:
    return average_precision(interpolate(curve))


def auc_pr(curve: Curve) -> float:
    """Return the area by the trapezoid rule, starting from precision 1 at recall 0."""
    steps = pairwise([(0.0, 1.0), *curve])
    return sum(((after[0] - before[0]) * (after[1] + before[1]) / 2 for before, after in steps), 0.0)


def add_average_precision(figures: Figures, documents: Sequence[DocumentScore]) -> None:
    """Add the average precision (AP) and its harmonic mean with F1 (FAP), as bc-evaluate 3 prints them."""
    for average, curve in (("micro", build_pooled_curve(documents)), ("macro", build_mean_curve(documents))):
        area = average_precision(curve)
        figures[average] |= {"ap": area, "fap": harmonic_mean(figures[average]["f1"], area)}
