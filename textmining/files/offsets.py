"""Converts offsets in bytes or UTF-16 units to code points, and finds the text that a span covers."""

from functools import lru_cache
from itertools import accumulate

from textmining.model import Span


def convert_from_units(text: str, span: Span, encoding: str) -> Span | None:
    """Convert a span from an encoding's code units. Return None if it cuts a character or leaves the text."""
    if text.isascii():
        return span
    positions = _map_units_to_code_points(text, encoding)
    start, end = positions.get(span[0]), positions.get(span[1])
    return None if start is None or end is None else (start, end)


def get_covered_text(text: str, span: Span | None) -> str | None:
    """Return the text of a span, or None if the span is empty or outside the text."""
    return text[span[0] : span[1]] if span and 0 <= span[0] < span[1] <= len(text) else None


@lru_cache(maxsize=8)
def _map_units_to_code_points(text: str, encoding: str) -> dict[int, int]:
    unit = len("a".encode(encoding))
    offsets = accumulate((len(character.encode(encoding)) // unit for character in text), initial=0)
    return {offset: index for index, offset in enumerate(offsets)}
