"""Rows of a table, however a person or a spreadsheet saved it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from documents.formats.model import Fault, FormatError
from documents.formats.syntax import lines

# A row opens with an identifier and a separator; prose has a space after its punctuation.
_ROW_START = re.compile(r' *"?[^\s,;|"]+"? *(\t|[,;|](?=\S| +"| +[TA] *[,;|:]))')
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
# A quoted cell may hold tabs or line breaks. With both, it is more likely two rows that each have a stray quote.
_TAB_CELL = re.compile(r'("(?:[^"\t]|"")*+"|"(?:[^"\n]|"")*+"|[^\t\n]*)(\t|\n|\Z)')


def separator_of(text: str) -> str | None:
    """The separator that most lines have after their first cell; None for prose."""
    filled = [line for line in lines(text[:200_000]) if line.strip()]
    found = Counter(match[1] for line in filled if (match := _ROW_START.match(line)))
    if not found:
        return None
    separator, count = found.most_common(1)[0]
    return separator if count * (4 if separator == "\t" else 2) > len(filled) else None


def rows(text: str, separator: str) -> Iterator[tuple[str, list[str]]]:
    """The place and cells of each row that is not empty, without its trailing empty cells."""
    for number, cells in _tab_rows(text) if separator == "\t" else _csv_rows(text, separator):
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield f"line {number}", cells


def _tab_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    # Real TSV has no quoting, and a title may open with a quotation mark: undo only what a spreadsheet adds.
    number, cells = 1, []
    for match in _TAB_CELL.finditer("\n".join(lines(text))):
        cells.append(match[1])
        if match[2] != "\t":
            all_quoted = bool(_QUOTED.fullmatch(cells[0]))
            yield number, [_unquoted(cell, all_quoted) for cell in cells]
            number, cells = number + 1 + sum(cell.count("\n") for cell in cells), []


def _unquoted(cell: str, all_quoted: bool) -> str:
    if _QUOTED.fullmatch(cell) and (all_quoted or re.search(r'""|[,\t\n]', cell)):
        return cell[1:-1].replace('""', '"')
    return cell


def _csv_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise FormatError(Fault.SYNTAX, f"line {reader.line_num}", f"unreadable row: {error}.") from None
