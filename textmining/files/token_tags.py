"""Builds a document from tokens with IOB tags, as CoNLL files and Hugging Face datasets have them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from textmining.files.syntax import quote_value
from textmining.model import Document, Fault, FormatError, Mention, Section, Span

# IOB1, IOB2 and IOBES. BILOU has L for E, and U for S. A corpus with one type may leave the type out.
TAG = re.compile(r"[Oo]|([BIESLU]|[bieslu](?=-))(?:[-_](.+))?")
_BEGINS, _ENDS = "BSU", "ESLU"


class Token(NamedTuple):
    text: str
    tag: str
    place: str
    start: int = 0  # in the document's text

    @property
    def end(self) -> int:
        return self.start + len(self.text)


Sentence = list[Token]


def assign_offsets(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Give offsets to tokens that have none."""
    placed: list[Sentence] = []
    start = 0
    for sentence in sentences:
        placed.append([])
        for token in sentence:
            placed[-1].append(token._replace(start=start))
            start += len(token.text) + 1
    return placed


def join_tokens(sentences: Sequence[Sentence]) -> str:
    pieces, end = [], 0
    for token in (token for sentence in sentences for token in sentence):
        pieces += [" " * (token.start - end), token.text]
        end = token.end
    return "".join(pieces)


def build_tagged_document(id: str, sections: list[Section], sentences: Sequence[Sentence]) -> Document:
    document = Document(id, sections, place=sentences[0][0].place if sentences else "")
    for sentence in sentences:
        index = 1 if len(sections) > 1 and sentence[0].start >= sections[1].offset else 0
        section = sections[index]
        tokens = [(token.start - section.offset, token.end - section.offset) for token in sentence]
        section.tokens += tokens
        section.sentences.append((tokens[0][0], tokens[-1][1]))
        document.token_places += [token.place for token in sentence]
        for first, last, type in _find_tagged_mentions(sentence):
            span: Span = (tokens[first][0], tokens[last][1])
            letters = "".join(token.tag[0].upper() for token in sentence[first : last + 1])
            irregular = "" if letters.rstrip("I") == "B" else letters
            mention = Mention(index, [span], "", type, place=sentence[first].place, irregular_tags=irregular)
            document.mentions.append(mention)
    return document


def _find_tagged_mentions(sentence: Sentence) -> Iterator[tuple[int, int, str]]:
    """Yield each mention's first token, last token and type. As in conlleval, a stray I- tag begins a mention."""
    first, open_type = None, ""
    for index, token in enumerate(sentence):
        if not (match := TAG.fullmatch(token.tag)):
            message = f"{quote_value(token.tag)} is not a tag. Tags are O, or B-, I-, E- or S- followed by a type."
            raise FormatError(Fault.VALUE, token.place, message)
        letter, type = (match[1] or "O").upper(), match[2] or ""
        if first is not None and (letter == "O" or letter in _BEGINS or type != open_type):
            yield first, index - 1, open_type
            first = None
        if first is None and letter != "O":
            first, open_type = index, type
        if first is not None and letter in _ENDS:
            yield first, index, open_type
            first = None
    if first is not None:
        yield first, len(sentence) - 1, open_type
