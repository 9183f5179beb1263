"""Summarizes a response: the length of its texts, and the number and types of its annotations."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from textmining.http.causes import make_printable
from textmining.model import Document
from textmining.protocols.annotations import TOKENS
from textmining.protocols.offsets import CheckedAnnotation
from textmining.providers import ServedText

MAX_TYPES = 200
MAX_TYPE_LENGTH = 50
OTHER_TYPES = "(other)"


class ResponseSummary(Struct, array_like=True, omit_defaults=True):
    """It is stored with its request, so the order of the fields is part of the database format."""

    characters: int
    verified: int  # documents with an annotation that matches the text
    yields: list[int]  # annotations in each document
    types: dict[str, int]
    tokens: int = 0  # that a language model reported


def summarize_response(
    documents: Sequence[str],
    texts: Mapping[str, ServedText],
    annotations: Sequence[CheckedAnnotation],
    sent: Sequence[Document] = (),
) -> ResponseSummary:
    found = Counter(each.sent.document_id for each in annotations)
    # A blank matches almost any text, and marks nothing.
    verified = {
        each.sent.document_id for each in annotations if each.can_verify and not each.doubt and each.text.strip()
    }
    types: Counter[str] = Counter()
    for name, count in Counter(each.sent.type for each in annotations).items():
        types[make_printable(name, MAX_TYPE_LENGTH) or OTHER_TYPES] += count  # PostgreSQL's JSON can hold no NUL
    return ResponseSummary(
        characters=sum(len(texts[id].title) + len(texts[id].abstract) for id in documents if id in texts),
        verified=sum(id in verified for id in documents),
        yields=[found[id] for id in documents],
        types=limit_types(dict(types)),
        tokens=sum(_read_tokens(each) for each in sent),
    )


def _read_tokens(document: Document) -> int:
    stated = document.attributes.get(TOKENS, "")
    return int(stated) if stated.isdecimal() and len(stated) < 10 else 0


def limit_types(types: dict[str, int]) -> dict[str, int]:
    """Merge the types beyond MAX_TYPES into one. Choosing them by name makes the order of adding irrelevant."""
    if len(types) > MAX_TYPES:
        for name in sorted(types.keys() - {OTHER_TYPES})[MAX_TYPES:]:
            types[OTHER_TYPES] = types.get(OTHER_TYPES, 0) + types.pop(name)
    return types
