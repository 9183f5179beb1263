"""Works out what each column of a table of texts or mentions means, from its header row."""

import re
from itertools import zip_longest

from textmining.files.syntax import quote_value
from textmining.model import Fault, FormatError

OTHER = "other: "  # marks a column that is kept as an attribute
ITEM = re.compile(r"([TtAa]) *+: *+([^:\s]*+) *+: *+([^:\s]*+)")
_HEADINGS = {
    "id": "pmid pmcid pubmedid document documentid docid doc patent patentid article articleid externalid filename",
    "title": "title",
    "abstract": "abstract abstracttext",
    "section": "section",
    "start": "start init begin startoffset startpos startchar startspan spanini",
    "end": "end endoffset endpos endchar endspan spanend",
    "text": "text mention annotatedtext",
    "type": "type class",
    "identifier": "identifier databaseid",
    "mention id": "annid mark",
    "item": "item",
    "rank": "rank",
    "score": "score confidence",
}
# These name a column only where no other heading does.
_VAGUE_HEADINGS = {
    "id": "id",
    "start": "from",
    "end": "to stop",
    "text": "entity",
    "type": "entitytype label category",
    "identifier": "conceptid meshid mesh code",
    "item": "offset offsets span location",
}
_TEXT_COLUMNS = ("id", "title", "abstract", "text")
_COLUMN_OF, _VAGUE_COLUMN_OF = (
    {heading: column for column, headings in table.items() for heading in headings.split()}
    for table in (_HEADINGS, _VAGUE_HEADINGS)
)


def normalise_heading(heading: str) -> str:
    return re.sub("[^a-z]", "", heading.lower())


def parse_header(cells: list[str]) -> list[str] | None:
    """Return the meaning of each column, or None if these cells are not a header row."""
    if any(cell.strip().isdigit() for cell in cells) or len(cells) < 2 or ITEM.fullmatch(cells[1]):
        return None
    columns = _name_columns(_normalise_headings(cells))
    named = set(columns)
    has_offsets = "start" in named and bool({"end", "length"} & named)
    if "abstract" not in named and (has_offsets or ({"id", "item"} <= named and "title" not in named)):
        columns = ["" if column == "title" else column for column in columns]
    elif len({"id", "title", "abstract"} & named) > 1 or named == {"id", "text"}:
        is_abstract = {"text": "" if "abstract" in named else "abstract"}
        columns = [is_abstract.get(column, column) if column in _TEXT_COLUMNS else "" for column in columns]
    else:
        return None
    if "id" not in columns and not columns[0]:
        columns[0] = "id"
    return [column or (cell.strip() and OTHER + cell.strip()) for column, cell in zip(columns, cells, strict=True)]


def _normalise_headings(cells: list[str]) -> list[str]:
    """Normalise the headings. DisTEMIST needs care: its offsets are off0 and off1, and it calls the text `span`."""
    names = [cell.strip().lower() for cell in cells]
    renamed = {"off0": "start", "off1": "end", "span": "text"} if "off0" in names else {}
    return [renamed.get(name) or normalise_heading(name) for name in names]


def _name_columns(words: list[str]) -> list[str]:
    columns = [_COLUMN_OF.get(word, "") for word in words]
    if "length" in words and "end" not in columns:
        columns[words.index("length")] = "length"
        if "offset" in words and "start" not in columns:
            columns[words.index("offset")] = "start"
    taken = {*columns, "item" if "start" in columns else ""}
    vague = (_VAGUE_COLUMN_OF.get(word, "") for word in words)
    return [column or ("" if guess in taken else guess) for column, guess in zip(columns, vague, strict=True)]


def require_distinct(columns: list[str], cells: list[str], place: str) -> None:
    """Refuse two columns with one meaning, such as a label and a prediction, since either could be the wrong one."""
    first: dict[str, int] = {}
    for index, column in enumerate(columns):
        if column and first.setdefault(column, index) != index:
            both = f"{quote_value(cells[first[column]])} and {quote_value(cells[index])}"
            raise FormatError(Fault.STRUCTURE, place, f"the headings {both} mean the same. Rename or remove one.")


def is_pubtator_header(header: list[str]) -> bool:
    """Return whether a header only names PubTator's own columns, under which there may also be relations."""
    expected = ["id", "start", "end", "text", "type", "identifier", "score"]
    return header[:4] == expected[:4] and all(
        name == own or name.startswith(OTHER) for name, own in zip_longest(header, expected[: len(header)])
    )
