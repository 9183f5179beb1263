"""CHEMDNER tables. One holds texts (id, title, abstract); another holds their annotations, as
id, section, start, end, text, class, identifier, or as id, section:start:end, rank, confidence, text."""

import re

from documents.formats.model import Collection, Document, Fault, FormatError, Mention, Problem, title_and_abstract
from documents.formats.syntax import optional_score, shown, split_identifiers, whole_number
from documents.formats.table import rows, separator_of

_SECTIONS = {"t": 0, "title": 0, "a": 1, "abstract": 1}
_ITEM = re.compile(r"([TtAa]):([^:\s]*):([^:\s]*)")
_HEADINGS = {
    "id": "id pmid document documentid docid doc patent patentid articleid externalid",
    "title": "title",
    "abstract": "abstract abstracttext",
    "section": "section",
    "start": "start init begin startoffset",
    "end": "end endoffset",
    "text": "text mention annotatedtext",
    "type": "type class",
    "identifier": "identifier databaseid",
    "item": "item offsets span",
    "rank": "rank",
    "score": "score confidence",
}
_COLUMN_OF = {heading: column for column, headings in _HEADINGS.items() for heading in headings.split()}
_TEXTS = ["id", "title", "abstract"]
_ANNOTATIONS = ["id", "section", "start", "end", "text", "type", "identifier"]
_RANKED = ["id", "item", "rank", "score", "text"]


def read(text: str, name: str) -> Collection:
    collection = Collection()
    annotated: dict[str, Document] = {}
    columns: list[str] = []
    for place, cells in rows(text, separator_of(text) or "\t"):
        if header := _header(cells):
            columns = header
        elif cells[0].startswith("#") or (not columns and (len(cells) == 1 or " " in cells[0].strip())):
            collection.problems.append(Problem(place, f"skipped {shown(cells[0])}, which is not a row of the table."))
        else:
            columns = columns or _layout(cells)
            holds_texts = "title" in columns or "abstract" in columns
            _add_row(collection, annotated, _named(columns, cells, place), holds_texts, place)
    return collection


def _header(cells: list[str]) -> list[str] | None:
    columns = [_COLUMN_OF.get(re.sub(r"[^a-z]", "", cell.lower()), "") for cell in cells]
    if any(cell.strip().isdigit() for cell in cells):
        return None
    if len({"id", "title", "abstract"} & set(columns)) > 1 or set(columns) == {"id", "text"}:
        columns = ["abstract" if column == "text" else column for column in columns]
    elif not ({"start", "end"} <= set(columns) or {"id", "item"} <= set(columns)):
        return None
    if "id" not in columns and not columns[0]:
        columns[0] = "id"
    return columns


def _layout(cells: list[str]) -> list[str]:
    second = cells[1].strip()
    if _ITEM.fullmatch(second):
        return _RANKED
    return _ANNOTATIONS if second.lower() in _SECTIONS and len(cells) > 3 else _TEXTS


def _named(columns: list[str], cells: list[str], place: str) -> dict[str, str]:
    if len(cells) > len(columns):
        message = f"{len(cells)} columns where {len(columns)} are expected ({', '.join(filter(None, columns))})."
        raise FormatError(Fault.STRUCTURE, place, message)
    if len(cells) == 1:
        raise FormatError(Fault.STRUCTURE, place, f"{shown(cells[0])} has one column. Is a line break inside a text?")
    row = dict(zip(columns, cells, strict=False))
    if not row.get("id", "").strip():
        raise FormatError(Fault.MISSING, place, "the document id is missing.")
    return row


def _add_row(
    collection: Collection, annotated: dict[str, Document], row: dict[str, str], holds_texts: bool, place: str
) -> None:
    id = row["id"].strip()
    if holds_texts:
        sections = title_and_abstract(row.get("title", ""), row.get("abstract", ""))
        collection.documents.append(Document(id, sections, place=place))
        return
    if id not in annotated:
        annotated[id] = Document(id, place=place)
        collection.documents.append(annotated[id])
    annotated[id].mentions.append(_mention(row, place))


def _mention(row: dict[str, str], place: str) -> Mention:
    if "item" in row:
        if not (item := _ITEM.fullmatch(row["item"].strip())):
            raise FormatError(Fault.VALUE, place, f"expected T:start:end or A:start:end, not {shown(row['item'])}.")
        row = {**row, "section": item[1], "start": item[2], "end": item[3]}
    if (section := _SECTIONS.get(row.get("section", "").strip().lower())) is None:
        raise FormatError(Fault.VALUE, place, f"the section must be T or A, not {shown(row.get('section', ''))}.")
    return Mention(
        section,
        [(whole_number(row.get("start"), place, "the start"), whole_number(row.get("end"), place, "the end"))],
        row.get("text", ""),
        row.get("type", "").strip(),
        split_identifiers(row.get("identifier", "")),
        optional_score(row.get("score"), place),
        attributes={"rank": row["rank"].strip()} if "rank" in row else {},
        place=place,
    )
