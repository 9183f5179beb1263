"""The CoNLL format: one token with its IOB tag on each line, and a blank line after each sentence."""

import csv
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from typing import NamedTuple

from textmining.files import layout, token_tags
from textmining.files.file import File
from textmining.files.format import FileFrame, Sample, StreamingFormat
from textmining.files.limits import require_few
from textmining.files.syntax import parse_whole_number, quote_value, split_lines
from textmining.files.tables import MAX_TITLE_ROWS, format_tab_line, split_tab_line
from textmining.files.token_alignment import name_after_file
from textmining.files.token_tags import TAG, Sentence, Token
from textmining.model import Collection, Document, Fault, FormatError, Problem, Section, Span, title_and_abstract

DOCUMENT_START = "-DOCSTART-"
_START_LINE = re.compile(rf'^[ "]*{DOCUMENT_START}', re.IGNORECASE | re.MULTILINE)
_ID_COMMENT = re.compile(r"#\s*(?:newdoc id|doc_?id)\s*=\s*(\S.*)")
_OFFSET = re.compile(r"[0-9]{1,12}")
_TOKEN_HEADING = re.compile(r"(word|token|form)s?", re.IGNORECASE)
_SENTENCE_HEADING = re.compile(r"sent|doc", re.IGNORECASE)
_SAMPLE_ROWS = 50_000  # from which the columns are recognised
_NOUN_PHRASE_TAGS = {"B-NP", "I-NP"}
_TOKEN = re.compile(r"\w+|\S")
_SENTENCE_BREAK = re.compile(r"\n|[.?!]\s+(?=[A-Z])")


class _Row(NamedTuple):
    line: int
    cells: list[str]  # none in a blank line


class _Columns(NamedTuple):
    width: int
    token: int
    tag: int
    start: int | None  # the end is in the column after it
    sentence_ids: list[int]  # a sentence ends where one of these columns changes

    def matches(self, cells: list[str]) -> bool:
        return len(cells) == self.width and bool(TAG.fullmatch(cells[self.tag]))


@dataclass(eq=False)
class _Part:
    """The lines of one document, or of a whole file that does not mark its documents."""

    id: str = ""
    is_marked: bool = False
    abstract_start: int | None = None


def _looks_like_conll(text: str) -> bool:
    if _START_LINE.search(text):
        return True
    rows = [row.cells for row in _read_rows(split_lines(text)[:500]) if row.cells]
    if not (columns := _find_columns(rows)):
        return False
    tagged = [cells for cells in rows if columns.matches(cells)]
    # One line is not enough, since a title may end in a word such as E-cadherin.
    if len(tagged) < 2 or 2 * len(tagged) <= sum(not cells[0].startswith("#") for cells in rows):
        return False
    tags = {cells[columns.tag].upper() for cells in tagged}
    has_outside, has_types = "O" in tags, any(len(tag) > 1 for tag in tags)
    if has_outside and has_types:
        return True
    # In a table of mentions, a text such as B-cell may look like a tag. Its rows start with a document's id.
    has_words = 2 * sum(not re.search(r"\d", cells[0]) for cells in tagged) > len(tagged)
    return has_words and columns.tag == columns.width - 1 and (has_outside or has_types)


def _read_rows(lines: Iterable[str]) -> Iterator[_Row]:
    remaining = iter(lines)
    first = list(islice(remaining, 500))
    sample = [line for line in first if line.strip()]
    separator = next((each for each in "\t;," if 2 * sum(each in line for line in sample) > len(sample)), None)
    return (_Row(number, _split_cells(line, separator)) for number, line in enumerate(chain(first, remaining), 1))


def _read_token_rows(file: File) -> Iterator[_Row]:
    return (row for row in _read_rows(file.read_lines()) if row.cells and not _starts_document(row.cells))


