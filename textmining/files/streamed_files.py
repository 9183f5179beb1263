"""One file from those of its batches, so that no more than a batch is ever held. No Django here."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from textmining.files.writer import add_to_zip


class Frame(NamedTuple):
    """What surrounds a format's documents."""

    head: str = ""  # a pattern
    separator: str = ""
    tail: str = ""


_LIST = Frame(r"\[?", ",", "]\n")  # PubAnnotation writes a lone document without brackets
FRAMES = {
    "inline-xml": Frame(".*?<documents>\n", tail="</documents>\n"),
    "inline-html": Frame(".*?</style>\n"),
    "bioc-xml": Frame(".*?(?=  <document>)", tail="</collection>\n"),
    "bioc-json": Frame(r'.*?\n "documents": \[', ",", "\n ]\n}\n"),
    "pubannotation": _LIST,
    "becalm-json": _LIST,
    "becalm-tsv": Frame(".*?\n"),
    "pubtator": Frame(),
    "chemdner": Frame(),
    "jsonl": Frame(),
    "conll": Frame(),
    "label-studio": _LIST,
    "drugprot": Frame(),
    "medprocner": Frame(".*?\n"),
}


def spliced(files: Iterable[str], frame: Frame) -> Iterator[str]:
    separator = ""
    for number, text in enumerate(files):
        head = re.match(frame.head, text, re.DOTALL)
        assert head
        if number == 0:
            yield head[0]
        if body := text[head.end() :].removesuffix(frame.tail):
            yield separator + body
            separator = frame.separator
    yield frame.tail


class _Pipe(io.RawIOBase):
    """Since it cannot seek, zipfile never goes back to what has been sent."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def drained(self) -> bytes:
        data, self._held = bytes(self._held), bytearray()
        return data


def zipped(folders: Iterable[Mapping[str, str]]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for files in folders:
            add_to_zip(archive, files)
            yield pipe.drained()
    yield pipe.drained()
