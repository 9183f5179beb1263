"""Where a document's sections lie, in each of the ways that formats count offsets."""

from collections.abc import Sequence
from itertools import accumulate

from documents.formats.model import WHOLE, Document, Mention, Section, Span

# A wider gap between two sections is closed, so that a wild offset cannot ask for gigabytes of spaces.
MAX_GAP = 10_000


def starts(sections: Sequence[Section]) -> list[int]:
    """Each section's start in `whole_text`: its own offset, unless that overlaps the section before."""
    found, end = [], 0
    for section in sections:
        found.append(section.offset if 0 <= section.offset - end <= MAX_GAP else end + bool(found))
        end = found[-1] + len(section.text)
    return found


def whole_text(document: Document) -> str:
    """The sections as one text, with a line break where there is room between two."""
    pieces, end = [], 0
    for section, start in zip(document.sections, starts(document.sections), strict=True):
        pieces += [" " * (start - end - 1), "\n" * (start > end), section.text]
        end = start + len(section.text)
    return "".join(pieces)


def counts_from_start(document: Document) -> bool:
    """Whether its offsets run over a whole text that the file does not hold, so that the section is unknown."""
    return len(document.sections) == 1 and document.sections[0].kind == WHOLE and not document.has_text


def served_origins(sections: Sequence[Section]) -> list[tuple[str, int]]:
    """Each section's letter, T or A, and its start in that part of the text as the providers serve it."""
    if not sections:
        return [("T", 0), ("A", 0)]
    titled = sections[0].kind != "abstract"
    lengths = [len(section.text) + 1 for section in sections[titled:]]
    return [("T", 0)] * titled + [("A", start) for start in accumulate(lengths, initial=0)][: len(lengths)]


def extent(mention: Mention) -> Span:
    """From the start of its first piece to the end of its last."""
    return min(start for start, _ in mention.spans), max(end for _, end in mention.spans)


def shifted(spans: Sequence[Span], by: int) -> list[Span]:
    return [(start + by, end + by) for start, end in spans]
