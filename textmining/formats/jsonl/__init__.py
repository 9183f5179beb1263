"""The JSON Lines format, with one document on each line."""

from textmining.files.format import (
    Format,
)
from textmining.files.sample import Sample
from textmining.files.streamed_files import FileFrame
from textmining.formats.jsonl import reader, writer


class JsonLines(Format):
    name = "jsonl"
    label = "JSON Lines"
    position = 9
    suffix = ".jsonl"
    media_type = "application/jsonl"
    holds = frozenset({"texts", "mentions", "identifiers", "attributes", "concepts", "relations", "events", "labels"})
    frame = FileFrame()
    read = staticmethod(reader.read)
    write = staticmethod(writer.write)

    def recognise(self, sample: Sample) -> int:
        if reader.recognise(sample.json_keys):
            return 75
        return 10 if sample.extension == "jsonl" else 0
