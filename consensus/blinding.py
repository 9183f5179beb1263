"""Recognising the wording of blinded documents, whatever its case, accents, spacing and punctuation."""

import re
import threading
import unicodedata
from collections.abc import Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from documents.formats.model import Section
from documents.models import CorpusMember, Dataset
from documents.providers import ServedText, served_text

# Letters and digits. Fewer, as in "No abstract available" or a stock phrase, identify nothing.
PASSAGE = 80
_NO_LETTERS = re.compile(r"[\W_]+")

# By corpus, which never changes. Its digest is in the key since a database may be restored under a running process.
_indexes: dict[tuple[int, str], NDArray[np.int64]] = {}
_indexing = threading.Lock()


def is_blinded_copy(text: ServedText) -> bool:
    """Whether it is a blinded document under any id, or the abstract of one."""
    return _any_is_known([_letters(text.title + text.abstract)])


def quotes_blinded(text: ServedText) -> bool:
    """True of a copy too. Any `2 * PASSAGE - 1` letters in a row of a title or an abstract hold a known passage."""
    letters = _letters(text.title + text.abstract)
    return _any_is_known([letters, *(letters[start : start + PASSAGE] for start in range(len(letters) - PASSAGE + 1))])


def _letters(text: str) -> str:
    return _NO_LETTERS.sub("", unicodedata.normalize("NFKD", text).casefold())


def _any_is_known(wordings: list[str]) -> bool:
    hashes = np.array([hash(each) for each in wordings if each], np.int64)
    return any((index.searchsorted(hashes) < index.searchsorted(hashes, "right")).any() for index in _blinded_indexes())


def _blinded_indexes() -> list[NDArray[np.int64]]:
    """A process reads each blinded corpus once."""
    corpora = set(Dataset.objects.filter(blinded=True).values_list("corpus", "corpus__digest"))
    with _indexing:
        for key in _indexes.keys() - corpora:
            del _indexes[key]
        for key in corpora - _indexes.keys():
            _indexes[key] = np.sort(np.fromiter(map(hash, _wordings(key[0])), np.int64))
        return list(_indexes.values())


def _wordings(corpus_id: int) -> Iterator[str]:
    stored = CorpusMember.objects.filter(corpus=corpus_id).values_list("document__sections", flat=True)
    for sections in stored.iterator(500):
        text = served_text("", msgspec.convert(sections, list[Section]))
        title, abstract = _letters(text.title), _letters(text.abstract)
        yield title + abstract
        if len(abstract) >= PASSAGE:
            yield abstract
        for part in (title, abstract):
            yield from (part[start : start + PASSAGE] for start in range(0, len(part) - PASSAGE + 1, PASSAGE))
