"""A stored response's annotations. The raw body is the record; they are read from it when needed."""

from collections.abc import Mapping, Sequence

import msgspec

from documents.providers import ServedText
from scheduler.bodies import pack, unpack
from scheduler.models import Request, Response
from servers.causes import Cause
from servers.protocols.becalm.diagnosis import doubts_in
from servers.protocols.becalm.offsets import CheckedAnnotation, check_annotations
from servers.protocols.becalm.responses import WireAnnotation, read_body

# The columns of a compact body, which is part of the database format: add at the end, with a default.
_KEPT = ("document_id", "section", "init", "end", "annotated_text", "type", "score", "database_id", "passage_offset")


def wire_annotations(answer: Response) -> list[WireAnnotation]:
    """Of an accepted response; the same before and after its raw body is removed."""
    if not answer.raw_removed_at:
        return read_body(answer.body(), answer.format).annotations
    rows = zip(*msgspec.json.decode(unpack(answer.compressed_body)), strict=True)
    return [WireAnnotation(**dict(zip(_KEPT, row, strict=False))) for row in rows]


def compact_body(response: Response) -> bytes:
    """What stays of a body past the retention age. By column, since like values compress better side by side."""
    if response.verdict != Response.Verdict.ACCEPTED:
        return b""
    annotations = wire_annotations(response)
    return pack(msgspec.json.encode([[getattr(each, name) for each in annotations] for name in _KEPT]))


def annotations_of(request: Request, answer: Response, texts: Mapping[str, ServedText]) -> list[CheckedAnnotation]:
    return check_annotations(wire_annotations(answer), texts, request.version.offsets)


def doubts_about(request: Request, annotations: Sequence[CheckedAnnotation]) -> dict[Cause, str]:
    """What the team should hear about an answer that counts all the same."""
    return doubts_in(annotations, request.version.offsets)
