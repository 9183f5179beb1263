"""The small form in which a response's documents are stored once its raw body has been removed."""

from collections.abc import Sequence

import msgspec

from textmining.files import layout
from textmining.identifiers import read_identifiers
from textmining.model import ABSTRACT, TITLE, Document, Label, Mention
from textmining.protocols.annotations import SentAnnotation, build_documents, list_annotations
from textmining.protocols.base import LABEL_TYPES
from textmining.protocols.predictions import OTHER_LAYERS


class _Row(msgspec.Struct, array_like=True):
    """One annotation. The fields are part of the database format, so add new ones at the end, with a default."""

    document_id: str
    section: str
    init: int
    end: int
    text: str
    type: str
    score: float | None
    identifier: str | None
    section_offset: int = 0
    rank: int | None = None
    pieces: list[tuple[int, int]] = []


def write_compact_body(documents: Sequence[Document]) -> bytes:
    """Write columns, because similar values compress better side by side.

    Documents that hold more than the columns can, such as relations, are written whole.
    """
    annotations = list_annotations(documents)
    columns = msgspec.json.encode(
        [[getattr(each, name) for each in annotations] for name in _list_columns(annotations)]
    )
    has_other_layers = any(
        getattr(document, layer) for document in documents for layer in (*OTHER_LAYERS, "attributes")
    )
    if has_other_layers or list_annotations(read_compact_body(columns)) != annotations:
        return msgspec.json.encode({"documents": documents})
    return columns


def _list_columns(annotations: Sequence[SentAnnotation]) -> Sequence[str]:
    if any(each.rank or each.pieces for each in annotations):
        return _Row.__struct_fields__
    return [name for name in _Row.__struct_fields__ if name not in ("rank", "pieces")]


def read_compact_body(body: bytes) -> list[Document]:
    stored = msgspec.json.decode(body)
    if isinstance(stored, dict):
        return msgspec.convert(stored["documents"], list[Document])
    rows = msgspec.convert(list(zip(*stored, strict=True)), list[_Row])
    return build_documents((row.document_id, row.section_offset, _read_row(row)) for row in rows)


def _read_row(row: _Row) -> Mention | Label:
    if not row.section and row.type in LABEL_TYPES:
        return Label(row.text, row.score, rank=row.rank, type=row.type)
    spans = layout.shift_spans(row.pieces or [(row.init, row.end)], -row.section_offset) if row.section else []
    section = ABSTRACT if row.section == "A" else TITLE
    return Mention(section, spans, row.text, row.type, read_identifiers(row.identifier or ""), row.score)
