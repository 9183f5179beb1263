"""A JSON body exactly as the protocol describes it, which most are, read by a compiled decoder."""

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


def plain_annotations(data: bytes) -> list[PlainAnnotation] | None:
    """None for a dialect or a fault, which the general reader then takes or explains."""
    try:
        return _DECODER.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
