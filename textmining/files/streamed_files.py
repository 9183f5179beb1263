"""Joins the outputs for batches of documents into one file or zip, so that only one batch is in memory at a time."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple


class FileFrame(NamedTuple):
    """The text that surrounds the documents in a file."""

    head: str = ""  # a regular expression for what comes before the first document
    separator: str = ""
    tail: str = ""


JSON_ARRAY = FileFrame(r"\[?", ",", "]\n")  # PubAnnotation writes a single document without brackets
HEADER_ROW = FileFrame(".*?\n")


def join_files(files: Iterable[str], frame: FileFrame) -> Iterator[str]:
    """Join files that each hold some documents into one file, piece by piece."""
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


class _UnseekableBuffer(io.RawIOBase):
    """A buffer that cannot seek, so that zipfile never goes back to what has been sent."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: Any) -> int:
        self._held += data
        return len(data)

    def drain(self) -> bytes:
        data, self._held = bytes(self._held), bytearray()
        return data


def stream_zip(folders: Iterable[Mapping[str, str | bytes]]) -> Iterator[bytes]:
    """Yield the bytes of one zip that holds all these files."""
    pipe = _UnseekableBuffer()
    with zipfile.ZipFile(pipe, "w") as archive:
        for files in folders:
            add_to_zip(archive, files)
            yield pipe.drain()
    yield pipe.drain()


def build_zip(files: dict[str, str]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        add_to_zip(archive, files)
    return data.getvalue()


def add_to_zip(archive: zipfile.ZipFile, files: Mapping[str, str | bytes]) -> None:
    for name, text in files.items():
        member = zipfile.ZipInfo(name)  # undated, so that the same corpus is the same file
        member.external_attr = 0o644 << 16
        archive.writestr(member, text, zipfile.ZIP_DEFLATED)
