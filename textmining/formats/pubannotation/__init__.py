"""PubAnnotation's JSON format."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from textmining.files import layout
from textmining.files.format import (
    Format,
    Output,
)
from textmining.files.sample import Sample
from textmining.files.streamed_files import JSON_ARRAY
from textmining.formats.pubannotation import reader, writer
from textmining.model import Collection, Document


class PubAnnotation(Format):
    name = "pubannotation"
    label = "PubAnnotation"
    position = 7
    suffix = ".json"
    media_type = "application/json"
    holds = frozenset({"texts", "mentions", "identifiers", "attributes", "relations", "events"})
    frame = JSON_ARRAY
    read = staticmethod(reader.read)
    write = staticmethod(writer.write)

    def recognise(self, sample: Sample) -> int:
        return 78 if sample.json_keys & {"denotations", "tracks", "sourceid", "sourcedb"} else 0

    def write_batches(self, batches: Iterable[Collection]) -> Iterator[Output]:
        remaining = iter(batches)
        first_two = list(islice(remaining, 2))
        if len(first_two) == 1:  # it may hold a single document, which is written without an array
            yield self.write(first_two[0])
        else:
            yield from super().write_batches(chain(first_two, remaining))

    def needs_text(self, document: Document) -> bool:
        return layout.lacks_title_length(document)
