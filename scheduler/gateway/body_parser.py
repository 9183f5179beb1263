"""Parses and compresses a callback's body. It needs no Django, so the helper process can take a large one."""

from typing import NamedTuple

from scheduler.results.body_compression import pack
from textmining.protocols.becalm.errors import CallbackError
from textmining.protocols.becalm.responses import CallbackBody, read_body


class ParsedCallback(NamedTuple):
    compressed_body: bytes
    reading: CallbackBody | CallbackError

    @classmethod
    def without_body(cls, error: CallbackError) -> "ParsedCallback":
        return cls(pack(b""), error)


def parse_and_compress_callback(data: bytes, format: str) -> ParsedCallback:
    try:
        # Only the documents that it names are needed before it is stored.
        return ParsedCallback(pack(data), CallbackBody([], read_body(data, format).documents))
    except CallbackError as error:
        return ParsedCallback(pack(data), error)
