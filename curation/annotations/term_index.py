"""Computes the keys by which the terms that may occur in a text are looked up in a workspace's lexicon.

The keys are stored, so a change here needs a migration.
"""

from itertools import groupby

from curation.annotations.rules import is_word_character

_KEY_LENGTH = 60
_FRAGMENT_LENGTH = 3


def build_term_key(term: str, *, fragment: bool) -> str:
    """Return a case-folded term's first two tokens, or its first characters if it may lie inside a word."""
    if fragment:
        return " " + term[:_FRAGMENT_LENGTH]
    end = max(end for _, end in _tokenize(term)[:2])
    return term[: min(end, _KEY_LENGTH)]


def find_keys(folded: str, *, fragments: bool) -> dict[str, list[int]]:
    """Return the key of every term that could match in a case-folded text, with the offsets at which it could."""
    starts: dict[str, list[int]] = {}
    tokens = _tokenize(folded)
    for index, (start, _) in enumerate(tokens):
        for key in {folded[start:end][:_KEY_LENGTH] for _, end in tokens[index : index + 2]}:
            starts.setdefault(key, []).append(start)
    for start in range(len(folded) if fragments else 0):
        for key in {" " + folded[start : start + length + 1] for length in range(_FRAGMENT_LENGTH)}:
            starts.setdefault(key, []).append(start)
    return starts


def _tokenize(text: str) -> list[tuple[int, int]]:
    """Return the span of each word, and of each other character except spaces."""
    spans, start = [], 0
    for is_word, run in groupby(text, is_word_character):
        end = start + len(list(run))
        spans += [(start, end)] if is_word else [(at, at + 1) for at in range(start, end) if text[at] != " "]
        start = end
    return spans
