"""Writes JSON Lines, with one document on each line. It holds the whole document model."""

from typing import Any

import msgspec
from msgspec import Struct

from textmining.files import layout
from textmining.formats.jsonl.reader import find_section_starts
from textmining.model import Collection, Document, Mention, Section

_KEY_OF_LAYER = {
    "relations": "relations",
    "events": "events",
    "modifications": "modifications",
    "equivalences": "equivalences",
    "labels": "document_labels",  # doccano would take "labels" for spans
}


def write(collection: Collection) -> str:
    records = [_build_record(document) for document in collection.documents]
    if records and collection.attributes:
        records[0]["collection"] = collection.attributes
    # Some programs also end a line at these characters.
    text = msgspec.json.Encoder().encode_lines(records).decode()
    return text.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")


def _build_record(document: Document) -> dict[str, Any]:
    record: dict[str, Any] = {"id": document.id}
    if document.has_text:
        record["text"] = layout.build_whole_text(document)
    starts = find_section_starts(document)
    record["spans"] = [_build_span(mention, starts) for mention in document.mentions]
    record["sections"] = list(map(_build_section, document.sections, starts))
    for layer, key in _KEY_OF_LAYER.items():
        if items := getattr(document, layer):
            record[key] = [_build_fields(item) for item in items]
    return record | ({"meta": document.attributes} if document.attributes else {})


def _build_fields(item: Struct, *left_out: str) -> dict[str, Any]:
    return {name: value for name, value in msgspec.to_builtins(item).items() if name not in ("place", *left_out)}


def _build_section(section: Section, start: int) -> dict[str, Any]:
    fields = {"start": start, "end": start + len(section.text)} | _build_fields(section, "text", "offset")
    return fields | ({"offset": section.offset} if section.offset != start else {})


def _build_span(mention: Mention, starts: list[int]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    origin = starts[mention.section] if mention.spans else 0
    if mention.spans:
        start, end = layout.get_extent(mention)
        fields = {"start": origin + start, "end": origin + end}
    fields |= {"label": mention.type} | _build_fields(mention, "spans", "type")
    if len(mention.spans) != 1:
        fields["fragments"] = layout.shift_spans(mention.spans, origin)
    # Left out where the offsets say the same, so that they can be edited without it.
    probe = Mention(0, [], "")
    layout.place_mention(probe, layout.shift_spans(mention.spans, origin), starts)
    if probe.section == mention.section and len(set(starts)) == len(starts):
        del fields["section"]
    return fields
