"""Each measure on many samples of the documents at once."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from textmining.scoring.act import ActScorer, ranked
from textmining.scoring.imt import area_of
from textmining.scoring.results import DocumentScore, Score

Array = NDArray[np.float64]
# From rows that say how often each of a score's documents was drawn, to the measure on each row.
Measure = Callable[[Array], Array]


def _divided(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.zeros(np.broadcast(part, whole).shape), where=whole != 0)


def _of_counts(name: str, counts: Array) -> Array:
    gold, gold_matched, predicted, predicted_matched = counts.T
    precision, recall = _divided(predicted_matched, predicted), _divided(gold_matched, gold)
    return {"precision": precision, "recall": recall, "f1": _divided(2 * precision * recall, precision + recall)}[name]


def measure_of(score: Score, name: str) -> Measure:
    documents = score.documents
    counts = np.array([document.counts for document in documents], dtype=float).reshape(-1, 4)
    if score.kind == "act":
        return _act_area(documents, counts[:, 0]) if name == "auc_ipr" else _classification(score, name, counts)
    if name == "micro_auc_ipr":
        return _pooled_area(documents, counts[:, 0])
    if name == "auc_ipr" or name.startswith("macro_"):
        own = np.array([*map(area_of, documents)]) if name == "auc_ipr" else _of_counts(name[len("macro_") :], counts)
        return lambda weights: _divided(weights @ own, weights.sum(axis=1))
    return lambda weights: _of_counts(name, weights @ counts)


def _classification(score: Score, name: str, counts: Array) -> Measure:
    skips = ActScorer.skips(score.options)
    counted = np.array([document.answered or not skips for document in score.documents], dtype=float)

    def measure(weights: Array) -> Array:
        totals, articles = (weights * counted) @ counts, weights @ counted
        positive, tp, said, _ = totals.T
        tn = articles - positive - said + tp
        if name == "accuracy":
            return _divided(tp + tn, articles)
        if name == "mcc":
            root = np.sqrt(said * positive * (articles - positive) * (articles - said))
            return _divided(tp * tn - (said - tp) * (positive - tp), root)
        return _of_counts(name, totals)

    return measure


def _area(right: Array, given: Array, gold: Array) -> Array:
    """AUC iP/R of each row, from what each step down the list adds."""
    precision = _divided(right.cumsum(axis=1), given.cumsum(axis=1))
    highest = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return _divided((right * highest).sum(axis=1), gold)


def _act_area(documents: Sequence[DocumentScore], positive: Array) -> Measure:
    order = np.array(ranked(documents), dtype=np.intp)
    return lambda weights: _area((weights * positive)[:, order], weights[:, order], weights @ positive)


def _pooled_area(documents: Sequence[DocumentScore], gold: Array) -> Measure:
    # One entry for each prediction, so that one very long list does not pad all the others.
    entries = [(index, *step) for index, document in enumerate(documents) for step in enumerate(document.hits)]
    owner, depth, hit = np.array(entries, dtype=np.intp).reshape(-1, 3).T

    def by_depth(drawn: Array) -> Array:
        return np.array([np.bincount(depth, row) for row in drawn], dtype=float)

    return lambda weights: _area(by_depth(weights[:, owner] * hit), by_depth(weights[:, owner]), weights @ gold)
