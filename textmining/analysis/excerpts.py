"""Cuts the excerpt of a document that a report shows around an item."""

from typing import NamedTuple

from textmining.analysis.findings import Item
from textmining.analysis.locations import covered_text
from textmining.model import Document
from textmining.tasks import get_kind

REACH = 60  # characters on either side
LONGEST = 200


class Excerpt(NamedTuple):
    before: str = ""
    marked: str = ""
    after: str = ""

    def __str__(self) -> str:
        return f"{self.before}[[{self.marked}]]{self.after}" if self.marked else self.after


def span_of(item: Item, kind: str) -> tuple[int, int, int] | None:
    """Return the whole extent of a mention, or the first place at which a concept is named."""
    if not item.places:
        return None
    section, start, end = item.places[0]
    return section, start, end if get_kind(kind).groups_mentions else max(end for *_, end in item.places)


def excerpt_of(document: Document, item: Item, kind: str) -> Excerpt:
    """Return the item with its context. An item without a place in the text gets the document's opening."""
    if not (span := span_of(item, kind)) or not covered_text(document, [span]):
        return Excerpt(after=opening_of(document))
    section, start, end = span
    text = document.sections[section].text
    before, after = text[max(0, start - REACH) : start], text[end : end + REACH]
    if start > REACH:
        before = "…" + (before.partition(" ")[2] or before)
    if end + REACH < len(text):
        after = (after.rpartition(" ")[0] or after) + "…"
    return Excerpt(before, _shortened(text[start:end]), after)


def opening_of(document: Document) -> str:
    return _shortened(next((section.text for section in document.sections if section.text), ""))


def _shortened(text: str) -> str:
    return text if len(text) <= LONGEST else text[: LONGEST - 1] + "…"
