"""A stored response's annotations. The raw body is the record; they are read from it when needed."""

from collections.abc import Mapping, Sequence

from documents.providers import ServedText
from scheduler.models import Request, Response
from servers.causes import Cause
from servers.protocols.becalm.offsets import CANONICAL, CONVENTIONS, CheckedAnnotation, check_annotations
from servers.protocols.becalm.responses import read_body


def annotations_of(request: Request, answer: Response, texts: Mapping[str, ServedText]) -> list[CheckedAnnotation]:
    return check_annotations(read_body(answer.body(), answer.format).annotations, texts, request.version.offsets)


def doubts_about(request: Request, annotations: Sequence[CheckedAnnotation]) -> dict[Cause, str]:
    """What the team should hear about an answer that counts all the same."""
    doubts: dict[Cause, str] = {}
    for annotation in annotations:
        if annotation.doubt:
            doubts.setdefault(Cause.TEXT_MISMATCH, f"Document {annotation.wire.document_id}: {annotation.doubt}")
        elif annotation.convention != CANONICAL and not request.version.offsets:
            doubts.setdefault(Cause.OFFSETS_CONVERTED, f"They fit as: {CONVENTIONS[annotation.convention]}.")
    return doubts
