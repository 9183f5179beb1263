"""BeCalm's formats for annotations, JSON and TSV. The same code reads files and callbacks."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from textmining.files import layout, syntax, tables
from textmining.files.disk_lists import DocumentBuilder
from textmining.files.error_collector import FIRST_ERROR_ONLY, ErrorCollector
from textmining.files.file import File
from textmining.files.format import HEADER_ROW, JSON_ARRAY, UNFIT_IN_CELL, Format, Sample, StreamingFormat, TsvFormat
from textmining.files.json_records import SkippedKeys
from textmining.files.syntax import NUMBER, convert_json, format_json, parse_score, parse_whole_number, quote_value
from textmining.identifiers import join_identifiers, read_identifiers
from textmining.model import (
    ABSTRACT,
    TITLE,
    Collection,
    Document,
    Fault,
    FormatError,
    Mention,
    Problem,
    title_and_abstract,
)

FIELDS = ("document_id", "section", "init", "end", "score", "annotated_text", "type", "database_id")
SECTION_LETTERS = {"T": "T", "TITLE": "T", "A": "A", "ABSTRACT": "A"}
TypeName = Callable[[str], str]


class WireAnnotation(Struct, frozen=True):
    """An annotation exactly as a file or a callback states it."""

    document_id: str
    section: str
    init: int
    end: int
    annotated_text: str
    type: str
    score: float | None
    database_id: str | None
    passage_offset: int = 0


class _ServedDocument(Struct, rename="camel"):
    """A document as the gateway serves it from the patent and abstract sources."""

    external_id: str | int
    title: str | None = None
    abstract_text: str | None = None
    text: str | None = None


AnnotationRows = Iterator[tuple[str, WireAnnotation]]


def parse_header(cells: list[str]) -> list[str] | None:
    names = ["_".join(cell.lower().lstrip("#").replace("-", " ").split()) for cell in cells]
    return names if "document_id" in names and "init" in names else None


def read_annotation_rows(table: Iterable[tuple[str, list[str]]], type_name: TypeName = str.strip) -> AnnotationRows:
    columns = list(FIELDS)
    for place, cells in table:
        if not any(map(str.isdigit, cells)) and (header := parse_header(cells)):
            columns = header
        elif len(cells) == 1:
            message = f"{quote_value(cells[0])} has no tab between columns, as TSV needs."
            raise FormatError(Fault.STRUCTURE, place, message)
        elif len(cells) > len(columns):
            raise FormatError(Fault.STRUCTURE, place, f"{len(cells)} columns where {len(columns)} are expected.")
        else:
            fields = dict(zip(columns, cells, strict=False))
            fields["database_id"] = tables.unescape_formulas(fields.get("database_id", ""))
            if type(cells) is not list and "annotated_text" in fields:  # some cell was quoted
                with suppress(KeyError, ValueError):
                    length = int(fields["end"]) - int(fields["init"])
                    fields["annotated_text"] = tables.read_mention_text(cells, columns.index("annotated_text"), length)
            yield place, _read_annotation(fields, place, type_name)


def read_annotation_objects(
    tree: Any, type_name: TypeName = str.strip, errors: ErrorCollector = FIRST_ERROR_ONLY
) -> AnnotationRows:
    def read_object(fields: object, place: str) -> tuple[str, WireAnnotation]:
        if not isinstance(fields, dict):
            raise FormatError(Fault.STRUCTURE, place, f"expected an object, not {quote_value(fields)}.")
        return place, _read_annotation(fields, place, type_name)

    if not isinstance(tree, list):
        raise FormatError(Fault.STRUCTURE, "line 1", "the JSON must be an array of annotations, or BioC.")
    yield from errors.read_each(read_object, tree, "annotation")


def _read_annotation(fields: dict[str, Any], place: str, type_name: TypeName) -> WireAnnotation:
    def text(name: str, required: bool = False) -> str:
        value = fields.get(name)
        if value and type(value) is str:
            return value
        if required and value in (None, ""):
            raise FormatError(Fault.MISSING, place, f"{name} is missing.")
        if isinstance(value, list | dict | bool):
            raise FormatError(Fault.VALUE, place, f"{name} must be a string, not {quote_value(value)}.")
        return "" if value is None else str(value)

    document_id = text("document_id", required=True).strip()
    if (section := SECTION_LETTERS.get(text("section", required=True).strip().upper())) is None:
        raise FormatError(Fault.VALUE, place, f"section must be T or A, not {quote_value(fields['section'])}.")
    return WireAnnotation(
        document_id,
        section,
        parse_whole_number(fields.get("init"), place, "init"),
        parse_whole_number(fields.get("end"), place, "end"),
        text("annotated_text", required=True),
        type_name(text("type")),
        parse_score(fields.get("score"), place),
        text("database_id").strip() or None,
    )


def _read_json_collection(tree: Any, errors: ErrorCollector) -> Collection:
    items = tree if isinstance(tree, list) else [tree]
    first = next((each for each in items if isinstance(each, dict)), {})
    if "externalId" in first:
        unused = SkippedKeys()
        for number, item in enumerate(items, 1):
            unused.note_outside(item, _ServedDocument, f"document {number}")
        return Collection(list(errors.read_each(_read_served_document, items, "document")), unused.problems())
    lowered = [{key.lower(): each[key] for key in each} if isinstance(each, dict) else each for each in items]
    others = sorted({key for each in lowered if isinstance(each, dict) for key in each} - set(FIELDS))
    message = f"skipped the fields that BeCalm does not define: {quote_value(others)}."
    problems = [Problem("", message)] if others else []
    is_listed = isinstance(tree, list) or "init" in map(str.lower, first)
    annotations = read_annotation_objects(lowered if is_listed else tree, errors=errors)
    return Collection(list(_collect(annotations, DocumentBuilder([]), errors)), problems)


def _is_first_row(cells: list[str]) -> bool:
    return bool(parse_header(cells)) or (len(cells) > 5 and cells[1].strip().upper() in SECTION_LETTERS)


def _read_rows(file: File, problems: list[Problem]) -> Iterator[tables.Row]:
    names: set[str] = set()
    for place, cells in tables.read_table(file, _is_first_row, problems):
        if cells[0].startswith("#") and not parse_header(cells):
            tables.skip_row((place, cells), problems)
            continue
        if not any(map(str.isdigit, cells)):
            names.update(parse_header(cells) or ())
        yield place, cells
    if others := sorted(names - set(FIELDS)):
        problems.append(Problem("", f"skipped the columns that BeCalm does not define: {quote_value(others)}."))


def _read_served_document(item: object, place: str) -> Document:
    text = convert_json(item, _ServedDocument, place)
    sections = title_and_abstract(text.title or "", text.abstract_text or text.text or "")
    return Document(str(text.external_id), sections, place=place)


def _collect(
    annotations: AnnotationRows, builder: DocumentBuilder, errors: ErrorCollector = FIRST_ERROR_ONLY
) -> Iterator[Document]:
    for place, each in annotations:
        if not each.document_id:
            errors.add(FormatError(Fault.MISSING, place, "document_id is missing."))
        document = builder.find(each.document_id) or builder.add(Document(each.document_id, place=place))
        section, identifiers = TITLE if each.section == "T" else ABSTRACT, read_identifiers(each.database_id or "")
        text, spans = each.annotated_text, [(each.init, each.end)]
        document.mentions.append(Mention(section, spans, text, each.type, identifiers, each.score, place=place))
    return builder.finish()


def write_json(collection: Collection) -> str:
    objects = (zip(FIELDS, row, strict=True) for row in _build_rows(collection))
    return format_json([{name: value for name, value in fields if value != ""} for fields in objects])


def write_tsv(collection: Collection) -> str:
    rows = ([*cells, tables.escape_formulas(str(field))] for *cells, field in _build_rows(collection))
    header = tables.format_tab_line(map(str.upper, FIELDS))
    return header + "".join(tables.format_tab_line(row, padded=True) for row in rows)


def _build_rows(collection: Collection) -> Iterator[tuple[object, ...]]:
    for document in collection.documents:
        for mention, letter, start, end, text in layout.list_served_mentions(document):
            score, identifiers = "" if mention.score is None else mention.score, join_identifiers(mention.identifiers)
            if text.strip():
                yield document.id, letter, start, end, score, text, mention.type, identifiers


def find_header(sample: Sample) -> list[str]:
    """Return the names in a header row that has BeCalm's columns, unless another header row comes first."""
    for cells in sample.rows[:20]:
        if (header := parse_header(cells)) and "annotated_text" in header:
            return header
        if tables.parse_header(cells):
            break
    return []


