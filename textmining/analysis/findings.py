"""A score, item by item, in one shape for every kind. Plain Python.

There is one finding for each true positive, false negative and false positive that the scorer counts.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import StrEnum
from math import isfinite

from msgspec import Struct

from textmining.analysis.locations import Locator, Place, covered_text, places_of
from textmining.analysis.near_misses import near_pairs
from textmining.model import Document, Label, Mention, type_key
from textmining.scoring.act import ActScorer
from textmining.scoring.entity_types import EntityTypes
from textmining.scoring.results import DocumentScore, Score
from textmining.scoring.scorer import Pair
from textmining.scoring.vocabulary import term_key


class Verdict(StrEnum):
    TP = "tp"
    FN = "fn"
    FP = "fp"
    TN = "tn"  # only in ACT


class Item(Struct, array_like=True, frozen=True, gc=False):
    """A mention, concept, label or event of either side."""

    text: str
    type: str = ""  # as it is scored
    written_type: str = ""  # the class, before it is mapped
    places: tuple[Place, ...] = ()  # a mention's pieces, an event's trigger, or wherever the text names a concept
    detail: str = ""  # an event with its arguments, or the words for a concept's identifier
    confidence: float | None = None
    line: str = ""  # where the run's file states it

    def identity(self, kind: str) -> Hashable:
        """What it shares with the same item of another run."""
        if kind == "concepts":
            return term_key(self.text), self.type
        return self.places or self.text, self.type, self.detail


class Finding(Struct, array_like=True, gc=False):
    """A near miss is two findings, a false negative and a false positive, and each has both sides."""

    verdict: Verdict
    gold: Item | None
    predicted: Item | None
    near: str = ""

    @property
    def item(self) -> Item:
        item = self.predicted if self.verdict == Verdict.FP else self.gold
        assert item is not None
        return item

    @property
    def other(self) -> Item | None:
        return self.gold if self.verdict == Verdict.FP else self.predicted

    @property
    def written_type(self) -> str:
        """As in the scorer, gold without a class takes that of the prediction that found it."""
        found_as = self.predicted.written_type if self.verdict == Verdict.TP and self.predicted else ""
        return self.item.written_type or found_as

    @property
    def term(self) -> tuple[Verdict, str, str]:
        """What errors are grouped by: the gold's class, but a prediction's type."""
        item = self.item
        return self.verdict, item.text, item.type if self.verdict == Verdict.FP else item.written_type


class Findings(Struct):
    errors: list[Finding]
    right: list[Finding]


Describe = Callable[[Mention | Label], Item]


class Examiner:
    def __init__(self, score: Score, gold: Sequence[Document], predictions: Sequence[Document]) -> None:
        self._score = score
        self._gold = {document.id: document for document in gold}
        self._predictions = {document.id: document for document in predictions}
        self._types = _scored_types(score) if score.kind == "mentions" else {}

    def findings(self, judged: DocumentScore) -> Findings | None:
        """None for an article that the classification leaves out."""
        if self._score.kind == "act":
            if ActScorer.skips(self._score.options) and not judged.answered:
                return None
            return _of_article(judged, self._predictions.get(judged.id) or Document(judged.id))
        gold, predicted = self._describers(judged.id)
        # A gold event that two predictions match is found once.
        matched = {id(wanted): (wanted, given) for wanted, given in reversed(judged.matched)}
        right = [Finding(Verdict.TP, gold(wanted), predicted(given)) for wanted, given in reversed(matched.values())]
        errors = sorted(self._errors(judged, gold, predicted), key=lambda each: each.item.places[:1])
        return Findings(errors, right)

    def _errors(self, judged: DocumentScore, gold: Describe, predicted: Describe) -> Iterator[Finding]:
        told = set()
        for wanted, given, fault in near_pairs(judged, self._score.kind, self._score.options):
            told |= {id(wanted), id(given)}
            yield from (Finding(verdict, gold(wanted), predicted(given), fault) for verdict in (Verdict.FN, Verdict.FP))
        yield from (Finding(Verdict.FN, gold(each), None) for each in judged.missed if id(each) not in told)
        yield from (Finding(Verdict.FP, None, predicted(each)) for each in judged.spurious if id(each) not in told)

    def _describers(self, id: str) -> tuple[Describe, Describe]:
        document = self._gold.get(id) or Document(id)

        def describer(side: Document, is_run: bool) -> Describe:
            locator = Locator(document, side)
            return lambda item: self._item(item, document, locator, is_run)

        return describer(document, False), describer(self._predictions.get(id) or Document(id), True)

    def _item(self, item: Mention | Label, document: Document, locator: Locator, is_run: bool) -> Item:
        confidence, line = (_confidence(item), item.place) if is_run else (None, "")
        if isinstance(item, Label):
            name = item.name if self._score.options.compat else item.name.upper()
            return Item(name, name, name, (), "", confidence, line)
        if self._score.kind == "concepts":
            places = locator.places(item)
            words = covered_text(document, places[:1])
            detail = words if words.casefold() != item.text.casefold() else ""
            return Item(item.text, item.type, item.type, places, detail, confidence, line)
        places = places_of(item)
        text = covered_text(document, places) or item.text or " ".join(f"{start}–{end}" for _, start, end in places)
        if self._score.kind == "events":
            return Item(text, item.type, item.type, places, item.text, confidence, line)
        return Item(text, self._types[item.type], item.type, places, "", confidence, line)


def _confidence(item: Mention | Label) -> float | None:
    return item.score if item.score is not None and isfinite(item.score) else None


def _scored_types(score: Score) -> dict[str, str]:
    """For each type as written, the row of the scorer's table that counts it."""
    gold = [each for judged in score.documents for each in (*judged.missed, *(pair[0] for pair in judged.matched))]
    given = [each for judged in score.documents for each in (*judged.spurious, *(pair[1] for pair in judged.matched))]
    pair = Pair(Document("", mentions=gold), Document("", mentions=given), True, True)
    rows, reported = list(score["types"]), EntityTypes([pair], score.options).reported
    only, spelt = rows[0] if len(rows) == 1 else "", {type_key(row): row for row in rows}
    return {
        written: only or (name if name in rows else spelt.get(type_key(name), name))
        for written, name in reported.items()
    }


def _of_article(judged: DocumentScore, given: Document) -> Findings:
    positive, said = bool(judged.counts.gold), bool(judged.counts.predicted)
    gold = _label(positive, None)
    predicted = _label(said, next(iter(given.labels), None)) if judged.answered else None
    if positive == said:
        return Findings([], [Finding(Verdict.TP if positive else Verdict.TN, gold, predicted)])
    return Findings([Finding(Verdict.FN if positive else Verdict.FP, gold, predicted)], [])


def _label(truth: bool, answer: Label | None) -> Item:
    name = str(truth).lower()
    return Item(name, name, name, (), "", _confidence(answer) if answer else None, answer.place if answer else "")
