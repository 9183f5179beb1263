"""Checks mentions against their text, and finds out how their file counts its offsets."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from textmining.files import layout
from textmining.files.layout import convert_from_units, get_covered_text
from textmining.files.syntax import quote_value, remove_white_space
from textmining.model import Document, Mention, Problem, Section, Span


def check_mentions(document: Document) -> list[Problem]:
    """Fill in missing mention texts, convert the byte offsets that BioC's specification asks for, and flag the rest."""
    sections = document.sections
    doubtful = [each for each in document.mentions if each.spans and not _fit_within(sections[each.section], each)]
    if not doubtful:
        return []
    whole, starts = layout.build_whole_text(document), layout.find_starts(sections)
    return [_describe_mismatch(document, mention) for mention in doubtful if not _fit_across(whole, starts, mention)]


def correct_passage_offsets(document: Document) -> list[Problem]:
    """Correct a BioC passage's offset where its annotations' texts show that they count from another one.

    NCBI's own files need this: they place passages as if &apos; were six characters.
    """
    problems, joined_start, next_start = [], 0, 0
    for section, mentions in zip(document.sections, _group_by_section(document), strict=True):
        origin = section.offset
        if section.text:
            origin = _correct_origin(section, mentions, section.offset, (joined_start, next_start, 0))
        if origin != section.offset:
            message = f"this passage's offset is {section.offset}, but its annotations count from {origin}; so read."
            problems.append(Problem(mentions[0].place, message))
            section.offset = origin or section.offset
        joined_start, next_start = joined_start + len(section.text) + 1, section.offset + len(section.text) + 1
    return problems


def _group_by_section(document: Document) -> list[list[Mention]]:
    found: list[list[Mention]] = [[] for _ in document.sections]
    for mention in document.mentions:
        if mention.spans:
            found[mention.section].append(mention)
    return found


