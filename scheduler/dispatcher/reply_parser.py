"""Parses and compresses a direct reply. It needs no Django, so the helper process can take a large one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scheduler.results.body_compression import pack
from textmining.http.causes import Cause, ExchangeFailed
from textmining.protocols import DIRECT_PROTOCOLS
from textmining.protocols.direct import Part, inflated, joined, parse_replies
from textmining.providers import ServedText


class Digest(NamedTuple):
    compressed_body: bytes
    cause: Cause | None = None
    detail: str = ""


def digest(protocol: str, parts: Sequence[Part], texts: Mapping[str, ServedText], types: Sequence[str]) -> Digest:
    try:
        parts = inflated(parts)
        parse_replies(DIRECT_PROTOCOLS[protocol], parts, texts, types)
    except ExchangeFailed as failure:
        return Digest(pack(joined(parts)), failure.cause, failure.detail)
    return Digest(pack(joined(parts)))
