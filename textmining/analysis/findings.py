"""`Finding`, the record of one true positive, false negative or false positive, in one shape for all task kinds."""

from collections.abc import Hashable
from enum import StrEnum

from msgspec import Struct

from textmining.analysis.locations import SectionOffsets
from textmining.scoring.vocabulary import normalise_term
from textmining.tasks import get_kind


class Verdict(StrEnum):
    TP = "tp"
    FN = "fn"
    FP = "fp"
    TN = "tn"  # only where documents are true or false


class ReportItem(Struct, array_like=True, frozen=True, gc=False):
    """A mention, concept, relation, label or event of either side."""

    text: str
    type: str = ""  # as it is scored
    written_type: str = ""  # the class, before it is mapped
    # A mention's pieces, an event's trigger, a relation's arguments, or wherever the text names a concept.
    places: tuple[SectionOffsets, ...] = ()
    detail: str = ""  # an event with its arguments, or the words for a concept's identifier
    confidence: float | None = None
    line: str = ""  # where the run's file states it

    def identity(self, kind: str) -> Hashable:
        """Return a key that is equal for the same item in another run."""
        if get_kind(kind).groups_mentions:
            return normalise_term(self.text), self.type
        return self.places or self.text, self.type, self.detail


class Finding(Struct, array_like=True, gc=False):
    """A near miss gives two findings, a false negative and a false positive, and each has both items."""

    verdict: Verdict
    gold: ReportItem | None
    predicted: ReportItem | None
    near: str = ""

    @property
    def item(self) -> ReportItem:
        item = self.predicted if self.verdict == Verdict.FP else self.gold
        assert item is not None
        return item

    @property
    def other(self) -> ReportItem | None:
        return self.gold if self.verdict == Verdict.FP else self.predicted

    @property
    def written_type(self) -> str:
        """The item's class. As in the scorer, gold without a class takes that of the prediction that found it."""
        found_as = self.predicted.written_type if self.verdict == Verdict.TP and self.predicted else ""
        return self.item.written_type or found_as

    @property
    def term(self) -> tuple[Verdict, str, str]:
        """The key by which errors are grouped. It has a gold item's class, but a prediction's type."""
        item = self.item
        return self.verdict, item.text, item.type if self.verdict == Verdict.FP else item.written_type


class Findings(Struct):
    errors: list[Finding]
    right: list[Finding]
