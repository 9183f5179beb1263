"""Where a project allows an annotation. Offsets are code points within a section, end exclusive. No Django here."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

# An annotation's text is indexed, and PostgreSQL's index entries are limited to 2.7 kB.
MAX_LENGTH = 500
_JOINER = "\u200d"


class Place(NamedTuple):
    section: int
    start: int
    end: int


class Placed(Protocol):
    @property
    def place(self) -> Place: ...

    @property
    def entity_class_id(self) -> int: ...


P = TypeVar("P", bound=Placed)


class Rules(NamedTuple):
    one_class: bool = True  # a stretch of text has one class at most
    nesting: bool = False  # annotations may lie inside, or overlap, one another
    partial_words: bool = False

    def objection(self, texts: Sequence[str], new: Placed, others: Iterable[Placed]) -> str | None:
        """Why `new` may not join `others` in a document whose sections have these texts."""
        section, start, end = new.place
        if not (0 <= section < len(texts) and 0 <= start < end <= len(texts[section])):
            return "An annotation must cover text within one section of the document."
        text = texts[section]
        if end - start > MAX_LENGTH:
            return f"An annotation may have {MAX_LENGTH} characters at most."
        if text[start].isspace() or text[end - 1].isspace():
            return "An annotation may not start or end with a space."
        if splits_character(text, start) or splits_character(text, end):
            return "An annotation may not part a character from its accent."
        if not self.partial_words and not is_whole(text, start, end):
            return "This project allows no annotation of part of a word."
        for other in others:
            if other.place == new.place:
                if other.entity_class_id == new.entity_class_id:
                    return "This text has that annotation already."
                if self.one_class:
                    return "This project allows one class for an annotation, and this text has another."
            elif not self.nesting and overlap(other.place, new.place):
                return "This project allows no nested or overlapping annotations."
        return None

    def admitted(self, texts: Sequence[str], wanted: Iterable[P]) -> tuple[list[P], list[tuple[P, str]]]:
        """Those that fit, taken in the order given, and the others with the objection to each."""
        kept: list[P] = []
        refused = []
        covering: dict[tuple[int, int], list[P]] = {}  # by stretch of MAX_LENGTH, so a long text stays linear
        for each in wanted:
            section, start, _ = each.place
            near = [other for step in (-1, 0, 1) for other in covering.get((section, start // MAX_LENGTH + step), ())]
            if objection := self.objection(texts, each, near):
                refused.append((each, objection))
            else:
                kept.append(each)
                covering.setdefault((section, start // MAX_LENGTH), []).append(each)
        return kept, refused


def overlap(one: Place, other: Place) -> bool:
    return one.section == other.section and one.start < other.end and other.start < one.end


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M" or character == _JOINER


def in_word(character: str) -> bool:
    return character.isalnum() or _is_mark(character)


def splits_character(text: str, offset: int) -> bool:
    if not 0 < offset < len(text) or text[offset - 1].isspace():
        return False
    return _is_mark(text[offset]) or (text[offset - 1] == _JOINER and not text[offset].isspace())


def splits_word(text: str, offset: int) -> bool:
    """A word is a run of letters and digits with their accents, so a hyphen ends one."""
    return 0 < offset < len(text) and in_word(text[offset - 1]) and in_word(text[offset])


def is_whole(text: str, start: int, end: int) -> bool:
    return not splits_word(text, start) and not splits_word(text, end)


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        folded = next(each for each in (character.casefold(), character.lower()[0]) if len(each) == 1)
        self[code] = " " if character.isspace() else folded
        return self[code]


_FOLDING = _Folding()


def fold(text: str) -> str:
    """Without case, and with one kind of space. Character for character, so offsets hold in the result."""
    return text.translate(_FOLDING)


def occurrences(text: str, term: str, *, whole_words: bool) -> Iterator[tuple[int, int]]:
    """Every span of the text that matches the term, ignoring case. They may overlap."""
    folded, term = fold(text), fold(term)
    start = folded.find(term) if term else -1
    while start >= 0:
        end = start + len(term)
        cut = splits_character(text, start) or splits_character(text, end)
        if not cut and (not whole_words or is_whole(text, start, end)):
            yield start, end
        start = folded.find(term, start + 1)
