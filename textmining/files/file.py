"""`File`, one unpacked file, which is read whole or as a stream of text."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from textmining.files.disk_lists import Spool
from textmining.files.limits import require_short
from textmining.files.syntax import decode, split_lines
from textmining.model import Fault, FormatError
from textmining.progress import track

MAX_BYTES = 1024**3  # of one file, and of all that unpacking it yields, if the documents are held in memory
BLOCK_BYTES = 1024**2
MAX_BLANK_BLOCKS = 16  # a spreadsheet may save a million empty rows
_HOLDS_NUL = "this is not UTF-8 text: it holds NUL bytes. Save it as UTF-8."


class OnDisk(NamedTuple):
    """Where a file's bytes are: at a path, or in a part of a temporary file."""

    holder: str | Spool
    size: int
    start: int = 0


class _SpoolReader(io.RawIOBase):
    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size, self._position = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._spool.read(self._start + self._position, max(min(len(buffer), self._size - self._position), 0))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class File(NamedTuple):
    name: str  # without its folder or .gz
    place: str
    content: bytes | OnDisk

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.size

    @property
    def data(self) -> bytes:
        require_size(self.size, MAX_BYTES, self.place)
        return self.read_start(self.size)

    @property
    def has_byte_order_mark(self) -> bool:
        return self.read_start(3) == codecs.BOM_UTF8

    @property
    def head(self) -> str:
        """The first block of the text, which is all of a small file."""
        return next(self.read_blocks(), "")

    def open(self) -> BinaryIO:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        holder, size, start = self.content
        if isinstance(holder, str):
            return Path(holder).open("rb")
        return io.BufferedReader(_SpoolReader(holder, start, size))

    def read_start(self, size: int) -> bytes:
        with self.open() as opened:
            return opened.read(size)

    def text(self) -> str:
        require_size(self.size, MAX_BYTES, self.place)
        try:
            return "".join(self.read_blocks())
        except FormatError as error:
            raise error.within(self.place) from None

    def document_text(self) -> str:
        """Return the text of a file that holds a single document."""
        require_short(self.size, self.place, "a document")
        return self.text()

    def read_blocks(self) -> Iterator[str]:
        """Yield the text in blocks, which may end anywhere."""
        decoder, line = codecs.getincrementaldecoder("utf-8-sig")(), 1
        waiting: list[str] = []  # blank blocks wait, so that no time is spent on them if the file is refused
        blank_count = 0
        with self.open() as opened:
            blocks: Iterator[bytes] = iter(partial(opened.read, min(BLOCK_BYTES, self.size)), b"")
            if self.size > BLOCK_BYTES:
                blocks = track(blocks, f"Reading {self.name}", self.size // BLOCK_BYTES + 1)
            for data in blocks:
                waiting.append(decode(data, partial(decoder.decode, final=opened.tell() >= self.size), line))
                if b"\0" in data:
                    raise FormatError(Fault.ENCODING, "", _HOLDS_NUL)
                line += data.count(b"\n")
                blank_count += (is_blank := data.isspace())
                if blank_count > MAX_BLANK_BLOCKS:
                    raise FormatError(Fault.VALUE, "", f"it has over {MAX_BLANK_BLOCKS} MiB of blank lines or spaces.")
                if not is_blank:
                    yield from waiting
                    waiting.clear()
        yield from waiting

    def read_line_blocks(self) -> Iterator[str]:
        """Yield the text in blocks of whole lines, without the byte-order mark that may start one."""
        rest = ""
        for block in self.read_blocks():
            text = rest + block
            end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # the LF of a CRLF may be in the next block
            rest = text[end:]
            require_short(len(rest), "", "a line")
            if end:
                yield text[:end].removeprefix("\ufeff")
        if rest:
            yield rest.removeprefix("\ufeff")

    def read_lines(self) -> Iterator[str]:
        for block in self.read_line_blocks():
            lines = split_lines(block)
            yield from lines if lines[-1] else lines[:-1]


def wrap_text(text: str, name: str = "") -> File:
    return File(name, "", text.encode())


def require_size(size: int, max_bytes: int, place: str) -> None:
    if size > max_bytes:
        limit = f"{max_bytes / 1024**3:g} GiB" if max_bytes >= 1024**3 else f"{max_bytes / 1024**2:.3g} MiB"
        raise FormatError(Fault.VALUE, place, f"it is larger than {limit}, unpacked. Split it into several files.")