def _split_cells(line: str, separator: str | None) -> list[str]:
    if separator is None or separator not in line:
        cells = re.split("[ \t]+", line.strip(" \t"))
    elif '"' not in line:
        cells = line.split(separator)
    elif separator != "\t":
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:  # the quotation mark is the token
            cells = line.split(separator)
    else:
        cells = split_tab_line(line)
        if any("\t" in cell for cell in cells):  # a quotation mark is the token, and its part of speech too
            cells = line.split("\t")
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _find_columns(rows: list[list[str]]) -> _Columns | None:
    widths = Counter(len(cells) for cells in rows if len(cells) > 1 and any(map(TAG.fullmatch, cells)))
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    rows = [cells for cells in rows if len(cells) == width]
    header = next((cells for cells in rows[:MAX_TITLE_ROWS] if _is_header(cells)), [""] * width)
    table = list(zip(*(cells for cells in rows if cells is not header), strict=True))
    if (tag := _find_tag_column(table)) is None:
        return None
    others = [index for index in range(width) if index != tag]
    named = (index for index in others if _TOKEN_HEADING.fullmatch(header[index]))
    with_words = (index for index in others if not (_has_only_numbers(table[index]) or _mostly_repeats(table[index])))
    token = next(chain(named, with_words), others[0])
    before = (index for index in others if index < token)
    sentence_ids = [each for each in before if _SENTENCE_HEADING.match(header[each]) or _mostly_repeats(table[each])]
    for start in others:
        if start != token and start + 1 in others:
            triples = zip(table[token], table[start], table[start + 1], strict=True)
            if 2 * sum(_are_token_offsets(*each) for each in triples) >= len(table[token]):
                return _Columns(width, token, tag, start, sentence_ids)
    return _Columns(width, token, tag, None, sentence_ids)


def _is_header(cells: list[str]) -> bool:
    return any(map(_TOKEN_HEADING.fullmatch, cells)) and not any(map(TAG.fullmatch, cells))


def _find_tag_column(table: Sequence[Sequence[str]]) -> int | None:
    """Return the last column of tags, unless it is GermEval's column of the mentions within other mentions."""
    last = next((index for index in reversed(range(len(table))) if _has_mostly_tags(table[index])), None)
    if last == 3 and _has_only_numbers(table[0]) and _has_mostly_tags(table[2]):
        outer, inner = ({row for row, tag in enumerate(table[index]) if tag != "O"} for index in (2, 3))
        if inner <= outer and 2 * len(inner) < len(outer):
            return 2
    return last


def _has_mostly_tags(column: Sequence[str]) -> bool:
    return 2 * sum(bool(TAG.fullmatch(cell)) for cell in column) >= len(column)


def _has_only_numbers(column: Sequence[str]) -> bool:
    return all(map(_OFFSET.fullmatch, column[1:] or column))  # the first row may be a header


def _mostly_repeats(column: Sequence[str]) -> bool:
    """A sentence's id is repeated on each of its lines, or left empty after the first."""
    return 2 * sum(cell in (above, "") for above, cell in pairwise(column)) > len(column)


def _refuse_doubtful_tags(rows: list[_Row], columns: _Columns) -> None:
    """Refuse a column of O alone beside one with mentions. It may be unused, or predictions beside their gold."""
    table = list(zip(*(row.cells for row in rows), strict=True))
    for index, column in enumerate(table):
        has_mentions = _has_mostly_tags(column) and set(column) != {"O"} and _NOUN_PHRASE_TAGS.isdisjoint(column)
        if has_mentions and index != columns.token:
            message = (
                f"columns {index + 1} and {columns.tag + 1} both hold tags, and the last has only O. "
                "Remove the column that should not be read."
            )
            raise FormatError(Fault.STRUCTURE, f"line {rows[0].line}", message)


def _are_token_offsets(token: str, start: str, end: str) -> bool:
    return bool(_OFFSET.fullmatch(start) and _OFFSET.fullmatch(end)) and int(end) - int(start) == len(token)


def _warn_of_unused_columns(first: _Row, columns: _Columns) -> list[Problem]:
    used = {columns.token, columns.tag} | (set() if columns.start is None else {columns.start, columns.start + 1})
    cells = enumerate(first.cells)
    unused = [f"column {index + 1} ({quote_value(cell)})" for index, cell in cells if index not in used]
    message = f"skipped {', '.join(unused)}. The tags are read from column {columns.tag + 1}."
    return [Problem(f"line {first.line}", message)] if unused else []


def _recognise_columns(file: File, problems: list[Problem]) -> _Columns | None:
    """Return the columns that the first tokens show, or None for a file without tokens."""
    if not (filled := list(islice(_read_token_rows(file), _SAMPLE_ROWS))):
        return None
    if not (columns := _find_columns([row.cells for row in filled])):
        message = "no column holds tags such as O, B-Gene and I-Gene. If the tags are numbers, write their names."
        raise FormatError(Fault.STRUCTURE, f"line {filled[0].line}", message)
    tagged = [row for row in filled if columns.matches(row.cells)]
    if all(row.cells[columns.tag] == "O" for row in _read_token_rows(file) if columns.matches(row.cells)):
        _refuse_doubtful_tags(tagged, columns)
    problems += _warn_of_unused_columns(tagged[0], columns)
    return columns


