"""Finds where in a document's text a mention or a concept occurs."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from textmining.files.offsets import covered
from textmining.identifiers import split_identifiers
from textmining.model import Document, Mention
from textmining.scoring.alignment import aligned
from textmining.scoring.scorer import Pair
from textmining.scoring.vocabulary import term_key

Place = tuple[int, int, int]  # section, start, end
MOST_PLACES = 20  # of one concept in one document


def places_of(mention: Mention) -> tuple[Place, ...]:
    return tuple(sorted([(mention.section, start, end) for start, end in mention.spans]))


def covered_text(document: Document, places: Sequence[Place]) -> str:
    """Return the text at these places, or nothing if one of them lies outside the text."""
    pieces = [
        covered(document.sections[section].text, (start, end)) if section < len(document.sections) else None
        for section, start, end in places
    ]
    return " ".join(filter(None, pieces)) if all(pieces) else ""


class Locator:
    """Finds a concept at the mentions that one side links to it, or else wherever its name is written."""

    def __init__(self, document: Document, side: Document) -> None:
        self.document, self._side = document, side

    def find_concept(self, concept: Mention) -> tuple[Place, ...]:
        keys = [term_key(term) for term in (*concept.identifiers, concept.text)]
        linked = sorted({place for key in keys for place in self._linked.get(key, ())})
        return tuple(islice(linked or self._find_name(concept.text.lower()), MOST_PLACES))

    @cached_property
    def _linked(self) -> dict[str, list[Place]]:
        side = self._side
        if side is not self.document and self.document.has_text:
            side = aligned(Pair(self.document, side, True, True), []).predicted
        linked: dict[str, list[Place]] = {}
        for mention in side.mentions:
            if covered_text(self.document, places := places_of(mention)):
                for identifier in split_identifiers(mention.identifiers):
                    linked.setdefault(term_key(identifier), []).extend(places)
        return linked

    @cached_property
    def _lowered(self) -> list[str]:
        # İ is the only letter whose lower case is longer, which would shift every offset after it.
        return [section.text.replace("İ", "I").lower() for section in self.document.sections]

    def _find_name(self, name: str) -> Iterator[Place]:
        for section, text in enumerate(self._lowered if name else ()):
            start = text.find(name)
            while start >= 0:
                end = start + len(name)
                if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
                    yield section, start, end
                start = text.find(name, end)
