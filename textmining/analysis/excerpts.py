"""Cuts the excerpt of a document that a report shows around an item."""

from typing import NamedTuple

from textmining.analysis.findings import ReportItem
from textmining.analysis.locations import get_text_at
from textmining.model import Document
from textmining.tasks import get_kind

CONTEXT_LENGTH = 60  # characters on either side
MAX_LENGTH = 200


class Excerpt(NamedTuple):
    before: str = ""
    marked: str = ""
    after: str = ""

    def __str__(self) -> str:
        return f"{self.before}[[{self.marked}]]{self.after}" if self.marked else self.after


def get_item_span(item: ReportItem, kind: str) -> tuple[int, int, int] | None:
    """Return the extent of an item within its first section, or the first place at which a concept is named."""
    if not item.places:
        return None
    if get_kind(kind).groups_mentions:
        return item.places[0]
    section, start, _ = min(item.places)
    return section, start, max(end for own, _, end in item.places if own == section)


def build_excerpt(document: Document, item: ReportItem, kind: str) -> Excerpt:
    """Return the item with its context. An item without a place in the text gets the document's opening."""
    if not (span := get_item_span(item, kind)) or not get_text_at(document, [span]):
        return Excerpt(after=get_opening(document))
    section, start, end = span
    text = document.sections[section].text
    before, after = text[max(0, start - CONTEXT_LENGTH) : start], text[end : end + CONTEXT_LENGTH]
    if start > CONTEXT_LENGTH:
        before = "…" + (before.partition(" ")[2] or before)
    if end + CONTEXT_LENGTH < len(text):
        after = (after.rpartition(" ")[0] or after) + "…"
    return Excerpt(before, _shorten(text[start:end]), after)


def get_opening(document: Document) -> str:
    return _shorten(next((section.text for section in document.sections if section.text), ""))


def _shorten(text: str) -> str:
    return text if len(text) <= MAX_LENGTH else text[: MAX_LENGTH - 1] + "…"
