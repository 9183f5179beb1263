"""Reads a list with one item on each line: a document's label, such as an experimental method, or a concept.

Without a header row the columns are document, item, rank, confidence, and either of the last two may be absent. A list
of concepts may also have a column of types, and one of identifiers beside its names.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from textmining.files.syntax import NUMBER, parse_score, parse_whole_number, quote_value, split_lines
from textmining.files.tables import (
    LABEL_COLUMNS,
    Row,
    detect_separator,
    has_column_for_each_label,
    normalise_heading,
    read_rows,
    require_distinct,
    unescape_formulas,
)
from textmining.identifiers import read_identifiers
from textmining.model import Collection, Document, Fault, FormatError, Label, Mention, Problem, normalise_type
from textmining.scoring.results import Rejected

LIST = "list"  # the name of this format
IDENTIFIER = re.compile(r"[A-Za-z]+:\S+|[CD]?[0-9]{6,9}")
_DOCUMENT = "id pmid pmcid doi doc docid document documentid article articleid pubmedid patent patentid"
IDENTIFIER_HEADINGS = "identifier conceptid meshid mesh databaseid accession geneid chemicalid diseaseid"
_ORDER = {"rank": "rank ranking position", "confidence": "confidence conf score confidencescore probability prob"}
_TYPES = {"gene": "gene", "chem": "chemical", "chemical": "chemical", "disease": "disease", "actionterm": "action_term"}
_FORMATTED = re.compile(r"[0-9]([.,][0-9]+)?[eE]\+[0-9]+|[0-9]{1,3}([,\xa0\u202f][0-9]{3})+([.,]0+)?")


class ListLayout(NamedTuple):
    """What the rows of one task kind's lists hold."""

    item_headings: str  # the words that may head the column of items, separated by spaces
    holds_concepts: bool = False  # if not, it holds labels
    resembles_offsets: bool = False  # whether a row, such as the label T and a rank, can look like a mention's offsets

    @property
    def headings(self) -> dict[str, str]:
        """The words that may head each column."""
        headings = {"document": _DOCUMENT, "item": self.item_headings, **_ORDER}
        if self.holds_concepts:
            headings |= {"identifier": IDENTIFIER_HEADINGS, "type": "type category entitytype concepttype class"}
        return headings


def read_list(text: str, layout: ListLayout) -> Collection:
    """Read a list, or raise `Rejected` with every row that cannot be read."""
    collection = Collection(format=LIST)
    columns, table = _read_table(text, layout, collection.problems)
    has_header = bool(columns)
    if not has_header and has_column_for_each_label([cells for _, cells in table]):
        raise FormatError(Fault.STRUCTURE, "", LABEL_COLUMNS)
    columns = columns or _guess_columns(table, layout, collection.problems)
    collection.problems += _warn_of_unused_columns(columns, table)
    documents: dict[str, Document] = {}
    faults = []
    for place, cells in table:
        try:
            _require_one_item(columns, cells, layout, place, has_header)
            id, item = _read_row(columns, cells, layout, place)
        except FormatError as error:
            faults.append(Problem(error.place, error.message))
            continue
        if id not in documents:
            documents[id] = Document(id, place=place)
        if isinstance(item, Label):
            documents[id].labels.append(item)
        else:
            documents[id].mentions.append(item)
    if faults:
        raise Rejected(faults)
    collection.documents = list(documents.values())
    return collection


def _split_rows(text: str, layout: ListLayout) -> Iterator[Row]:
    first = [line for line in split_lines(text[:200_000]) if line.strip()]
    for candidate in "\t;":  # a comma may also be a decimal one
        if sum(candidate in line for line in first) * 2 > len(first):
            return read_rows(text, candidate)
    if separator := detect_separator(text) or ("\t" in text and "\t"):
        return read_rows(text, separator)
    # Typed by hand, with spaces. The name of a concept may hold more of them.
    typed = ((f"line {number}", line.strip()) for number, line in enumerate(split_lines(text), 1) if line.strip())
    if layout.holds_concepts:
        return ((place, _split_typed_concept(line)) for place, line in typed)
    return ((place, re.split(r"[,;]?\s+", line)) for place, line in typed)


def _split_typed_concept(line: str) -> list[str]:
    """Split a line that was typed with spaces. A single space separates only the document and an identifier."""
    if "  " in line:
        return re.split(r"\s{2,}", line)
    document, *words = line.split()
    if words and IDENTIFIER.fullmatch(words[0]):
        rest_are_numbers = len(_parse_numbers(words)) >= len(words) - 1
        return [document, *words] if rest_are_numbers else [document, words[0], " ".join(words[1:])]
    if len(words) > 1 and IDENTIFIER.fullmatch(words[-1]):
        return [document, " ".join(words[:-1]), words[-1]]
    return [document, " ".join(words)] if words else [document]


