"""Writes CoNLL: each token with its offsets and its IOB2 tag."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

from textmining.files import layout
from textmining.files.table import format_tab_line
from textmining.formats.conll.reader import DOCUMENT_START
from textmining.model import Collection, Document, Span

_TOKEN = re.compile(r"\w+|\S")
_SENTENCE_BREAK = re.compile(r"\n|[.?!]\s+(?=[A-Z])")


def write(collection: Collection) -> str:
    return "".join(line for document in collection.documents for line in _write_lines(document))


def _write_lines(document: Document) -> Iterator[str]:
    text, starts = layout.join_lines(document), layout.find_line_starts(document)
    mentions = [
        (starts[mention.section] + start, starts[mention.section] + end, mention.type)
        for mention, (start, end), _ in layout.list_continuous_mentions(document)
    ]
    tokens = _find_tokens(document, text, {offset for start, end, _ in mentions for offset in (start, end)})
    tags = _build_tags(tokens, mentions)
    token_starts = [start for start, _ in tokens]
    firsts = {bisect_left(token_starts, start) for start in _find_sentence_starts(document)}
    title, abstract = layout.split_title_and_rest(document)
    stated_start = f"abstract={len(title) + 1 if title else 0}" if abstract else "-X-"
    yield format_tab_line([DOCUMENT_START, f"id={document.id}", stated_start, "O"])
    for index, ((start, end), tag) in enumerate(zip(tokens, tags, strict=True)):
        if index == 0 or (index in firsts and not tag.startswith("I")):
            yield "\n"
        yield format_tab_line([text[start:end], start, end, tag])
    yield "\n"


def _find_tokens(document: Document, text: str, boundaries: set[int]) -> list[Span]:
    """Return the document's own tokens, or else its words and punctuation. Tokens are cut at the edges of mentions."""
    tokens: list[Span] = []
    cuts = sorted(boundaries)
    for section, origin in zip(document.sections, layout.find_line_starts(document), strict=False):
        spans = section.tokens or [match.span() for match in _TOKEN.finditer(section.text)]
        for start, end in layout.shift_spans(spans, origin):
            tokens += pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end])
    return [(start, end) for start, end in tokens if text[start:end].strip()]


def _build_tags(tokens: list[Span], mentions: list[tuple[int, int, str]]) -> list[str]:
    """Return each token's tag. A token has only one, so of mentions that overlap only the longest is written."""
    tags, starts = ["O"] * len(tokens), [start for start, _ in tokens]
    for start, end, type in sorted(mentions, key=lambda each: each[0] - each[1]):
        first, after = bisect_left(starts, start), bisect_left(starts, end)
        if set(tags[first:after]) == {"O"}:
            suffix = f"-{type.strip()}" if type.strip() else ""
            tags[first:after] = [f"B{suffix}"] + [f"I{suffix}"] * (after - first - 1)
    return tags


def _find_sentence_starts(document: Document) -> Iterator[int]:
    for section, origin in zip(document.sections, layout.find_line_starts(document), strict=False):
        starts = [start for start, _ in section.sentences] or [
            match.end() for match in _SENTENCE_BREAK.finditer(section.text)
        ]
        yield from (origin + start for start in [0, *starts])
