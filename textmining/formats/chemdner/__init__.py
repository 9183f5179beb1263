"""CHEMDNER's tables of texts and of mentions. Any other table with a header row is read here too."""

from collections.abc import Iterable, Iterator

from textmining.files import layout
from textmining.files.format import (
    UNFIT_IN_FIRST_CELL,
    Format,
    Output,
)
from textmining.files.sample import Sample
from textmining.files.streamed_files import FileFrame
from textmining.files.table_headers import is_pubtator_header
from textmining.formats import becalm
from textmining.formats.chemdner import reader, writer
from textmining.model import Collection, Document


class Chemdner(Format):
    name = "chemdner"
    label = "CHEMDNER"
    position = 6
    suffix = ".tsv"
    media_type = "text/tab-separated-values"
    holds = frozenset({"texts", "mentions", "identifiers"})
    has_separate_texts = True
    unfit_in_id = UNFIT_IN_FIRST_CELL
    frame = FileFrame()
    read = staticmethod(reader.read)
    write = staticmethod(writer.write)
    write_texts = staticmethod(writer.write_texts)

    def recognise(self, sample: Sample) -> int:
        if becalm.find_header(sample):  # BeCalm is surer of it, unless there are further columns
            return 60
        if sample.header and not (sample.separator == "\t" and is_pubtator_header(sample.header)):
            return 50
        if sample.separator:
            has_own_rows = bool(sample.header) or not sample.rows or reader.recognise(sample.rows)
        else:
            has_own_rows = any(map(reader.SPACED_ROW.match, sample.lines[:5]))
        if has_own_rows:
            return 20
        return 10 if sample.extension in ("tsv", "csv") else 0

    def write_batches(self, batches: Iterable[Collection]) -> Iterator[Output]:
        # A batch without mentions would be written as a table of texts.
        return super().write_batches(batch for batch in batches if any(each.mentions for each in batch.documents))

    def needs_text(self, document: Document) -> bool:
        return layout.lacks_sections(document)
