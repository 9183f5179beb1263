"""The base classes and helpers of protocols in which we send a text and the reply holds the result."""

import zlib
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

import msgspec
from lxml import etree
from msgspec import Struct
from msgspec.structs import replace

from textmining.files import layout
from textmining.files.syntax import decode, parse_json, parse_xml_bytes, quote_value
from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.http.messages import Call, Reply
from textmining.model import ABSTRACT, TITLE, Document, FormatError, Mention, Relation, Section, format_type_name
from textmining.protocols.annotations import SentAnnotation, rename_types
from textmining.protocols.base import (
    PROTOCOLS,
    UNKNOWN_TYPE,
    Example,
    Protocol,
    Target,
    require_http_success,
    suggest_protocol,
)
from textmining.protocols.limits import (
    MAX_RESULT_BYTES,
    OFFSETS_BELOW,
    Annotation,
    SizeLimit,
    find_excess,
    require_shallow,
)
from textmining.protocols.offsets import (
    CANONICAL,
    CheckedAnnotation,
    accept_unlocated,
    count_misplaced_edges,
    diagnose_spans,
)
from textmining.providers import ABSTRACTS, SAMPLES, ServedText, is_same_wording

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
Shape = TypeVar("Shape")
JSON = "application/json"
# We cut a mention's text to this length, because a reply could name the whole document 200,000 times.
_LONGEST_MENTION = 1000


class DirectProtocol(Protocol):
    transport = "direct"
    quotes_mentions = True  # whether a mention repeats the text at its offsets
    sends_offsets = True  # if we find the offsets ourselves, they cannot show whether the server caches

    def list_topics(self, types: Sequence[str]) -> Sequence[str]:
        """Return what we ask about each text, in one call each. Most protocols make one call, with an empty topic."""
        return ("",)

    @abstractmethod
    def build_call(self, target: Target, provider: str, text: ServedText, topic: str) -> Call: ...

    def is_ready(self, target: Target, reply: Reply, *, polled: bool) -> bool:
        """Return False if we must poll the reply's Location for the result. Raise ExchangeFailed if it is an error."""
        try:
            require_http_success(target, reply)
        except ExchangeFailed as failure:
            if failure.cause == Cause.UNAUTHORIZED:  # these protocols carry no request secret that could be wrong
                raise ExchangeFailed(Cause.LOGIN_REQUIRED, failure.detail) from None
            raise
        return True

    def list_examples(self, target: Target, gateway_url: str) -> list[Example]:
        examples = []
        for topic in self.list_topics(target.types):
            title = f"Send your server a text for {topic}" if topic else "Send your server a text"
            call = self.build_call(target, ABSTRACTS, SAMPLES[ABSTRACTS], topic)
            examples.append(Example(title, call, "Run it from outside your network."))
        return examples

    @abstractmethod
    def parse(self, body: bytes, text: ServedText, topic: str, target: Target) -> Document:
        """Return what the reply says about the text. A mention's section is TITLE or ABSTRACT.

        Raise FormatError if the body cannot be read, or ExchangeFailed to name another cause.
        """


class StoredReply(Struct, array_like=True, omit_defaults=True):
    """The reply to one call. Lists of these are stored, so add new fields at the end, with a default."""

    document_id: str
    topic: str
    body: bytes
    encoding: str = ""  # its Content-Encoding, until it is decompressed
    # The parsed reply, so that a change to a parser cannot change a past score. The first release stored none.
    document: Document | None = None


def pack_replies(replies: Sequence[StoredReply]) -> bytes:
    return msgspec.msgpack.encode(replies)


def unpack_replies(stored: bytes) -> list[StoredReply]:
    return msgspec.msgpack.decode(stored, type=list[StoredReply])


def decompress_replies(replies: Sequence[StoredReply]) -> list[StoredReply]:
    """Decompress new replies and check their size. We ask for no compression, but some proxies compress anyway."""
    decompressed, bytes_left = [], MAX_RESULT_BYTES
    for stored in replies:
        body = _decompress(stored, bytes_left + 1) if stored.encoding else stored.body
        if (bytes_left := bytes_left - len(body)) < 0:
            raise ExchangeFailed(Cause.RESULT_TOO_LARGE, f"Inflated, it passed {MAX_RESULT_BYTES:,} bytes.")
        if excess := find_excess(body):
            raise ExchangeFailed(Cause.RESULT_TOO_LARGE, excess)
        decompressed.append(StoredReply(stored.document_id, stored.topic, body))
    return decompressed


