"""The bodies of saveAnnotations: JSON, TSV, BioC XML and BioC JSON, in every dialect that real servers send."""

from collections.abc import Collection as Container
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from documents.formats import bioc
from documents.formats.model import Collection, Fault, FormatError, Section
from documents.formats.syntax import decode, lines, optional_score, parse_json, parse_xml, shown, whole_number
from servers.protocols.base import UNKNOWN_TYPE, type_name
from servers.protocols.becalm.errors import CallbackError, Code
from servers.protocols.becalm.plain_json import PlainAnnotation, plain_annotations

FORMATS = ("JSON", "TSV", "BIOC", "BIOCJSON")
FIELDS = ("document_id", "section", "init", "end", "score", "annotated_text", "type", "database_id")
MAX_BODY_BYTES = 32 * 1024**2
MAX_ANNOTATIONS = 200_000
_SECTIONS = {"T": "T", "TITLE": "T", "A": "A", "ABSTRACT": "A"}
_CODES = {
    Fault.ENCODING: Code.DISALLOWED_ENCODING,
    Fault.JSON: Code.JSON_ERROR,
    Fault.SYNTAX: Code.FORMAT_ERROR,
    Fault.STRUCTURE: Code.NOT_VALID_BY_SCHEMA,
    Fault.MISSING: Code.FIELD_NEEDED,
    Fault.VALUE: Code.INCORRECT_FIELD,
}


class WireAnnotation(Struct, frozen=True):
    """An annotation as the body states it."""

    document_id: str
    section: str
    init: int
    end: int
    annotated_text: str
    type: str
    score: float | None
    database_id: str | None
    passage_offset: int = 0


class Body(Struct):
    annotations: list[WireAnnotation]  # exact repeats merged
    documents: dict[str, str]  # each document named, with the first place that names it

    def require_documents(self, requested: Container[str]) -> None:
        for id, place in self.documents.items():
            if id not in requested:
                raise CallbackError(Code.DOCUMENT_NOT_FOUND, f"{place}: document {shown(id)} is not in this request.")


def read_body(data: bytes, format: str) -> Body:
    if format not in FORMATS:
        raise CallbackError(Code.FORMAT_ERROR, f"The format in the URL must be one of {', '.join(FORMATS)}.")
    if format == "JSON" and (plain := plain_annotations(data)) and len(plain) <= MAX_ANNOTATIONS:
        return _from_plain(plain)
    annotations: dict[WireAnnotation, None] = {}
    documents: dict[str, str] = {}
    try:
        for place, annotation in _annotations(decode(data), format):
            annotations[annotation] = None
            documents.setdefault(annotation.document_id, place)
            if len(annotations) > MAX_ANNOTATIONS:
                raise FormatError(Fault.SYNTAX, place, f"a response may hold {MAX_ANNOTATIONS:,} annotations at most.")
    except FormatError as error:
        raise CallbackError(_CODES[error.fault], str(error)) from None
    return Body(list(annotations), documents)


def _from_plain(plain: list[PlainAnnotation]) -> Body:
    types = {name: type_name(name or "") or UNKNOWN_TYPE for name in {each.type for each in plain}}
    annotations: dict[WireAnnotation, None] = {}
    documents: dict[str, str] = {}
    for number, each in enumerate(plain, 1):
        if (id := each.document_id.strip()) not in documents:
            documents[id] = f"annotation {number}"
        linked = (each.database_id or "").strip() or None
        where = id, each.section, each.init, each.end
        annotations[WireAnnotation(*where, each.annotated_text, types[each.type], each.score, linked)] = None
    return Body(list(annotations), documents)


def _annotations(text: str, format: str) -> Iterator[tuple[str, WireAnnotation]]:
    start = text.lstrip()[:1]
    if not start:
        return iter(())  # TSV without a header has no other way to say that nothing was found
    if format == "TSV":
        return _from_tsv(text)
    if format == "BIOC" and start not in "{[":
        return _from_bioc(bioc.from_xml(parse_xml(text)))
    tree = parse_json(text)
    if format != "JSON" or (isinstance(tree, dict) and "documents" in tree):
        return _from_bioc(bioc.from_json(tree))
    if not isinstance(tree, list):
        raise FormatError(Fault.STRUCTURE, "line 1", "the body must be an array of annotations, or BioC JSON.")
    return (_from_fields(item, f"annotation {number}") for number, item in enumerate(tree, 1))


def _from_tsv(text: str) -> Iterator[tuple[str, WireAnnotation]]:
    columns = list(FIELDS)
    for number, line in enumerate(lines(text), 1):
        if not line.strip():
            continue
        place, cells = f"line {number}", line.split("\t")
        if "document_id" in (names := [cell.strip().lower() for cell in cells]) and "init" in names:
            columns = names
        elif len(cells) == 1:
            raise FormatError(Fault.STRUCTURE, place, f"{shown(line)} has no tab. The URL says that this is TSV.")
        elif any(cell.strip() for cell in cells[len(columns) :]):
            raise FormatError(Fault.STRUCTURE, place, f"{len(cells)} columns where {len(columns)} are expected.")
        else:
            yield _from_fields(dict(zip(columns, cells, strict=False)), place)


def _from_fields(fields: Any, place: str) -> tuple[str, WireAnnotation]:
    if not isinstance(fields, dict):
        raise FormatError(Fault.STRUCTURE, place, f"expected an object, not {shown(fields)}.")

    def text(name: str, required: bool = False) -> str:
        value = fields.get(name)
        if required and value in (None, ""):
            raise FormatError(Fault.MISSING, place, f"{name} is missing.")
        if isinstance(value, list | dict | bool):
            raise FormatError(Fault.VALUE, place, f"{name} must be a string, not {shown(value)}.")
        return "" if value is None else str(value)

    document_id = text("document_id", required=True).strip()
    if (section := _SECTIONS.get(text("section", required=True).strip().upper())) is None:
        raise FormatError(Fault.VALUE, place, f"section must be T or A, not {shown(fields['section'])}.")
    return place, WireAnnotation(
        document_id,
        section,
        whole_number(fields.get("init"), place, "init"),
        whole_number(fields.get("end"), place, "end"),
        text("annotated_text", required=True),
        type_name(text("type")) or UNKNOWN_TYPE,
        optional_score(fields.get("score"), place),
        text("database_id").strip() or None,
    )


def _section_letter(section: Section, index: int) -> str:
    return _SECTIONS.get(section.kind.upper(), "A" if index else "T")


def _from_bioc(collection: Collection) -> Iterator[tuple[str, WireAnnotation]]:
    for document in collection.documents:
        letters = [_section_letter(section, index) for index, section in enumerate(document.sections)]
        for mention in document.mentions:
            if not mention.spans or not mention.text:
                missing = "text" if mention.spans else "location"
                raise FormatError(Fault.MISSING, mention.place, f"the annotation has no {missing}.")
            letter, base = letters[mention.section], document.sections[mention.section].offset
            yield (
                mention.place,
                WireAnnotation(
                    document.id,
                    letter,
                    base + min(start for start, _ in mention.spans),
                    base + max(end for _, end in mention.spans),
                    mention.text,
                    type_name(mention.type) or UNKNOWN_TYPE,
                    mention.score,
                    "|".join(mention.identifiers) or None,
                    # An abstract may be split into several passages; offsets count from the first.
                    document.sections[letters.index(letter)].offset,
                ),
            )
