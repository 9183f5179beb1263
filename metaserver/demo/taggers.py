"""Two small taggers for the sample texts, with which to try `metaserver benchmark`."""

import re

from metaserver.demo import SAMPLE_DICTIONARY

_TYPES = dict(line.lower().split("\t") for line in SAMPLE_DICTIONARY.read_text(encoding="utf-8").splitlines()[1:])
_TERMS = re.compile(rf"\b({'|'.join(map(re.escape, sorted(_TYPES, key=len, reverse=True)))})\b", re.IGNORECASE)
_RULES = {
    "CHEMICAL": r"\b\w{3,}(in|ine|ol|one|ide|fen)\b",
    "DISEASE": r"\b\w+(itis|osis|aemia|oma|ache|etes)\b",
    "GENE": r"\b[A-Z]{2}[A-Z0-9]+\b",
}


def dictionary(text: str) -> list[tuple[int, int, str]]:
    """Find the terms of the sample dictionary."""
    return [(*match.span(), _TYPES[match[0].lower()].upper()) for match in _TERMS.finditer(text)]


def rules(text: str) -> list[tuple[int, int, str]]:
    """Guess from the endings and the capital letters of words."""
    return [(*match.span(), type) for type, pattern in _RULES.items() for match in re.finditer(pattern, text)]
