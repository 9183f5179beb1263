"""The Python interface. Every other module is internal. Nothing here imports Django or needs a database."""

import warnings
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from documents.formats import READERS, writing
from documents.formats.corpus import load_annotated
from documents.formats.model import (
    Collection,
    Document,
    Equivalence,
    Event,
    FormatError,
    Label,
    Mention,
    Modification,
    Problem,
    Relation,
    Section,
    title_and_abstract,
)

__all__ = [
    "READABLE",
    "WRITABLE",
    "Collection",
    "Document",
    "Equivalence",
    "Event",
    "FormatError",
    "FormatWarning",
    "Label",
    "Mention",
    "Modification",
    "Problem",
    "Relation",
    "Section",
    "read",
    "title_and_abstract",
    "write",
]

READABLE, WRITABLE = tuple(READERS), tuple(writing.WRITERS)
FilePath = str | PathLike[str]


class FormatWarning(UserWarning):
    """Something doubtful in a file that was read, or something that a written file could not hold."""


def read(path: FilePath, format: str | None = None, *, texts: FilePath | None = None) -> Collection:
    """Read a file, a folder, a zip or a gzip. `texts` names the documents, where `path` holds only annotations.

    Raises FormatError. What is merely doubtful is in the result's `problems`, and one FormatWarning says so.
    """
    collection = load_annotated(Path(path), format and format.lower(), None if texts is None else Path(texts))
    if problems := collection.problems:
        more = f" The collection's problems list {len(problems) - 1:,} more." if problems[1:] else ""
        warnings.warn(f"{problems[0]}{more}", FormatWarning, stacklevel=2)
    return collection


def write(documents: Collection | Iterable[Document], path: FilePath, format: str) -> list[Problem]:
    """Write a file, a .gz or a .zip; for standoff and text, a folder or a .zip.

    Raises FormatError. Whatever the format cannot hold is returned, and each kind of loss is a FormatWarning.
    """
    collection = documents if isinstance(documents, Collection) else Collection(list(documents))
    written = writing.write(collection, format.lower())
    written.save(Path(path))
    for problem in written.problems:
        warnings.warn(str(problem), FormatWarning, stacklevel=2)
    return written.problems
