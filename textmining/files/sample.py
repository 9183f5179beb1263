"""A file as the formats see it when they are asked whether they recognise it."""

import re
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

from textmining.files import table, table_headers
from textmining.files.json_records import parse_records
from textmining.files.syntax import split_lines
from textmining.model import FormatError

# A square bracket alone does not start JSON, because PubMed puts translated titles in square brackets.
_JSON_START = re.compile(r'\{|\[\s*[{\]]|\[\s*\[?\s*"(?>(?:[^"\\]|\\.)*)"\s*,\s*["{]')
_XML_START = re.compile(r"<[?!]|<(collection|document|Pubmed)")
_XML_ROOT = re.compile(r"(?>(?:\s|<!--.*?-->|<[?!][^<>]*+>?|\]\s*>)*)<([\w:.-]+)", re.DOTALL)


class Sample:
    """A file's name and the start of its text. It is parsed as XML, JSON or a table once, for all formats."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self.extension = name.rpartition(".")[2].lower()
        self.head = text[:200_000].lstrip()
        self.is_xml = bool(_XML_START.match(self.head))
        self.is_json = bool(_JSON_START.match(self.head))

    @cached_property
    def xml_root(self) -> str:
        """The name of the first element, or an empty string."""
        match = _XML_ROOT.match(self.head) if self.is_xml else None
        return match[1] if match else ""

    @cached_property
    def json_items(self) -> list[Any] | None:
        """The outermost values, or None unless the file is valid JSON."""
        with suppress(FormatError):
            if self.is_json:
                return [item for _, item in parse_records(self.text)]
        return None

    @cached_property
    def json_objects(self) -> list[dict[str, Any]]:
        return [item for item in self.json_items or () if isinstance(item, dict)]

    @cached_property
    def json_keys(self) -> set[str]:
        """The keys of the outermost objects."""
        return set[str]().union(*self.json_objects)

    @cached_property
    def lines(self) -> list[str]:
        """The first lines. XML and JSON have none."""
        return [] if self.is_xml or self.is_json else split_lines(self.head)[:500]

    @cached_property
    def separator(self) -> str | None:
        """The character between the columns, or None unless the file is a table."""
        return table.detect_separator(self.head) if self.lines else None

    @cached_property
    def rows(self) -> list[list[str]]:
        """The cells of a table's first rows."""
        rows = []
        with suppress(FormatError):  # the reader will say what is wrong
            if self.separator:
                for _, cells in islice(table.read_rows(self.head, self.separator), 200):
                    rows.append(cells)
        return rows

    @cached_property
    def annotation_rows(self) -> list[list[str]]:
        """The rows that have an offset, or a relation between concepts."""
        return [cells for cells in self.rows if any(map(table.is_offset, cells[1:])) or table.is_relation_row(cells)]

    @cached_property
    def header(self) -> list[str]:
        """The meaning of each column, if the table has a header row."""
        for cells in self.rows[:20]:
            if header := table_headers.parse_header(cells):
                return header
        return []
