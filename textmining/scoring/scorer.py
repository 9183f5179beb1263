"""What a kind of scoring provides. The steps that all kinds share are in `scoring.py`."""

from collections.abc import Iterator, Sequence
from math import fsum, sqrt
from typing import ClassVar, NamedTuple

from textmining.model import Document, Problem
from textmining.scoring.options import BC5CDR, Options
from textmining.scoring.results import Counts, DocumentScore, Figures, ratio
from textmining.scoring.vocabulary import Vocabulary

NO_GOLD = "It drops the predictions in a document that has no gold; here they are false positives."
UNANSWERED = "It leaves out a document that has no answer; here that is an empty answer."


class Pair(NamedTuple):
    """One document on both sides. A side that does not name it has it empty."""

    gold: Document
    predicted: Document
    in_gold: bool
    in_predictions: bool


class Scorer:
    # The names by which its runs can be bootstrapped and ranked; the first is the default.
    measures: ClassVar[tuple[str, ...]] = ("f1", "precision", "recall", "macro_f1", "macro_precision", "macro_recall")
    # The official scorers that leave out a document without an answer.
    skipping: ClassVar[tuple[str, ...]] = ()

    def __init__(self, pairs: Sequence[Pair], options: Options, vocabulary: Vocabulary) -> None:
        self.pairs, self.options, self.vocabulary = pairs, options, vocabulary
        self.compat = options.compat
        self.skips_unanswered = self.skips(options)
        self.warnings: list[Problem] = []

    @classmethod
    def skips(cls, options: Options) -> bool:
        return options.unanswered == "skip" if options.unanswered else options.compat in cls.skipping

    def faults(self) -> Iterator[Problem]:
        """What makes the rules in force refuse the whole input."""
        return iter(())

    def judge(self, pair: Pair) -> DocumentScore | None:
        """None if the rules in force leave the document out."""
        raise NotImplementedError

    def outcome(self, judged: DocumentScore | None) -> object:
        """All that a document adds to the figures."""
        return judged and judged.counts

    def headline(self, documents: Sequence[DocumentScore]) -> Figures:
        """The few figures by which two sets of rules are compared."""
        return micro(documents, self.compat)

    def figures(self, documents: Sequence[DocumentScore]) -> Figures:
        raise NotImplementedError

    def curve(self, documents: Sequence[DocumentScore]) -> list[tuple[float, float]]:
        return []

    def officials(self) -> tuple[str, ...]:
        """The official scorers of input like this."""
        raise NotImplementedError

    def departures(self, pair: Pair, judged: DocumentScore | None, compat: str) -> Iterator[str]:
        """Every reason for which an official scorer might judge the document otherwise. With none, it agrees."""
        raise NotImplementedError


def micro(documents: Sequence[DocumentScore], compat: str | None = None) -> Figures:
    total = Counts.total(document.counts for document in documents)
    figures = total.figures()
    if compat == BC5CDR:  # where it prints NaN
        denominators = {"precision": total.predicted, "recall": total.gold, "f1": total.gold_matched}
        figures |= {name: None for name, denominator in denominators.items() if not denominator}
    return figures


def macro(documents: Sequence[DocumentScore]) -> Figures:
    scores = {counts: counts.scores() for counts in {document.counts for document in documents}}
    figures: Figures = {}
    for name in ("precision", "recall", "f1"):
        figures |= mean_and_deviation(name, [scores[document.counts][name] for document in documents])
    return figures


def mean_and_deviation(name: str, values: Sequence[float]) -> Figures:
    mean = ratio(fsum(values), len(values))
    return {name: mean, f"{name}_sd": sqrt(ratio(fsum([(value - mean) ** 2 for value in values]), len(values)))}
