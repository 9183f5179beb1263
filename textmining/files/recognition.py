"""Finds a file's format from its content, and explains why a file that has no known format is refused."""

import re

from textmining.files import table
from textmining.files.format import FORMATS, Format, list_readable
from textmining.files.json_records import parse_records
from textmining.files.sample import Sample
from textmining.files.syntax import quote_value
from textmining.model import Fault, FormatError

# `Format.recognise` explains this scale. Each check below applies unless some format is at least this sure.
_SURE_OF_SYNTAX = 70
_SURE_OF_HEADER = 60
_SURE_OF_ROWS = 40
_SURE_OF_ANY_CONTENT = 20


def recognise(text: str, name: str) -> Format:
    """Ask every format, and return the one that is most sure."""
    sample = Sample(text, name)
    answers = {FORMATS[each]: FORMATS[each].recognise(sample) for each in list_readable()}
    format = max(answers, key=answers.__getitem__)
    confidence = answers[format]
    if sample.is_xml and sample.extension == "dtd":
        raise FormatError(Fault.STRUCTURE, "", "this is a DTD, which defines a format and holds no documents.")
    if confidence < _SURE_OF_SYNTAX and _is_ctd_vocabulary(sample.head):
        message = "this is a CTD vocabulary, not a corpus. Name it with `score concepts --vocabulary`."
        raise FormatError(Fault.STRUCTURE, "", message)
    if confidence < _SURE_OF_HEADER and "start" in sample.header and "section" not in sample.header:
        table.require_no_sections(sample.rows, sample.header.index("start"))
    if confidence < _SURE_OF_ROWS and table.has_column_for_each_label(sample.rows[1:]):
        raise FormatError(Fault.STRUCTURE, "", table.LABEL_COLUMNS)
    if confidence < _SURE_OF_ANY_CONTENT and (message := _describe_unknown(sample)):
        raise FormatError(Fault.STRUCTURE, "", message)
    format.check_recognised(sample)
    return format


def _is_ctd_vocabulary(head: str) -> bool:
    return head.startswith("#") and bool(re.search(r"^# (Fields:|Comparative Toxicogenomics)", head, re.MULTILINE))


def _describe_unknown(sample: Sample) -> str:
    """Describe XML, JSON or a table that no format recognises. Return "" for prose."""
    if sample.is_xml:
        return f"this is XML that starts with <{sample.xml_root}>. Of XML formats, only BioC and PubMed's are read."
    if sample.is_json:
        _, first = parse_records(sample.text)[0]  # raises the error if the JSON is invalid
        keys = sorted(sample.json_keys)
        found = f"objects with the keys {quote_value(keys)}" if keys else f"values such as {quote_value(first)}"
        return f'this is JSON in no format that is read: it holds {found}. A document needs at least a "text".'
    return _describe_table(sample.rows) if sample.rows else ""


def _describe_table(sample: list[list[str]]) -> str:
    rows = [cells for cells in sample if len(cells) > 1] or sample
    width, start = max(map(len, rows)), quote_value(" | ".join(rows[0]))
    return (
        f"this is a table of {width} columns in no known layout, starting with {start}. If it holds texts or mentions, "
        "name its columns in a header row, such as: id, title, abstract; or id, start, end, text, type."
    )
