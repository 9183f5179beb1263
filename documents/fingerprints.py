"""Tells whether two texts are the same, whatever their case, accents, spacing and punctuation."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

_NOT_LETTERS = re.compile(r"[\W_]+")
_LONG_WORD = re.compile(r"\w{4,}")


def keep_letters(text: str) -> str:
    """Return a text's letters and digits, in lower case and without accents."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", text).casefold())


def compute_fingerprint(sections: Iterable[str]) -> str:
    """Return a hash of the letters and digits, or "" for a text that has none."""
    letters = keep_letters("".join(sections))
    return hashlib.sha256(letters.encode()).hexdigest()[:32] if letters else ""


def are_alike(first: str, second: str) -> bool:
    """Return whether most words of the shorter text are in the other, as after a revision. Short words do not count."""
    shorter, longer = sorted((set(_LONG_WORD.findall(text.casefold())) for text in (first, second)), key=len)
    return 2 * len(shorter & longer) > len(shorter)