def _decompress(stored: StoredReply, at_most: int) -> bytes:
    try:
        return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(stored.body, at_most)
    except zlib.error:
        detail = f"Its Content-Encoding is {make_printable(stored.encoding, 40)}, and it does not inflate as gzip."
        raise ExchangeFailed(Cause.UNREADABLE, f"{detail} Send it uncompressed.") from None


def parse_replies(target: Target, replies: Sequence[StoredReply], texts: Mapping[str, ServedText]) -> list[Document]:
    """Return one document for each reply, with exact repeats merged. Raise ExchangeFailed if one cannot be read."""
    protocol = cast(DirectProtocol, PROTOCOLS[target.protocol])
    documents, limit = [], SizeLimit()
    for stored in replies:
        about = f"Document {stored.document_id}"
        try:
            if not stored.body.strip():
                raise ExchangeFailed(Cause.UNREADABLE, "the reply has no body.")
            document = protocol.parse(stored.body, texts[stored.document_id], stored.topic, target)
            mentions, labels = limit.collect(document.mentions), limit.collect(document.labels)
        except FormatError as error:
            detail = "the reply is a web page, perhaps a login or a proxy's." if _is_html(stored.body) else error
            raise ExchangeFailed(
                Cause.UNREADABLE, f"{about}: {detail}{suggest_protocol(target, stored.body)}"
            ) from None
        except ExchangeFailed as failure:
            hint = suggest_protocol(target, stored.body)
            raise ExchangeFailed(failure.cause, f"{about}: {failure.detail}{hint}") from None
        sections = [replace(each, text="") for each in document.sections]  # the result is stored without the text
        document = replace(document, id=stored.document_id, sections=sections, mentions=mentions, labels=labels)
        rename_types([document], target.type_map)
        documents.append(
            replace(document, mentions=_normalize_annotations(mentions), labels=_normalize_annotations(labels))
        )
    return documents


def _normalize_annotations(annotations: list[Annotation]) -> list[Annotation]:
    """Spell the types as servers declare them, and merge exact repeats."""
    for each in annotations:
        each.type = format_type_name(each.type) or UNKNOWN_TYPE
    try:
        return list({msgspec.msgpack.encode(each): each for each in annotations}.values())
    except OverflowError:  # otherwise it would count as our fault, and the server could get any request excluded
        raise ExchangeFailed(Cause.INVALID_RESULT, "A number in it is too large to be stored.") from None


def _is_html(body: bytes) -> bool:
    return body[:200].lstrip().lower().startswith((b"<!doctype html", b"<html"))


def parse_xml_root(body: bytes, tag: str) -> etree._Element:
    root = parse_xml_bytes(body.lstrip())
    if root.tag != tag:
        found = "a web page" if _is_html(body) else f"<{root.tag!s}>"
        raise ExchangeFailed(Cause.UNREADABLE, f"the reply must be a <{tag}>, not {found}.")
    return root


def join_text(text: ServedText) -> str:
    """Return the title and the abstract as one string."""
    return "\n".join(filter(None, (text.title, text.abstract)))


def get_abstract_start(text: ServedText) -> int:
    return len(text.title) + 1 if text.title else 0


def move_to_whole_text(mention: Mention, text: ServedText) -> Mention:
    """Return the mention with offsets that count over `join_text(text)`."""
    start = get_abstract_start(text) if mention.section == ABSTRACT else 0
    return replace(mention, section=0, spans=layout.shift_spans(mention.spans, start))


class PlainTextProtocol(DirectProtocol):
    """We send the title, a line break and the rest as one text. The reply is JSON."""

    quotes_mentions = False

    def check(
        self, annotations: Sequence[SentAnnotation], texts: Mapping[str, ServedText], settings: Mapping[str, Any]
    ) -> list[CheckedAnnotation]:
        """The reply does not quote its mentions. So another way of counting is reported, but never converted."""
        whole_texts = {id: join_text(text) for id, text in texts.items()}
        extents = defaultdict(list)
        for each in annotations:
            if each.section:
                extents[each.document_id].append((each.init, each.end))
        suspects = {id: diagnose_spans(whole_texts[id], spans) for id, spans in extents.items()}
        return [
            _check_unquoted_span(each, whole_texts[each.document_id], suspects[each.document_id])
            if each.section
            else accept_unlocated(each)
            for each in annotations
        ]


def _check_unquoted_span(
    sent: SentAnnotation, whole: str, suspects: Mapping[tuple[int, int], str]
) -> CheckedAnnotation:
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


class JsonRelation(Struct):
    """A relation as a JSON reply gives it, with the names of its two arguments."""

    type: str
    first: str | int
    second: str | int

    def build_relation(self) -> Relation:
        return Relation(self.type, [("Arg1", str(self.first)), ("Arg2", str(self.second))])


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