def _vote_for_becalm(cells: list[str]) -> int:
    """Return 1 if a score and a text follow the offsets, as in BeCalm, or else -1. CHEMDNER has the text first."""
    if len(cells) < 6 or not (tables.is_offset(cells[2]) and tables.is_offset(cells[3])):
        return -1
    length = int(cells[3]) - int(cells[2])
    fifth, sixth = (tables.read_mention_text(cells, column, length) for column in (4, 5))
    if NUMBER.fullmatch(cells[4]) or fifth.lower() in ("null", "none"):
        return 1 if len(cells) > 7 or len(sixth) == length or len(fifth) != length else -1
    return 1 if not fifth.strip() and (len(cells) > 7 or len(sixth) == length) else -1


class _Becalm(Format):
    holds = frozenset({"mentions", "identifiers"})

    def needs_text(self, document: Document) -> bool:
        if document.has_text:
            return False
        return layout.lacks_sections(document) or any(each.spans and not each.text for each in document.mentions)


class BecalmJson(_Becalm):
    name = "becalm-json"
    label = "BeCalm JSON"
    position = 4
    suffix = ".json"
    media_type = "application/json"
    frame = JSON_ARRAY
    write = staticmethod(write_json)

    def recognise(self, sample: Sample) -> int:
        lowered = {key.lower() for key in sample.json_keys}
        if sample.json_items == [] or "externalId" in sample.json_keys or lowered & {"annotated_text", "init"}:
            return 90
        return 70 if {"document_id", "section"} <= lowered else 0

    def read(self, text: str, name: str) -> Collection:
        tree = syntax.parse_json_file(text)
        with ErrorCollector() as errors:
            return _read_json_collection(tree, errors)


class BecalmTsv(_Becalm, TsvFormat, StreamingFormat):
    name = "becalm-tsv"
    label = "BeCalm TSV"
    position = 5
    unfit_in_id = UNFIT_IN_CELL
    frame = HEADER_ROW
    write = staticmethod(write_tsv)

    def recognise(self, sample: Sample) -> int:
        if (header := find_header(sample)) and set(header) <= set(FIELDS):
            return 62
        return 30 if sum(map(_vote_for_becalm, sample.annotation_rows)) > 0 else 0

    def read_documents(self, file: File, collection: Collection) -> Iterator[Document]:
        return _collect(
            read_annotation_rows(_read_rows(file, collection.problems)), DocumentBuilder(collection.documents)
        )
