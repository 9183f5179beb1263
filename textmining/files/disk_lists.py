"""Lists that keep their items in a temporary file, and ways to work with documents in either kind of list.

A list on disk gives a new copy of an item each time. So a changed item must be assigned again, or put in a new list.
"""

import pickle
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableSequence, Sequence
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar, cast

from msgspec import msgpack

from textmining.files.limits import require_few
from textmining.model import LAYERS, Collection, Document
from textmining.progress import track

T = TypeVar("T")
BATCH_SIZE = 500_000  # in characters
_ANNOTATION_SIZE = 100  # what one annotation counts for in a batch
_KEPT_IN_MEMORY = 1024**2
_BUFFER_BYTES = 32 * 1024
_MAX_OPEN_DOCUMENTS = 16
_MAX_REOPENED_ANNOTATIONS = 16
_DOCUMENTS = msgpack.Decoder(Document)
_PICKLED = b"\0"  # no document starts with this byte


class Spool:
    """A temporary file that is removed when nothing refers to it any more."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_KEPT_IN_MEMORY, buffering=_BUFFER_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.size = self._written_to = 0

    def write(self, data: bytes) -> int:
        self.write_at(self.size, data)
        return len(data)

    def flush(self) -> None:
        self._file.flush()

    def write_at(self, start: int, data: bytes) -> None:
        if start != self._written_to:  # seeking would empty the file's buffer
            self._file.seek(start)
        self._file.write(data)
        self._written_to = start + len(data)
        self.size = max(self.size, self._written_to)

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        self._written_to = -1
        return self._file.read(size)


def _encode(item: object) -> bytes:
    """Documents are stored as MessagePack, which is twice as quick as pickle. None takes no room."""
    if type(item) is Document:
        try:
            return msgpack.encode(item)
        except (TypeError, OverflowError, UnicodeEncodeError):  # such as a file name that is not UTF-8
            pass
    return b"" if item is None else _PICKLED + pickle.dumps(item)


def _decode(data: bytes) -> Any:
    if data.startswith(_PICKLED):
        return pickle.loads(data[1:])
    return _DOCUMENTS.decode(data) if data else None


class DiskList(MutableSequence[T]):
    """A list that takes 24 bytes of memory for each item."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._starts, self._sizes, self._rooms = array("q"), array("q"), array("q")

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return _decode(self._spool.read(self._starts[index], self._sizes[index]))

    def __iter__(self) -> Iterator[T]:
        return map(_decode, map(self._spool.read, self._starts, self._sizes))

    def __setitem__(self, index: Any, item: Any) -> None:
        if isinstance(index, slice):
            del self[index]
            for position, each in enumerate(item, index.start or 0):
                self.insert(position, each)
            return
        data = _encode(item)
        self._sizes[index] = len(data)
        if len(data) > self._rooms[index]:
            # The room doubles, so that an item that keeps growing seldom moves.
            data = data.ljust(2 * self._rooms[index])
            self._starts[index], self._rooms[index] = self._spool.size, len(data)
        if data:
            self._spool.write_at(self._starts[index], data)

    def __delitem__(self, index: Any) -> None:
        del self._starts[index], self._sizes[index], self._rooms[index]

    def __add__(self, other: Iterable[T]) -> list[T]:
        return list_like(self, chain(self, other))

    def __radd__(self, other: Iterable[T]) -> list[T]:
        return list_like(self, chain(other, self))

    def insert(self, index: int, value: T) -> None:
        for column in (self._starts, self._sizes, self._rooms):
            column.insert(index, 0)
        self[index] = value


def create_collection(on_disk: bool) -> Collection:
    return Collection(cast(Any, DiskList()), cast(Any, DiskList())) if on_disk else Collection()


def is_on_disk(items: object) -> bool:
    return isinstance(items, DiskList)


