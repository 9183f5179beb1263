"""A fast reader for JSON callbacks that follow the BeCalm specification exactly, as most do."""

from typing import Annotated, Literal

import msgspec

from textmining.protocols.limits import OFFSETS_BELOW

Offset = Annotated[int, msgspec.Meta(ge=0, lt=OFFSETS_BELOW)]
Text = Annotated[str, msgspec.Meta(min_length=1)]


class PlainAnnotation(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    document_id: Text
    section: Literal["T", "A"]
    init: Offset
    end: Offset
    annotated_text: Text
    type: str | None = None
    score: float | None = None
    database_id: str | None = None


_DECODER = msgspec.json.Decoder(list[PlainAnnotation])


def read_plain_annotations(data: bytes) -> list[PlainAnnotation] | None:
    """Return None if the body differs from the specification. The general reader then reads it or explains why."""
    try:
        return _DECODER.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