def _read_table(text: str, layout: ListLayout, problems: list[Problem]) -> tuple[list[str], list[Row]]:
    """Return the columns that a header names, if there is one, and the rows of data."""
    columns: list[str] = []
    table: list[Row] = []
    skipped: list[Row] = []
    for place, padded in _split_rows(text, layout):
        cells = [cell.strip() for cell in padded]
        header = None if any(map(str.isdigit, cells[0])) else _read_header(cells, layout)
        if header and header == columns:  # files that were joined
            continue
        if header and not any(re.search(r"\d", earlier[0]) for _, earlier in table):
            require_distinct(header, cells, place)
            columns, skipped, table = header, skipped + table, []
        elif cells[0].startswith("#") or (not table and not columns and (len(cells) == 1 or " " in cells[0])):
            skipped.append((place, cells))
        else:
            table.append((place, cells))
    if not table and not columns:  # the skipped rows were data after all
        return [], [row for row in skipped if not row[1][0].startswith("#")]
    # A first row without digits is a header of unknown words, if all the ids below it have a digit.
    has_words_on_top = len(table) > 1 and not columns and not re.search(r"\d", "".join(table[0][1]))
    if has_words_on_top and all(re.search(r"\d", cells[0]) for _, cells in table[1:]):
        skipped.append(table.pop(0))
    for place, cells in skipped:
        problems.append(Problem(place, f"skipped {quote_value(' '.join(cells))}, which is not a row of data."))
    return columns, table


def _read_header(cells: list[str], layout: ListLayout) -> list[str] | None:
    words = [normalise_heading(cell) for cell in cells]
    columns = [next((name for name, known in layout.headings.items() if word in known.split()), "") for word in words]
    if columns.count("document") > 1 and "id" in words:  # as in pmid, name, id
        columns[words.index("id")] = "identifier" if layout.holds_concepts and "identifier" not in columns else ""
    return columns if "document" in columns and {"item", "identifier"} & set(columns) else None


