"""Parses and compresses callbacks and direct replies. It needs no Django, so the helper process can run it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from scheduler.results.body_compression import pack
from textmining.http.causes import Cause, ExchangeFailed
from textmining.protocols.base import Target
from textmining.protocols.becalm.errors import CallbackError
from textmining.protocols.becalm.responses import CallbackBody, read_new_body
from textmining.protocols.direct import StoredReply, decompress_replies, pack_replies, parse_replies
from textmining.providers import ServedText


class ParsedCallback(NamedTuple):
    compressed_body: bytes
    reading: CallbackBody | CallbackError


def parse_and_compress_callback(data: bytes, format: str, senders: Sequence[Target] = ()) -> ParsedCallback:
    """Mask the senders' tokens and headers in what is stored, unless that would change an annotation."""

    def mask(text: str) -> str:
        for sender in senders:
            text = sender.mask_credentials(text)
        return text

    masked = mask(data.decode("latin-1")).encode("latin-1") if senders else data
    try:
        body = read_new_body(data, format)
    except CallbackError as error:
        return ParsedCallback(pack(masked), CallbackError(error.code, mask(error.message), error.status))
    with suppress(CallbackError):
        if masked != data and read_new_body(masked, format) == body:
            data = masked
    # Only the documents that it names are needed before it is stored.
    return ParsedCallback(pack(data), CallbackBody([], body.documents))


class ParsedReply(NamedTuple):
    compressed_body: bytes
    cause: Cause | None = None
    detail: str = ""


def parse_and_compress_reply(
    target: Target, parts: Sequence[StoredReply], texts: Mapping[str, ServedText]
) -> ParsedReply:
    try:
        parts = decompress_replies(parts)
        documents = parse_replies(target, parts, texts)
    except ExchangeFailed as failure:
        return ParsedReply(_pack(target, parts), failure.cause, target.mask_credentials(failure.detail))
    parts = [replace(part, document=each) for part, each in zip(parts, documents, strict=True)]
    return ParsedReply(_pack(target, parts))


def _pack(target: Target, parts: Sequence[StoredReply]) -> bytes:
    """A reply may repeat the token, which must not be stored as plain text."""
    if target.token or target.headers:
        bodies = [target.mask_credentials(part.body.decode("latin-1")).encode("latin-1") for part in parts]
        parts = [replace(part, body=body) for part, body in zip(parts, bodies, strict=True)]
    return pack(pack_replies(parts))
