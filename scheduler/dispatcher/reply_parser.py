"""Parses and compresses a direct reply. It needs no Django, so the helper process can take a large one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduler.results.body_compression import pack
from textmining.http.causes import Cause, ExchangeFailed
from textmining.protocols import DIRECT_PROTOCOLS
from textmining.protocols.direct import StoredReply, decompress_replies, pack_replies, parse_replies
from textmining.providers import ServedText


class ParsedReply(NamedTuple):
    compressed_body: bytes
    cause: Cause | None = None
    detail: str = ""


def parse_and_compress_reply(
    protocol: str, parts: Sequence[StoredReply], texts: Mapping[str, ServedText], types: Sequence[str]
) -> ParsedReply:
    try:
        parts = decompress_replies(parts)
        parse_replies(DIRECT_PROTOCOLS[protocol], parts, texts, types)
    except ExchangeFailed as failure:
        return ParsedReply(pack(pack_replies(parts)), failure.cause, failure.detail)
    return ParsedReply(pack(pack_replies(parts)))
