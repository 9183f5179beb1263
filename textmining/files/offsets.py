"""Offsets counted in something other than code points."""

from functools import lru_cache
from itertools import accumulate

from textmining.model import Span


def from_units(text: str, span: Span, encoding: str) -> Span | None:
    """A span in an encoding's code units as one in code points; None if it cuts a character or leaves the text."""
    if text.isascii():
        return span
    positions = _positions(text, encoding)
    start, end = positions.get(span[0]), positions.get(span[1])
    return None if start is None or end is None else (start, end)


def covered(text: str, span: Span | None) -> str | None:
    return text[span[0] : span[1]] if span and 0 <= span[0] < span[1] <= len(text) else None


@lru_cache(maxsize=8)
def _positions(text: str, encoding: str) -> dict[int, int]:
    unit = len("a".encode(encoding))
    offsets = accumulate((len(character.encode(encoding)) // unit for character in text), initial=0)
    return {offset: index for index, offset in enumerate(offsets)}
