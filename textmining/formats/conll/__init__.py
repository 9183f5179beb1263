"""The CoNLL format, with one token and its IOB tag on each line."""

from textmining.files.format import (
    Format,
)
from textmining.files.sample import Sample
from textmining.files.streamed_files import FileFrame
from textmining.formats.conll import reader, writer
from textmining.model import Document


class Conll(Format):
    name = "conll"
    label = "CoNLL"
    caveat = "of annotations that overlap, the longest"
    position = 10
    suffix = ".conll"
    unfit_in_id = r'["\x00-\x1f]|\s$'
    frame = FileFrame()
    read = staticmethod(reader.read)
    write = staticmethod(writer.write)

    def recognise(self, sample: Sample) -> int:
        if self.rules_out_list(sample):
            return 75
        return 10 if sample.extension == "conll" else 0

    def rules_out_list(self, sample: Sample) -> bool:
        return bool(sample.lines) and reader.recognise(sample.head)

    def needs_text(self, document: Document) -> bool:
        return not document.has_text
