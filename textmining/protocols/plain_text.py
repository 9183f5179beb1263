"""`PlainTextProtocol`, the base class of protocols whose offsets count over the title and the abstract together."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from textmining.files import layout
from textmining.files.syntax import decode, parse_json, quote_value
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.messages import Call
from textmining.model import ABSTRACT, TITLE, Document, Mention, Section
from textmining.protocols.annotations import SentAnnotation
from textmining.protocols.direct import DirectProtocol, get_abstract_start, join_text
from textmining.protocols.limits import OFFSETS_BELOW, SizeLimit, require_shallow
from textmining.protocols.offsets import CANONICAL, CheckedAnnotation, accept_unlocated
from textmining.protocols.word_boundaries import count_misplaced_edges, diagnose_spans
from textmining.providers import ServedText, is_same_wording

Shape = TypeVar("Shape")
JSON = "application/json"
# We cut a mention's text to this length, because a reply could name the whole document 200,000 times.
_LONGEST_MENTION = 1000


class PlainTextProtocol(DirectProtocol):
    """We send the title, a line break and the rest as one text. The reply is JSON."""

    quotes_mentions = False

    def check(
        self, annotations: Sequence[SentAnnotation], texts: Mapping[str, ServedText], settings: Mapping[str, Any]
    ) -> list[CheckedAnnotation]:
        """The reply does not quote its mentions. So another way of counting is reported, but never converted."""
        wholes = {id: join_text(text) for id, text in texts.items()}
        extents = defaultdict(list)
        for each in annotations:
            if each.section:
                extents[each.document_id].append((each.init, each.end))
        suspects = {id: diagnose_spans(wholes[id], spans) for id, spans in extents.items()}
        return [
            _check_span(each, wholes[each.document_id], suspects[each.document_id])
            if each.section
            else accept_unlocated(each)
            for each in annotations
        ]


def _check_span(sent: SentAnnotation, whole: str, suspects: Mapping[tuple[int, int], str]) -> CheckedAnnotation:
    extent = sent.init, sent.end
    spans = sent.pieces or [extent]
    found, where = _cut_words(whole, spans), f"{sent.init}-{sent.end}"
    doubt = suspects.get(extent, "")
    if not all(0 <= begin < end <= len(whole) for begin, end in spans):
        doubt = doubt or f"{where} is no span of the text, which has {len(whole):,} characters."
    elif not is_same_wording(found, sent.text):
        doubt = f"{where} covers {quote_value(found)} in our text, but {quote_value(sent.text)} in the reply's."
    # Every text starts with a word, so a span at 0 does not show that the server read this one.
    shows_text_was_read = sent.init > 0 and not count_misplaced_edges(whole, extent)
    init, end = sent.init - sent.section_offset, sent.end - sent.section_offset
    return CheckedAnnotation(sent, init, end, found, CANONICAL, doubt, shows_text_was_read)


def post_json(url: str, body: Any) -> Call:
    return Call("POST", url, msgspec.json.encode(body), JSON, JSON)


def read_json(body: bytes) -> Any:
    tree = parse_json(decode(body))
    require_shallow(tree)
    return tree


def convert_reply(tree: Any, shape: type[Shape], what: str) -> Shape:
    """Check the shape of a reply, or of a part of one. `what` names that part in the error."""
    try:
        return msgspec.convert(tree, shape, strict=False)
    except msgspec.ValidationError as error:
        raise ExchangeFailed(Cause.INVALID_RESULT, f"{what}: {str(error).rstrip('.')}.") from None


def build_document(text: ServedText, mentions: Iterable[Mention], annotated: str = "") -> Document:
    """Move mentions from the whole text to their sections, and fill in their words.

    If the reply repeats a text, pass it as `annotated`. Mentions get flagged where it differs from ours.
    """
    annotated = annotated or join_text(text)
    placed = SizeLimit().collect(_place_mention(each, text, annotated) if each.spans else each for each in mentions)
    return Document(text.id, [Section("title", ""), Section("abstract", "", get_abstract_start(text))], placed)


def _place_mention(mention: Mention, text: ServedText, annotated: str) -> Mention:
    if any(abs(offset) >= OFFSETS_BELOW for span in mention.spans for offset in span):
        raise ExchangeFailed(Cause.INVALID_RESULT, "an offset may have 12 digits at most.")
    words, start = _cut_words(annotated, mention.spans), get_abstract_start(text)
    if text.abstract and mention.spans[0][0] >= start:
        return replace(mention, section=ABSTRACT, spans=layout.shift_spans(mention.spans, -start), text=words)
    return replace(mention, section=TITLE, text=words)


def _cut_words(whole: str, spans: Sequence[tuple[int, int]]) -> str:
    pieces = (whole[max(begin, 0) : max(min(end, begin + _LONGEST_MENTION), 0)] for begin, end in spans)
    return " ".join(pieces)[:_LONGEST_MENTION]
