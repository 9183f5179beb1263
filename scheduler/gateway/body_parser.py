"""Parses and compresses a callback's body. It needs no Django, so the helper process can take a large one."""

from typing import NamedTuple

from scheduler.results.body_compression import pack
from textmining.protocols.becalm.errors import CallbackError
from textmining.protocols.becalm.responses import Body, read_body


class Digest(NamedTuple):
    compressed_body: bytes
    reading: Body | CallbackError

    @classmethod
    def without_body(cls, error: CallbackError) -> "Digest":
        return cls(pack(b""), error)


def digest(data: bytes, format: str) -> Digest:
    try:
        # Only the documents that it names are needed before it is stored.
        return Digest(pack(data), Body([], read_body(data, format).documents))
    except CallbackError as error:
        return Digest(pack(data), error)
