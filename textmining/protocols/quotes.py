"""Finds the offsets of the strings that a language model quotes from a text."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

from textmining.model import Span
from textmining.protocols.word_boundaries import count_misplaced_edges

# To avoid an overlap with an earlier quote, we look at this many occurrences at most.
_MAX_TRIED = 20


def align_quotes(text: str, quotes: Sequence[tuple[str, str]]) -> list[Span | None]:
    """Return a span for each quote and its type, or None if the text has no occurrence left for it.

    The quotes should be in reading order. Each takes the next occurrence after the previous quote, or else an earlier
    one. Whole words come before parts of words, and the same letter case comes before another.
    """
    folded = _fold(text)
    find_occurrences = cache(lambda quote: _find_occurrences(text, folded, quote))
    unused: dict[tuple[str, str], list[list[Span]]] = {}
    taken: set[tuple[Span, str]] = set()
    covered, position = bytearray(len(text)), 0
    spans: list[Span | None] = []
    for quote, type in quotes:
        if (quote, type) not in unused:
            unused[quote, type] = [list(group) for group in find_occurrences(quote.strip())]
        span = _take_next(unused[quote, type], position, covered)
        while span and (span, type) in taken:  # by the same quote in another letter case
            span = _take_next(unused[quote, type], position, covered)
        if span:
            start, position = span
            covered[start:position] = b"\1" * (position - start)
            taken.add((span, type))
        spans.append(span)
    return spans


def _fold(text: str) -> str:
    """Ignore letter case and the kind of white space, without moving any offset."""
    return "".join(" " if each.isspace() else each.lower()[0] for each in text)


def _find_occurrences(text: str, folded: str, quote: str) -> list[list[Span]]:
    """Return the occurrences in groups, with the best group first."""
    groups: dict[tuple[bool, bool], list[Span]] = {}
    wanted, start = _fold(quote), -1
    while wanted and (start := folded.find(wanted, start + 1)) >= 0:
        span = start, start + len(wanted)
        faults = bool(count_misplaced_edges(text, span)), not text.startswith(quote, start)
        groups.setdefault(faults, []).append(span)
    return [groups[faults] for faults in sorted(groups)]


def _take_next(groups: list[list[Span]], position: int, covered: bytearray) -> Span | None:
    best = next(filter(None, groups), None)
    if best is None:
        return None
    first = bisect_left(best, (position, 0))
    tried = [(first + step) % len(best) for step in range(min(len(best), _MAX_TRIED))]
    return best.pop(min(tried, key=lambda index: 1 in covered[slice(*best[index])]))
