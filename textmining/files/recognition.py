"""Telling a file's format from its content. A file that shows no sign of any format is refused, unless it is prose."""

import re
from contextlib import suppress
from itertools import islice, zip_longest

from textmining.files import table, table_headers
from textmining.files.json_records import parse_records
from textmining.files.syntax import NUMBER, lines, shown
from textmining.formats import becalm, drugprot, label_studio, medprocner, pubtator
from textmining.formats.chemdner import reader
from textmining.formats.conll import reader as conll
from textmining.formats.jsonl import reader as jsonl
from textmining.formats.standoff import reader as standoff
from textmining.model import Fault, FormatError

# For a file that is empty or broken, so that it is not taken for prose.
_FORMAT_OF_SUFFIX = {
    "xml": "bioc-xml",
    "json": "bioc-json",
    "jsonl": "jsonl",
    "conll": "conll",
    "tsv": "chemdner",
    "csv": "chemdner",
}
# A translated title opens with a square bracket too.
_JSON_START = re.compile(r'\{|\[\s*[{\]]|\[\s*\[?\s*"(?:[^"\\]|\\.)*+"\s*,\s*["{]')
_XML_START = re.compile(r"<[?!]|<(collection|document|Pubmed)")
_XML_ROOT = re.compile(r"(?:\s|<!--.*?-->|<[?!][^<>]*+>?|\]\s*>)*+<([\w:.-]+)", re.DOTALL)


def recognise(text: str, name: str) -> str:
    head = text[:200_000].lstrip()
    if standoff.ANNOTATION_FILE.fullmatch(name):
        return "standoff"
    if _XML_START.match(head):
        return _xml_format(head, name)
    if _JSON_START.match(head):
        return _json_format(text)
    first = lines(head)[:500]
    if any(pubtator.TEXT_LINE.match(line) and "|T|" not in line and "|A|" not in line for line in first):
        return "pubtator"
    if any(re.match(r"[^\s|]+\|T\|(?!\d+\|)", line) for line in first):
        return "pubtator"
    if conll.recognise(head):
        return "conll"
    if any(map(standoff.LINE.match, first[:5])):
        return "standoff"
    if head.startswith("#") and re.search(r"^# (Fields:|Comparative Toxicogenomics)", head, re.MULTILINE):
        message = "this is a CTD vocabulary, not a corpus. Name it with `score concepts --vocabulary`."
        raise FormatError(Fault.STRUCTURE, "", message)
    if separator := table.separator_of(head):
        return _table_format(head, separator)
    if any(map(reader.SPACED_ROW.match, first[:5])):
        return "chemdner"
    return _FORMAT_OF_SUFFIX.get(name.rpartition(".")[2].lower(), "text")


def _xml_format(head: str, name: str) -> str:
    if name.lower().endswith(".dtd"):
        raise FormatError(Fault.STRUCTURE, "", "this is a DTD, which defines a format and holds no documents.")
    if re.search(r"<Pubmed(Book)?Article", head):
        return "pubmed-xml"
    root = _XML_ROOT.match(head)
    if root and root[1] not in ("collection", "document"):
        message = f"this is XML that starts with <{root[1]}>. Of XML formats, only BioC and PubMed's are read."
        raise FormatError(Fault.STRUCTURE, "", message)
    return "bioc-xml"


def _json_format(text: str) -> str:
    """By the keys of its outermost objects."""
    items = [item for _, item in parse_records(text)]
    objects = [item for item in items if isinstance(item, dict)]
    keys = set[str]().union(*objects)
    lowered = {key.lower() for key in keys}
    if not items or "externalId" in keys or lowered & {"annotated_text", "init"}:
        return "becalm-json"
    if keys & {"documents", "PubTator3"} or ("passages" in keys and "entities" not in keys):
        return "bioc-json"
    if label_studio.recognise(objects):
        return "label-studio"
    if keys & {"denotations", "tracks", "sourceid", "sourcedb"}:
        return "pubannotation"
    if jsonl.recognise(keys):
        return "jsonl"
    if {"document_id", "section"} <= lowered:
        return "becalm-json"
    found = f"objects with the keys {shown(sorted(keys))}" if keys else f"values such as {shown(items[0])}"
    message = f'this is JSON in no format that is read: it holds {found}. A document needs at least a "text".'
    raise FormatError(Fault.STRUCTURE, "", message)


def _table_format(head: str, separator: str) -> str:
    sample: list[list[str]] = []
    with suppress(FormatError):  # the reader will say what is wrong
        sample.extend(cells for _, cells in islice(table.rows(head, separator), 200))
    if medprocner.recognise(sample):
        return "medprocner"
    header = None
    for cells in sample[:20]:
        if (header := becalm.header_of(cells)) and "annotated_text" in header:
            return "becalm-tsv" if set(header) <= set(becalm.FIELDS) else "chemdner"
        if header := table_headers.header_of(cells):
            break
    if header and "start" in header and "section" not in header:
        _require_no_sections(sample, header.index("start"))
    if header and not (separator == "\t" and _is_pubtator_header(header)):
        return "chemdner"
    if drugprot.recognise(sample):
        return "drugprot"
    if table.has_column_for_each_label(sample[1:]):
        raise FormatError(Fault.STRUCTURE, "", table.LABEL_COLUMNS)
    located = [cells for cells in sample if any(map(_is_offset, cells[1:])) or cells[1:2] == ["CID"]]
    if separator == "\t" and 2 * sum(map(_is_pubtator_row, located)) > len(located):
        _require_no_sections(located, 1)
        return "pubtator"
    if sum(map(_becalm_vote, located)) > 0:
        return "becalm-tsv"
    if header or not sample or reader.recognise(sample):
        return "chemdner"
    raise FormatError(Fault.STRUCTURE, "", _unknown_table(sample))


def _unknown_table(sample: list[list[str]]) -> str:
    rows = [cells for cells in sample if len(cells) > 1] or sample
    width, start = max(map(len, rows)), shown(" | ".join(rows[0]))
    return (
        f"this is a table of {width} columns in no known layout, starting with {start}. If it holds texts or mentions, "
        "name its columns in a header row, such as: id, title, abstract; or id, start, end, text, type."
    )


def _is_pubtator_header(header: list[str]) -> bool:
    """Whether it only names PubTator's own columns, under which there may also be relations."""
    expected = ["id", "start", "end", "text", "type", "identifier", "score"]
    return header[:4] == expected[:4] and all(
        name == own or name.startswith(table_headers.OTHER)
        for name, own in zip_longest(header, expected[: len(header)])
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