def _correct_origin(section: Section, mentions: list[Mention], stated: int, origins: Sequence[int]) -> int:
    """Move the mentions to another origin if most fit it, and more than fit the stated one. Return their origin."""
    with_text = [mention for mention in mentions if mention.text]
    if all(len(each.spans) == 1 and get_covered_text(section.text, each.spans[0]) == each.text for each in with_text):
        return stated

    def count_fitting(origin: int) -> int:
        moved = (replace(each, spans=layout.shift_spans(each.spans, stated - origin)) for each in with_text)
        return sum(_fit_within(section, each) for each in moved)

    if (as_stated := count_fitting(stated)) == len(with_text):
        return stated
    origin = max(origins, key=count_fitting)
    if count_fitting(origin) <= max(as_stated, len(with_text) // 2):
        return stated
    for mention in mentions:
        mention.spans = layout.shift_spans(mention.spans, stated - origin)
    return origin


def move_onto(document: Document, sections: list[Section]) -> None:
    """Give a document other sections, keeping each mention at its place in the title or the abstract."""
    before, after = (
        [(letter == "A", origin) for letter, origin in layout.find_served_origins(each)]
        for each in (document.sections, sections)
    )
    has_same_parts = [in_abstract for in_abstract, _ in before] == [in_abstract for in_abstract, _ in after]
    if layout.counts_from_start(document) or (not has_same_parts and _has_only_offsets(document)):
        for mention in document.mentions:
            mention.spans = layout.shift_spans(mention.spans, document.sections[mention.section].offset)
        place_mentions(document.mentions, sections)
    elif not has_same_parts:
        for mention in document.mentions:
            in_abstract, origin = before[mention.section]
            spans = layout.shift_spans(mention.spans, origin)
            mention.section = max(bisect_right(after, (in_abstract, min(spans)[0] if spans else 0)) - 1, 0)
            found_in_abstract, origin = after[mention.section]
            if found_in_abstract != in_abstract:  # the text has no such part, so the mention lies beside it
                origin = -len(sections[0].text) - 1 if in_abstract else 0
            mention.spans = layout.shift_spans(spans, -origin)
    elif document.sections and not document.has_text:
        for own, section, mentions in zip(document.sections, sections, _group_by_section(document), strict=True):
            _correct_origin(section, mentions, own.offset, [section.offset])
    document.sections = sections


def _has_only_offsets(document: Document) -> bool:
    """Return whether its passages have offsets but no text, as when a system returns only those with mentions."""
    kinds = [section.kind for section in document.sections]
    return not document.has_text and kinds != ["abstract"] and any(section.offset for section in document.sections)


def _fits(text: str, spans: Sequence[Span | None], mention: Mention) -> bool:
    pieces = [get_covered_text(text, span) or "" for span in spans]
    if not all(pieces):
        return False
    if not mention.text:
        mention.text = " ".join(pieces)
    if len(pieces) == 1 and len(pieces[0]) != len(mention.text):
        return False
    return pieces[0] == mention.text or remove_white_space("".join(pieces)) == remove_white_space(mention.text)


def _convert_from_bytes(text: str, spans: list[Span]) -> list[Span]:
    return [convert_from_units(text, span, "utf-8") or (0, 0) for span in spans]


def _list_interpretations(section: Section, mention: Mention) -> Iterator[list[Span]]:
    """Yield what a mention's offsets may mean: code points, bytes of the section, or bytes of the sentence."""
    yield mention.spans
    if mention.text:
        yield _convert_from_bytes(section.text, mention.spans)
        # Sentences stand at their stated offsets already, so bytes count from the sentence's start.
        for start, end in reversed(section.sentences):
            if 0 < start <= mention.spans[0][0]:
                spans = _convert_from_bytes(section.text[start:end], layout.shift_spans(mention.spans, -start))
                yield layout.shift_spans(spans, start)
                break


def _fit_within(section: Section, mention: Mention) -> bool:
    if len(mention.spans) == 1:  # nearly every mention is this simple
        start, end = mention.spans[0]
        if 0 <= start < end <= len(section.text) and section.text[start:end] == mention.text:
            return True
    for spans in _list_interpretations(section, mention):
        if _fits(section.text, spans, mention):
            mention.spans = spans
            return True
    return False


def _fit_across(whole: str, starts: list[int], mention: Mention) -> bool:
    """Try a mention on the whole text: it may run into the next section, be in the wrong passage, or count bytes."""
    stated = layout.shift_spans(mention.spans, starts[mention.section])
    if not mention.text:  # nothing shows that it is misplaced, so it can only run on from its own section
        return layout.locate_spans(stated, starts)[0] == mention.section and _fits(whole, stated, mention)
    for spans in (stated, _convert_from_bytes(whole, stated)):
        if _fits(whole, spans, mention):
            layout.place_mention(mention, spans, starts)
            return True
    return False


def _describe_mismatch(document: Document, mention: Mention) -> Problem:
    found = " ".join(get_covered_text(document.sections[mention.section].text, span) or "" for span in mention.spans)
    if not found.strip():
        name = f"the offsets of {quote_value(mention.text)}" if mention.text else "these offsets"
        return Problem(mention.place, f"{name} cover no text of its section.")
    return Problem(mention.place, f"these offsets cover {quote_value(found)}, not {quote_value(mention.text)}.")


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

    def count_fitting(convention: _OffsetConvention) -> int:
        count = 0
        for mention in (each for each in mentions if each.text and each.spans):
            section, spans = layout.locate_spans(convention.convert(mention.spans), convention.starts)
            pieces = (text[start:end] for start, end in layout.shift_spans(spans, flat_starts[section]))
            count += remove_white_space("".join(pieces)) == remove_white_space(mention.text)
        return count

    conventions = list(_list_conventions(document, text))
    best = max(conventions, key=count_fitting) if len(conventions) > 1 else conventions[0]
    for mention in mentions:
        layout.place_mention(mention, best.convert(mention.spans), best.starts)


def _list_conventions(document: Document, text: str) -> Iterator[_OffsetConvention]:
    """Yield the possible ways of counting. The likeliest comes first, since it wins if the mentions state no text."""
    stated, flat = layout.find_stated_starts(document.sections), layout.find_line_starts(document)
    first = document.sections[0]
    choices = [stated, flat] if first.text else [flat, stated]
    carriage_returns = [match.start() - number for number, match in enumerate(re.finditer("\r\n", text))]
    for starts in choices[:1] if stated == flat else choices:
        for skipped in (0, 1) if first.after_byte_order_mark else (0,):
            yield _OffsetConvention(starts, skipped)
            if carriage_returns:
                yield _OffsetConvention(starts, skipped, carriage_returns)
