"""Places mentions in their sections when a file's offsets may or may not count a byte-order mark and CRLF line ends."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textmining.files import layout
from textmining.files.syntax import remove_white_space
from textmining.model import Document, Mention, Section, Span


class _OffsetConvention(NamedTuple):
    """One way to count the offsets in a text."""

    starts: list[int]  # of the sections
    skipped: int = 0  # 1 if the offsets count a byte-order mark
    uncounted: Sequence[int] = ()  # where the offsets pass over the CR of a CRLF

    def convert(self, spans: Sequence[Span]) -> list[Span]:
        return [
            (start + bisect_left(self.uncounted, start), end + bisect_left(self.uncounted, end))
            for start, end in layout.shift_spans(spans, -self.skipped)
        ]


def place_mentions(mentions: Sequence[Mention], sections: list[Section]) -> None:
    """Put each mention in its section, counting offsets in the way that makes most mentions cover their stated text.

    A way of counting is tried only if the text gives a reason for it, so offsets that are simply wrong stay wrong.
    """
    document = Document("", sections)
    text, flat_starts = layout.join_lines(document), layout.find_line_starts(document)

    def count_fitting(counting: _OffsetConvention) -> int:
        count = 0
        for mention in (each for each in mentions if each.text and each.spans):
            section, spans = layout.locate_spans(counting.convert(mention.spans), counting.starts)
            pieces = (text[start:end] for start, end in layout.shift_spans(spans, flat_starts[section]))
            count += remove_white_space("".join(pieces)) == remove_white_space(mention.text)
        return count

    countings = list(_list_conventions(document, text))
    best = max(countings, key=count_fitting) if len(countings) > 1 else countings[0]
    for mention in mentions:
        layout.place_mention(mention, best.convert(mention.spans), best.starts)


def _list_conventions(document: Document, text: str) -> Iterator[_OffsetConvention]:
    """Yield the possible ways of counting. The likeliest comes first, since it wins if the mentions state no text."""
    stated, flat = layout.find_stated_starts(document.sections), layout.find_line_starts(document)
    first = document.sections[0]
    choices = [stated, flat] if first.text else [flat, stated]
    returns = [match.start() - number for number, match in enumerate(re.finditer("\r\n", text))]
    for starts in choices[:1] if stated == flat else choices:
        for skipped in (0, 1) if first.after_byte_order_mark else (0,):
            yield _OffsetConvention(starts, skipped)
            if returns:
                yield _OffsetConvention(starts, skipped, returns)