def _read_sentences(
    rows: Iterable[_Row], columns: _Columns, problems: list[Problem]
) -> Iterator[tuple[_Part, Sentence]]:
    """Yield each sentence, with the part that it is in. Some sentences are empty."""
    part, sentence = _Part(), list[Token]()
    first_skipped: _Row | None = None
    skipped_count = token_count = 0
    has_begun = False
    sentence_id: list[str] = []
    for row in rows:
        cells, token, next_part, ends_sentence = row.cells, None, None, not row.cells
        if not cells:
            pass
        elif _starts_document(cells):
            next_part, has_begun = _start_part(row), True
        elif columns.matches(cells):
            if any(stated := [cells[index] for index in columns.sentence_ids]) and stated != sentence_id:
                sentence_id, ends_sentence = stated, True
            token, has_begun = _read_token(row, columns), True
        elif match := _ID_COMMENT.fullmatch(" ".join(cells)):
            next_part = _Part(match[1], is_marked=True)
        elif _is_comment(cells) or (not has_begun and row.line <= MAX_TITLE_ROWS and not _has_misspelt_tag(cells)):
            first_skipped, skipped_count = first_skipped or row, skipped_count + 1
        elif len(cells) != columns.width:
            line = quote_value(" ".join(cells))
            message = f"{line} has {len(cells)} columns, and the other tokens have {columns.width}."
            raise FormatError(Fault.STRUCTURE, f"line {row.line}", message)
        else:
            token = _read_token(row, columns)  # its tag is refused where the tags are read
        if ends_sentence or next_part:
            yield part, sentence
            token_count = token_count if part.is_marked and not next_part else 0
            part, sentence = next_part or part, []
        if token:
            sentence.append(token)
            require_few(token_count := token_count + 1, token.place, "tokens")
    yield part, sentence
    if first_skipped:
        more = f", and {skipped_count - 1:,} more such lines" if skipped_count > 1 else ""
        message = f"skipped {quote_value(' '.join(first_skipped.cells))}, which is not a token with a tag{more}."
        problems.append(Problem(f"line {first_skipped.line}", message))


def _read_documents(file: File, columns: _Columns, problems: list[Problem]) -> Iterator[Document]:
    padding = 0
    with_tokens = filter(itemgetter(1), _read_sentences(_read_rows(file.read_lines()), columns, problems))
    for part, pairs in groupby(with_tokens, itemgetter(0)):
        for sentences in _split_documents(part, map(itemgetter(1), pairs), has_offsets=columns.start is not None):
            padding += sentences[-1][-1].end - sum(len(token.text) + 1 for token in chain(*sentences))
            if padding > layout.MAX_PADDING:
                message = f"the offsets leave gaps of over {layout.MAX_PADDING:,} characters in all."
                raise FormatError(Fault.VALUE, sentences[-1][-1].place, message)
            yield _build_document(part, sentences)


def _starts_document(cells: list[str]) -> bool:
    return DOCUMENT_START in cells or bool(_START_LINE.match(cells[0]))


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not _has_misspelt_tag(cells)


def _has_misspelt_tag(cells: list[str]) -> bool:
    return len(cells) > 1 and bool(re.fullmatch(r"\w-\S+", cells[-1]))


def _start_part(row: _Row) -> _Part:
    """Start a document at a -DOCSTART- line. Our writer puts the id and the start of the abstract on that line."""
    stated = dict(cell.partition("=")[::2] for cell in row.cells)
    start = parse_whole_number(stated["abstract"], f"line {row.line}", "abstract") if "abstract" in stated else None
    return _Part(stated.get("id", ""), True, start)


def _read_token(row: _Row, columns: _Columns) -> Token:
    text, place = row.cells[columns.token], f"line {row.line}"
    if not text:
        raise FormatError(Fault.MISSING, place, "the token is missing.")
    if columns.start is None:
        return Token(text, row.cells[columns.tag], place)
    start, end = row.cells[columns.start : columns.start + 2]
    if not _are_token_offsets(text, start, end):
        offsets = f"{quote_value(start)} and {quote_value(end)}"
        message = f"{offsets} cannot be the offsets of {quote_value(text)}, of length {len(text)}."
        raise FormatError(Fault.VALUE, place, message)
    return Token(text, row.cells[columns.tag], place, int(start))


def _split_documents(part: _Part, sentences: Iterable[Sentence], has_offsets: bool) -> Iterator[list[Sentence]]:
    """Split a part into documents. If it marks none, one ends where offsets restart, or else with each sentence."""
    if not has_offsets:
        groups = [list(sentences)] if part.is_marked else ([each] for each in sentences)
        yield from map(token_tags.assign_offsets, groups)
        return
    document: list[Sentence] = []
    end = 0
    for sentence in sentences:
        if sentence[0].start < end and not part.is_marked:
            yield document
            document, end = [], 0
        for token in sentence:
            if token.start < end:
                message = f"{quote_value(token.text)} starts at {token.start}, before the token above it ends."
                raise FormatError(Fault.VALUE, token.place, message)
            end = token.end
        document.append(sentence)
    yield document