def _guess_columns(table: list[Row], layout: ListLayout, problems: list[Problem]) -> list[str]:
    """Guess the columns from what they hold."""
    widths = sorted(len(cells) for _, cells in table) or [0]
    columns = ["document"]
    # After a label, a column that most rows lack is somebody's remarks. After a name, it may be the rest of the name.
    for index in range(1, widths[-1 if layout.holds_concepts else len(widths) // 2]):
        values = _get_column(table, index)
        may_be_types = layout.holds_concepts and "type" not in columns
        if may_be_types and values and all(normalise_type(each) in _TYPES for each in values):
            columns.append("type")
        elif "item" not in columns and "identifier" not in columns:
            columns.append("item")
        elif not values or "confidence" in columns:
            columns.append("")
        elif len(_parse_numbers(values)) * 2 >= len(values):
            columns.append(_guess_number_column(columns, table, layout, problems))
        elif layout.holds_concepts and "identifier" not in columns and "rank" not in columns:
            columns.append(_guess_text_column(columns, table))
        else:
            columns.append("")
    return columns if "item" in columns else ["document", "item"]


def _warn_of_unused_columns(columns: list[str], table: list[Row]) -> list[Problem]:
    """Return one warning for each column that is not read, placed at its first cell."""
    found: dict[int, Problem] = {}
    for place, cells in table:
        for index, cell in enumerate(cells):
            if cell and index not in found and not any(columns[index : index + 1]):
                found[index] = Problem(place, f"skipped column {index + 1}, which holds {quote_value(cell)} here.")
    return list(found.values())


def _get_column(table: list[Row], index: int) -> list[str]:
    return [cells[index] for _, cells in table if index < len(cells) and cells[index]]


def _parse_numbers(values: list[str]) -> list[float]:
    return [float(value.replace(",", ".")) for value in values if NUMBER.fullmatch(value)]


def _are_identifiers(values: list[str]) -> bool:
    return sum(bool(IDENTIFIER.match(each)) or each.isdigit() for each in values) * 2 >= len(values)


def _build_column_error(table: list[Row], index: int, what: str) -> FormatError:
    place = next(place for place, cells in table if cells[index:] and cells[index])
    message = f"column {index + 1} is not {what}. Name the columns in a header row, and quote a cell that has a comma."
    return FormatError(Fault.STRUCTURE, place, message)


def _guess_text_column(columns: list[str], table: list[Row]) -> str:
    """Name a further column of words: an identifier after a name, or a name after an identifier."""
    if _are_identifiers(_get_column(table, len(columns))):
        return "identifier"
    if not _are_identifiers(_get_column(table, columns.index("item"))):
        raise _build_column_error(table, len(columns), "an identifier, a type, a rank or a confidence")
    columns[columns.index("item")] = "identifier"
    return "item"


def _guess_number_column(columns: list[str], table: list[Row], layout: ListLayout, problems: list[Problem]) -> str:
    """Name a further column of numbers: a rank, a confidence or a gene's identifier."""
    index = len(columns)
    numbers, following = _parse_numbers(_get_column(table, index)), _parse_numbers(_get_column(table, index + 1))
    is_last = len(following) * 2 < len(table)
    are_whole = sum(number.is_integer() for number in numbers) * 10 >= len(numbers) * 9
    if not is_last and max(numbers) <= 1 < max(following) and all(number.is_integer() for number in following):
        raise _build_column_error(table, index, "a rank followed by a confidence")
    if "rank" in columns or (is_last and (not are_whole or max(numbers) <= 1)):
        return "confidence"
    lacks_identifiers = layout.holds_concepts and "identifier" not in columns
    are_gene_ids = lacks_identifiers and min(numbers) > 1 and not _are_identifiers(_get_column(table, index - 1))
    if min(numbers) > 1 and (max(numbers) <= 100 if are_gene_ids else is_last):
        reading = "identifiers" if are_gene_ids else "ranks, lowest first"
        message = f"column {index + 1} is read as {reading}. If not, name it in a header row."
        problems.append(Problem(table[0][0], message))
    return "identifier" if are_gene_ids else "rank"


def _require_one_item(columns: list[str], cells: list[str], layout: ListLayout, place: str, has_header: bool) -> None:
    if len(cells) > len(columns) and (has_header or layout.holds_concepts):
        message = f"{len(cells)} columns under {len(columns)} headings. Quote a cell that has a comma."
        raise FormatError(Fault.STRUCTURE, place, message)
    if has_header:
        groups = [[cell] for name, cell in zip(columns, cells, strict=False) if name in ("item", "identifier")]
    else:  # what follows a rank or a confidence is a remark
        groups = [cells[1 : next((index for index, name in enumerate(columns) if name in _ORDER), None)]]
    for group in groups:
        parts = [re.split(r"[,;\s]+" if layout.holds_concepts else r"[,;|\s]+", cell) for cell in group]
        found = {part for each in parts if all(map(IDENTIFIER.fullmatch, each)) for part in each}
        if len(found) > 1:
            message = f"{quote_value(' '.join(group))} has several identifiers. Give each a row of its own."
            raise FormatError(Fault.STRUCTURE, place, message)


def _read_row(columns: list[str], cells: list[str], layout: ListLayout, place: str) -> tuple[str, Label | Mention]:
    # A column that passed through floating point has 26094.0 for 26094.
    row = {name: re.sub(r"^([0-9]+)[.,]0$", r"\1", cell) for name, cell in zip(columns, cells, strict=False)}
    item, identifier = row.get("item", ""), unescape_formulas(row.get("identifier", ""))
    if not row.get("document") or not (item or identifier):
        message = f"expected a document and an item, separated by a tab, not {quote_value(' '.join(cells))}."
        raise FormatError(Fault.MISSING, place, message)
    if _FORMATTED.fullmatch(row["document"]):
        message = f"a spreadsheet has formatted the id {row['document']} as a number. Save that column as text."
        raise FormatError(Fault.VALUE, place, message)
    rank = parse_whole_number(re.sub(",0+$", "", row.get("rank", "")), place, "the rank") if "rank" in columns else None
    confidence = parse_score(row.get("confidence"), place)
    if confidence is None and "confidence" in columns and rank is None and not layout.holds_concepts:
        raise FormatError(Fault.MISSING, place, "the confidence is missing.")
    if not layout.holds_concepts:
        return row["document"], Label(item, confidence, place, rank)
    if not identifier and IDENTIFIER.fullmatch(item.partition("|")[0]):
        item, identifier = "", item
    type = _TYPES.get(normalise_type(row.get("type", "")), row.get("type", ""))
    attributes = {} if rank is None else {"rank": str(rank)}
    return row["document"], Mention(0, [], item, type, read_identifiers(identifier), confidence, "", attributes, place)
