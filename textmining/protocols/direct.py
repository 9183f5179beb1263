"""`DirectProtocol`, the base class of protocols in which we send a text and the reply holds the result."""

import zlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import cast

import msgspec
from lxml import etree
from msgspec import Struct
from msgspec.structs import replace

from textmining.files.syntax import parse_xml_bytes
from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.http.messages import Call, Reply
from textmining.model import Document, FormatError, format_type_name
from textmining.protocols.annotations import rename_types
from textmining.protocols.base import (
    PROTOCOLS,
    UNKNOWN_TYPE,
    Example,
    Protocol,
    Target,
    require_http_success,
    suggest_protocol,
)
from textmining.protocols.limits import MAX_RESULT_BYTES, Annotation, SizeLimit
from textmining.providers import ABSTRACTS, SAMPLES, ServedText

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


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
    encoding: str = ""  # its Content-Encoding, until it is inflated
    # What it said when it came, so that no change to a parser changes a past score. The first release stored none.
    document: Document | None = None


def pack_replies(parts: Sequence[StoredReply]) -> bytes:
    return msgspec.msgpack.encode(parts)


def unpack_replies(stored: bytes) -> list[StoredReply]:
    return msgspec.msgpack.decode(stored, type=list[StoredReply])


def decompress_replies(parts: Sequence[StoredReply]) -> list[StoredReply]:
    """Decompress the replies. We ask for no compression, but some proxies compress them anyway."""
    whole, room = [], MAX_RESULT_BYTES
    for part in parts:
        body = _decompress(part, room + 1) if part.encoding else part.body
        if (room := room - len(body)) < 0:
            raise ExchangeFailed(Cause.RESULT_TOO_LARGE, f"Inflated, it passed {MAX_RESULT_BYTES:,} bytes.")
        whole.append(StoredReply(part.document_id, part.topic, body))
    return whole


def _decompress(part: StoredReply, at_most: int) -> bytes:
    try:
        return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(part.body, at_most)
    except zlib.error:
        detail = f"Its Content-Encoding is {make_printable(part.encoding, 40)}, and it does not inflate as gzip."
        raise ExchangeFailed(Cause.UNREADABLE, f"{detail} Send it uncompressed.") from None


def parse_replies(target: Target, parts: Sequence[StoredReply], texts: Mapping[str, ServedText]) -> list[Document]:
    """Return one document for each reply, with exact repeats merged. Raise ExchangeFailed if one cannot be read."""
    protocol = cast(DirectProtocol, PROTOCOLS[target.protocol])
    documents, limit = [], SizeLimit()
    for part in parts:
        about = f"Document {part.document_id}"
        try:
            if not part.body.strip():
                raise ExchangeFailed(Cause.UNREADABLE, "the reply has no body.")
            document = protocol.parse(part.body, texts[part.document_id], part.topic, target)
            mentions, labels = limit.collect(document.mentions), limit.collect(document.labels)
        except FormatError as error:
            detail = "the reply is a web page, perhaps a login or a proxy's." if _is_html(part.body) else error
            raise ExchangeFailed(Cause.UNREADABLE, f"{about}: {detail}{suggest_protocol(target, part.body)}") from None
        except ExchangeFailed as failure:
            raise ExchangeFailed(
                failure.cause, f"{about}: {failure.detail}{suggest_protocol(target, part.body)}"
            ) from None
        sections = [replace(each, text="") for each in document.sections]  # the result is stored without the text
        document = replace(document, id=part.document_id, sections=sections, mentions=mentions, labels=labels)
        rename_types([document], target.type_map)
        documents.append(replace(document, mentions=_tidy(mentions), labels=_tidy(labels)))
    return documents


def _tidy(annotations: list[Annotation]) -> list[Annotation]:
    """Spell the types as servers declare them, and merge exact repeats."""
    for each in annotations:
        each.type = format_type_name(each.type) or UNKNOWN_TYPE
    try:
        return list({msgspec.msgpack.encode(each): each for each in annotations}.values())
    except OverflowError:  # otherwise it would pass for a fault of ours, and the server could void any request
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
