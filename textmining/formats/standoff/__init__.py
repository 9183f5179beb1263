"""The standoff formats of brat and BioNLP: a .txt file, with its annotations in other files beside it."""

from pathlib import Path

from textmining.files import layout
from textmining.files.format import (
    UNFIT_IN_FILE_NAME,
    MultiFileFormat,
    Output,
)
from textmining.files.sample import Sample
from textmining.files.sources import File
from textmining.formats.standoff import reader, writer
from textmining.model import Collection, Document, Problem


class Standoff(MultiFileFormat):
    name = "standoff"
    label = "Stand-off, as brat's"
    position = 8
    suffix = ".zip"
    media_type = "application/zip"
    holds = frozenset({"texts", "mentions", "identifiers", "attributes", "relations", "events"})
    made_for = "events"
    unfit_in_id = UNFIT_IN_FILE_NAME
    read = staticmethod(reader.read)
    write = staticmethod(writer.write)

    def recognise(self, sample: Sample) -> int:
        if self.is_annotation_file(sample.name):
            return 95
        return 70 if any(map(reader.LINE.match, sample.lines[:5])) else 0

    def is_annotation_file(self, name: str) -> bool:
        return bool(reader.ANNOTATION_FILE.fullmatch(name))

    def find_companions(self, path: Path) -> list[Path]:
        if match := reader.ANNOTATION_FILE.fullmatch(path.name):
            suffixes = ["txt", "a1"] if match[2].lower().startswith(("a2", "rel")) else ["txt"]
        else:
            suffixes = ["a1", "a2", "rel", "ann"] if reader.is_text(path.name) else []
        beside = (path.with_name(f"{reader.get_stem(path.name)}.{suffix}") for suffix in suffixes)
        return [each for each in beside if each.is_file()]

    def read_files(self, files: list[File], problems: list[Problem]) -> Collection:
        ours = []
        for file in files:
            if self.is_annotation_file(file.name) or reader.is_text(file.name):
                ours.append(file)
            else:
                problems.append(Problem(file.place, "skipped: not a .txt, .a1, .a2, .rel or .ann file."))
        return reader.read_files(ours)

    def write_texts(self, collection: Collection) -> Output:
        return {name: text for name, text in writer.write(collection).items() if name.endswith((".txt", ".a1"))}

    def needs_text(self, document: Document) -> bool:
        return layout.lacks_title_length(document)
