"""Writes CHEMDNER's tables without header rows, as the official tools read them."""

from collections.abc import Iterator
from itertools import islice

from textmining.files import layout
from textmining.files.formulas import escape_formulas
from textmining.files.table import format_quoted_line, format_tab_line, read_rows
from textmining.formats.chemdner.reader import are_texts
from textmining.identifiers import join_identifiers
from textmining.model import Collection, Document


def write(collection: Collection) -> str:
    """Write the narrowest table that holds the mentions, or the table of texts if there are none."""
    mentions = [mention for document in collection.documents for mention in document.mentions if mention.spans]
    if not mentions:
        return write_texts(collection)
    is_typed = any(mention.type or mention.identifiers for mention in mentions)
    is_run = any(mention.score is not None or "rank" in mention.attributes for mention in mentions)
    has_texts = any(mention.text for mention in mentions)
    rows_of = _build_annotation_rows if is_typed or (has_texts and not is_run) else _build_run_rows
    return "".join(format_tab_line(row) for document in collection.documents for row in rows_of(document))


def write_texts(collection: Collection) -> str:
    documents = [document for document in collection.documents if any(map(str.strip, _get_texts(document)))]
    text = "".join(format_quoted_line([document.id, *_get_texts(document)]) for document in documents)
    first_row = [cells for _, cells in islice(read_rows(text, "\t"), 1)]
    needs_header = documents and not are_texts(first_row)  # it would not be recognised
    return ("id\ttitle\tabstract\n" if needs_header else "") + text


def _get_texts(document: Document) -> list[str]:
    return list(layout.build_two_lines(document))


def _build_annotation_rows(document: Document) -> Iterator[tuple[object, ...]]:
    origins = layout.find_served_origins(document.sections)
    for mention, (start, end), text in layout.list_continuous_mentions(document):
        letter, origin = origins[mention.section]
        yield (
            document.id,
            letter,
            origin + start,
            origin + end,
            text,
            mention.type,
            escape_formulas(join_identifiers(mention.identifiers)),
        )


def _build_run_rows(document: Document) -> Iterator[tuple[object, ...]]:
    origins = layout.find_served_origins(document.sections)
    found = list(layout.list_continuous_mentions(document))
    by_score = sorted(range(len(found)), key=lambda index: -(found[index][0].score or 0))
    ranks = {index: rank for rank, index in enumerate(by_score, 1)}
    for index, (mention, (start, end), text) in enumerate(found):
        letter, origin = origins[mention.section]
        score, rank = ("", "") if mention.score is None else (mention.score, ranks[index])
        yield (
            document.id,
            f"{letter}:{origin + start}:{origin + end}",
            mention.attributes.get("rank", rank),
            score,
            text,
        )
