"""The tables of MedProcNER, SympTEMIST and DisTEMIST. Each document is a text file, over which the offsets count."""

from collections.abc import Iterator, Sequence

from textmining.files import annotation_ids, layout
from textmining.files.formulas import escape_formulas
from textmining.files.table import quoted_where_needed, tab_line
from textmining.files.table_headers import header_of, word_of
from textmining.formats.chemdner import reader
from textmining.identifiers import join_identifiers
from textmining.model import Collection, Document

_HEADER = ("filename", "ann_id", "label", "start_span", "end_span", "text", "code")


def recognise(sample: Sequence[list[str]]) -> bool:
    """`sample` has the cells of a table's first rows."""
    return any("filename" in map(word_of, cells) and "start" in (header_of(cells) or ()) for cells in sample[:20])


def read(text: str, name: str) -> Collection:
    """Its header names the columns, so it is read like any table that has one."""
    return reader.read(text, name)


def write(collection: Collection) -> str:
    return tab_line(_HEADER) + "".join(line for document in collection.documents for line in _lines(document))


def _lines(document: Document) -> Iterator[str]:
    starts = layout.flat_starts(document)
    for mention, (start, end), text in layout.unbroken(annotation_ids.with_ids(document)):
        origin, code = starts[mention.section], escape_formulas(join_identifiers(mention.identifiers))
        yield quoted_where_needed([document.id, mention.id, mention.type, origin + start, origin + end, text, code])
