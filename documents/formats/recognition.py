"""Telling a file's format from its content."""

import re
from contextlib import suppress
from itertools import islice, zip_longest

from documents.formats import becalm, chemdner, headings, pubtator, standoff, table
from documents.formats.model import Fault, FormatError
from documents.formats.syntax import NUMBER, lines

_FORMAT_OF_SUFFIX = {"xml": "bioc-xml", "json": "bioc-json", "tsv": "chemdner", "csv": "chemdner"}
# In the order in which they are looked for, since BioC's infons may have any name.
_JSON_KEYS = {
    "bioc-json": "passages|documents|PubTator3",
    "becalm-json": "(?i:annotated_text|document_id)|externalId",
    "pubannotation": "denotations|tracks|sourceid|text",
}


def recognise(text: str, name: str) -> str:
    head = text[:200_000].lstrip()
    if standoff.ANNOTATION_FILE.fullmatch(name):
        return "standoff"
    if re.match(r"<[?!]|<(collection|document|Pubmed)", head):
        if name.lower().endswith(".dtd"):
            raise FormatError(Fault.STRUCTURE, "", "this is a DTD, which defines a format and holds no documents.")
        return "pubmed-xml" if re.search(r"<Pubmed(Book)?Article", head) else "bioc-xml"
    # A translated title opens with a square bracket too.
    if re.match(r"\{|\[\s*[{\]]", head):
        return _json_format(text)
    first = lines(head)[:500]
    if any(pubtator.TEXT_LINE.match(line) and "|T|" not in line and "|A|" not in line for line in first):
        return "pubtator"
    if any(re.match(r"[^\s|]+\|T\|(?!\d+\|)", line) for line in first):
        return "pubtator"
    if any(map(standoff.LINE.match, first[:5])):
        return "standoff"
    if head.startswith("#") and re.search(r"^# (Fields:|Comparative Toxicogenomics)", head, re.MULTILINE):
        message = "this is a CTD vocabulary, not a corpus. Name it with `score concepts --vocabulary`."
        raise FormatError(Fault.STRUCTURE, "", message)
    if separator := table.separator_of(head):
        return _table_format(head, separator)
    if any(map(chemdner.SPACED_ROW.match, first[:5])):
        return "chemdner"
    return _FORMAT_OF_SUFFIX.get(name.rpartition(".")[2].lower(), "text")


def _json_format(text: str) -> str:
    for format, keys in _JSON_KEYS.items():
        if re.search(rf'"({keys})"\s*:', text):
            return format
    return "becalm-json" if text.lstrip().startswith("[") else "bioc-json"


def _table_format(head: str, separator: str) -> str:
    sample: list[list[str]] = []
    with suppress(FormatError):  # the reader will say what is wrong
        sample.extend(cells for _, cells in islice(table.rows(head, separator), 200))
    header = None
    for cells in sample[:20]:
        if (header := becalm.header_of(cells)) and "annotated_text" in header:
            return "becalm-tsv" if set(header) <= set(becalm.FIELDS) else "chemdner"
        if header := headings.header_of(cells):
            break
    if header and "start" in header and "section" not in header:
        _require_no_sections(sample, header.index("start"))
    if header and not (separator == "\t" and _is_pubtator_header(header)):
        return "chemdner"
    sample = [cells for cells in sample if any(map(_is_offset, cells[1:])) or cells[1:2] == ["CID"]]
    if not sample:
        return "chemdner"
    if separator == "\t" and 2 * sum(map(_is_pubtator_row, sample)) > len(sample):
        _require_no_sections(sample, 1)
        return "pubtator"
    votes = [_becalm_vote(cells) for cells in sample]
    return "becalm-tsv" if sum(votes) > 0 else "chemdner"


def _is_pubtator_header(header: list[str]) -> bool:
    """Whether it only names PubTator's own columns, under which there may also be relations."""
    expected = ["id", "start", "end", "text", "type", "identifier", "score"]
    return header[:4] == expected[:4] and all(
        name == own or name.startswith(headings.OTHER) for name, own in zip_longest(header, expected[: len(header)])
    )


def _require_no_sections(sample: list[list[str]], start: int) -> None:
    """Offsets within the abstract would be taken to count from the title."""
    rows = [cells for cells in sample if cells[start + 1 :] and _is_offset(cells[start])]
    for number, column in enumerate(zip(*rows, strict=False), 1):
        if {cell.strip().lower() for cell in column} <= {"t", "a", "title", "abstract"} and not all(
            _is_offset(cells[start + 1]) and int(cells[start + 1]) - int(cells[start]) == len(cell)  # a mention's text
            for cells, cell in zip(rows, column, strict=True)
        ):
            message = f"column {number} seems to hold sections. Name the columns in a header row, that one `section`."
            raise FormatError(Fault.STRUCTURE, "", message)


def _is_offset(cell: str) -> bool:
    return bool(re.fullmatch(r" *[0-9]{1,12} *", cell))


def _is_pubtator_row(cells: list[str]) -> bool:
    return len(cells) > 3 and (cells[1] == "CID" or (_is_offset(cells[1]) and _is_offset(cells[2])))


def _becalm_vote(cells: list[str]) -> int:
    """After the offsets BeCalm has a score and then the text; CHEMDNER has the text and then a class."""
    if len(cells) < 6 or not (_is_offset(cells[2]) and _is_offset(cells[3])):
        return -1
    length = int(cells[3]) - int(cells[2])
    fifth, sixth = (table.mention_text(cells, column, length) for column in (4, 5))
    if NUMBER.fullmatch(cells[4]) or fifth.lower() in ("null", "none"):
        return 1 if len(cells) > 7 or len(sixth) == length or len(fifth) != length else -1
    return 1 if not fifth.strip() and (len(cells) > 7 or len(sixth) == length) else -1
