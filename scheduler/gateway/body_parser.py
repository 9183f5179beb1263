"""Compressing and checking a callback's body. A large one goes to another process, to keep our event loop free."""

from typing import NamedTuple

from scheduler.results.body_compression import pack
from scheduler.runtime.helper_process import elsewhere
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


async def digest_elsewhere(data: bytes, format: str) -> Digest:
    return await elsewhere(digest, data, format)
