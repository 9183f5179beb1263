"""A response's annotations in the one document model, as the scorers take it."""

from collections.abc import Sequence

from msgspec.structs import replace

from textmining.files import layout
from textmining.identifiers import read_identifiers
from textmining.model import Document, Label, Mention
from textmining.protocols.base import LABEL_TYPES, UNKNOWN_TYPE
from textmining.protocols.becalm.offsets import CheckedAnnotation

_BEYOND_ANY_TEXT = 10**8


def predicted(blank: Document, annotations: Sequence[CheckedAnnotation], kind: str = "") -> Document:
    """`blank` has the sections from which the title and abstract were served."""
    mentions, labels, origins = [], [], layout.served_origins(blank.sections)
    for each in annotations:
        wire = each.wire
        if wire.section or wire.type not in LABEL_TYPES:
            mentions.append(_mention(each, origins))
        elif kind.upper() == wire.type or kind.upper() not in LABEL_TYPES:
            labels.append(Label(wire.annotated_text, wire.score, rank=wire.rank))
    return replace(blank, mentions=mentions, labels=labels)


def _mention(annotation: CheckedAnnotation, origins: Sequence[tuple[str, int]]) -> Mention:
    wire = annotation.wire
    type = "" if wire.type == UNKNOWN_TYPE else wire.type  # as a file gives it, so that it matches on its span
    mention = Mention(0, [], annotation.text, type, read_identifiers(wire.database_id or ""), wire.score)
    if annotation.doubt:
        mention.attributes = {"doubt": annotation.doubt}
    if wire.section:
        spans = layout.shifted(wire.pieces, -wire.passage_offset) or [(annotation.init, annotation.end)]
        starts = [(index, start) for index, (letter, start) in enumerate(origins) if letter == wire.section]
        # One in a section that the document lacks is put past the text, where it can match nothing.
        first = starts[0] if starts else (0, -_BEYOND_ANY_TEXT)
        mention.section, start = max((each for each in starts if each[1] <= annotation.init), default=first)
        mention.spans = layout.shifted(spans, -start)
    return mention
