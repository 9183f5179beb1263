"""Tables of figures, and their CSV, JSON and LaTeX. Plain Python."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from textmining.files.formulas import escape_formulas

Row = Mapping[str, Any]
BOM = "\ufeff"  # without which Excel misreads UTF-8


def words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "–" if value is None else ", ".join(value) if isinstance(value, list) else str(value)


class Column(NamedTuple):
    key: str
    label: str
    kind: type = str
    show: Callable[[Any], str] = words
    definition: str = ""
    unit: str = ""  # of the value as exported; `show` picks one that suits its size
    best: Literal["lowest", "highest", ""] = ""

    @property
    def numeric(self) -> bool:
        return self.kind in (int, float)


class Table(NamedTuple):
    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Row]
    note: str = ""

    def records(self) -> list[dict[str, Any]]:
        return [{column.key: row[column.key] for column in self.columns} for row in self.rows]

    def cells(self) -> list[list[tuple[Column, str]]]:
        return [[(column, column.show(row[column.key])) for column in self.columns] for row in self.rows]

    def csv(self) -> str:
        """Unrounded, in the columns' units."""
        rows = [[column.key for column in self.columns], *(record.values() for record in self.records())]
        csv.writer(out := io.StringIO()).writerows(map(csv_cell, row) for row in rows)
        return out.getvalue()


def csv_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat(timespec="microseconds")
    if isinstance(value, list):
        value = " ".join(value)
    return escape_formulas(value) if isinstance(value, str) else value


def csv_text(table: Table) -> str:
    text = table.csv()
    return text if text.isascii() else BOM + text