def list_like(other: object, items: Iterable[T] = ()) -> list[T]:
    """Return a new list of the items, which is on disk if `other` is."""
    created = cast(list[T], DiskList()) if is_on_disk(other) else []
    created.extend(items)
    return created


def edit_each(items: list[T]) -> Iterator[T]:
    """Yield each item, and keep the changes that the loop makes to it."""
    for position, item in enumerate(items):
        yield item
        items[position] = item


def split_batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    """Yield the documents in lists that are small enough to work on in memory."""
    batch: list[Document] = []
    size = 0
    for document in documents:
        batch.append(document)
        size += sum(len(section.text) for section in document.sections)
        size += _ANNOTATION_SIZE * (1 + sum(len(getattr(document, layer)) for layer in LAYERS))
        if size >= BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class DocumentsById(Mapping[str, Document]):
    """Finds the last document with an id, of those that `accepts` accepts. It holds only their positions."""

    def __init__(self, documents: Sequence[Document], accepts: Callable[[Document], bool] = bool) -> None:
        self._documents = documents
        self.positions = {each.id: position for position, each in enumerate(documents) if accepts(each)}

    def __getitem__(self, id: str) -> Document:
        return self._documents[self.positions[id]]

    def __contains__(self, id: object) -> bool:
        return id in self.positions

    def __iter__(self) -> Iterator[str]:
        return iter(self.positions)

    def __len__(self) -> int:
        return len(self.positions)


class DocumentBuilder:
    """Collects documents whose lines may be anywhere in a file. Change each only until the next `add` or `find`.

    Until `list_documents` is called, a document may lack the mentions and relations that were added to it earlier.
    """

    def __init__(self, like: list[Document]) -> None:
        self._documents: list[Any] = list_like(like)
        self._open: dict[int, Document] = {}
        self._parts: list[Document] = list_like(like)  # these hold the annotations that `_reopen` took out
        self._part_positions: dict[int, list[int]] = {}  # by the position of their document
        self.positions: dict[str, int] = {}

    def add(self, document: Document, *, is_complete: bool = False) -> Document:
        """Add a document. `find` returns it from now on, unless it is complete."""
        if not is_complete:
            self.positions[document.id] = len(self._documents)
        self._documents.append(None)
        return self._keep_open(len(self._documents) - 1, document)

    def find(self, id: str) -> Document | None:
        if (position := self.positions.get(id)) is None:
            return None
        document = self._open.get(position) or self._reopen(position)
        require_few(_count_annotations(document), document.place, "annotations")
        return document

    def list_documents(self) -> list[Document]:
        """Return all documents, in the order in which they were added."""
        self._close_all()
        for position, part_positions in track(self._part_positions.items(), "Collecting annotations"):
            document = self._documents[position]
            for part in (self._parts[each] for each in reversed(part_positions)):
                document.mentions[:0], document.relations[:0] = part.mentions, part.relations
                require_few(_count_annotations(document), document.place, "annotations")
            self._documents[position] = document
        self._part_positions.clear()
        return self._documents

    def finish(self) -> Iterator[Document]:
        return track(self.list_documents(), "Checking")

    def _reopen(self, position: int) -> Document:
        document: Document = self._documents[position]
        # Otherwise, in a run that is sorted by confidence, each line would read all earlier lines of its document.
        if _count_annotations(document) > _MAX_REOPENED_ANNOTATIONS:
            self._part_positions.setdefault(position, []).append(len(self._parts))
            self._parts.append(Document(document.id, mentions=document.mentions, relations=document.relations))
            document.mentions, document.relations = [], []
        return self._keep_open(position, document)

    def _keep_open(self, position: int, document: Document) -> Document:
        if len(self._open) >= _MAX_OPEN_DOCUMENTS:
            self._close_all()
        self._open[position] = document
        return document

    def _close_all(self) -> None:
        for position, document in self._open.items():
            self._documents[position] = document
        self._open.clear()


def _count_annotations(document: Document) -> int:
    return len(document.mentions) + len(document.relations)