def _build_document(part: _Part, sentences: list[Sentence]) -> Document:
    text, start = token_tags.join_tokens(sentences), part.abstract_start
    # The stated start is out of date if the tokens were changed since it was written.
    if start is None or start > len(text) or any(each[0].start < start <= each[-1].end for each in sentences):
        sections = title_and_abstract(text, "")
    elif start == 0:
        sections = [Section("abstract", text)]
    else:
        sections = title_and_abstract(text[: start - 1], text[start:])
    return token_tags.build_tagged_document(part.id, sections, sentences)


def _write_lines(document: Document) -> Iterator[str]:
    text, starts = layout.join_lines(document), layout.find_line_starts(document)
    mentions = [(start, end, each.type) for each, start, end, _ in layout.list_continuous_mentions(document, starts)]
    tokens = _find_tokens(document, text, {offset for start, end, _ in mentions for offset in (start, end)})
    tags = _build_tags(tokens, mentions)
    token_starts = [start for start, _ in tokens]
    first_tokens = {bisect_left(token_starts, start) for start in _find_sentence_starts(document)}
    title, abstract = layout.split_title_and_rest(document)
    stated_start = f"abstract={len(title) + 1 if title else 0}" if abstract else "-X-"
    yield format_tab_line([DOCUMENT_START, f"id={document.id}", stated_start, "O"])
    for index, ((start, end), tag) in enumerate(zip(tokens, tags, strict=True)):
        if index == 0 or (index in first_tokens and not tag.startswith("I")):
            yield "\n"
        yield format_tab_line([text[start:end], start, end, tag])
    yield "\n"


def _find_tokens(document: Document, text: str, boundaries: set[int]) -> list[Span]:
    """Return the document's own tokens, or else its words and punctuation. Tokens are cut at the edges of mentions."""
    tokens: list[Span] = []
    cuts = sorted(boundaries)
    for section, origin in zip(document.sections, layout.find_line_starts(document), strict=False):
        spans = section.tokens or [match.span() for match in _TOKEN.finditer(section.text)]
        for start, end in layout.shift_spans(spans, origin):
            tokens += pairwise([start, *cuts[bisect_right(cuts, start) : bisect_left(cuts, end)], end])
    return [(start, end) for start, end in tokens if text[start:end].strip()]


def _build_tags(tokens: list[Span], mentions: list[tuple[int, int, str]]) -> list[str]:
    """Return each token's tag. A token has only one, so of mentions that overlap only the longest is written."""
    tags, starts = ["O"] * len(tokens), [start for start, _ in tokens]
    for start, end, type in sorted(mentions, key=lambda each: each[0] - each[1]):
        first, after = bisect_left(starts, start), bisect_left(starts, end)
        if set(tags[first:after]) == {"O"}:
            suffix = f"-{type.strip()}" if type.strip() else ""
            tags[first:after] = [f"B{suffix}"] + [f"I{suffix}"] * (after - first - 1)
    return tags


def _find_sentence_starts(document: Document) -> Iterator[int]:
    for section, origin in zip(document.sections, layout.find_line_starts(document), strict=False):
        guessed = (match.end() for match in _SENTENCE_BREAK.finditer(section.text))
        starts = [start for start, _ in section.sentences] or guessed
        yield from (origin + start for start in [0, *starts])


class Conll(StreamingFormat):
    name = "conll"
    label = "CoNLL"
    caveat = "of annotations that overlap, the longest"
    position = 10
    suffix = ".conll"
    unfit_in_id = r'["\x00-\x1f]|\s$'
    frame = FileFrame()

    def recognise(self, sample: Sample) -> int:
        if self.rules_out_list(sample):
            return 75
        return 10 if sample.extension == "conll" else 0

    def rules_out_list(self, sample: Sample) -> bool:
        return bool(sample.lines) and _looks_like_conll(sample.head)

    def needs_text(self, document: Document) -> bool:
        return not document.has_text

    def read_documents(self, file: File, collection: Collection) -> Iterator[Document]:
        columns = _recognise_columns(file, collection.problems)
        return name_after_file(_read_documents(file, columns, collection.problems) if columns else (), file.name)

    def write(self, collection: Collection) -> str:
        return "".join(line for document in collection.documents for line in _write_lines(document))
