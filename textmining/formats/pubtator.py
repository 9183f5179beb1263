"""The PubTator format: `id|t|title`, `id|a|abstract`, then tab-separated mentions and relations."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from textmining.files import annotation_ids, layout, tables
from textmining.files.disk_lists import DocumentBuilder
from textmining.files.file import File
from textmining.files.format import BatchWriter, FileFrame, Output, Sample, StreamingFormat
from textmining.files.limits import add_skipped
from textmining.files.syntax import NUMBER, parse_score, parse_whole_number, quote_value, split_lines
from textmining.identifiers import join_identifiers, read_identifiers, split_identifiers
from textmining.model import (
    ABSTRACT,
    NOVEL,
    WHOLE,
    Collection,
    Document,
    Fault,
    FormatError,
    Mention,
    Problem,
    Relation,
    Section,
    Span,
    title_and_abstract,
)

TEXT_LINE = re.compile(r'^ *"?([^\s|"]+) *\|([taTA])\|(.*)$', re.MULTILINE)
# The usual mention, with nothing to unquote, unescape or trim. Reading these at once makes the reader twice as fast.
_PLAIN_MENTION = re.compile(r"""([^\s|"]+)\t([0-9]{1,9})\t([0-9]{1,9})\t([^\t"]*[^\s"])\t([^\s"]+)(?:\t([^\s"']*))?""")
_OFFSET = re.compile(" *[0-9]{1,9} *")
_MENTION_ORDER = "PubTator's columns are in another order: id, start, end, text, type, identifier."


def read_documents(file: File, collection: Collection) -> Iterator[Document]:
    builder = DocumentBuilder(collection.documents)
    has_texts = any("|" in block and any(map(TEXT_LINE.match, split_lines(block))) for block in file.read_line_blocks())
    has_spaces_after_title = False
    for number, line in enumerate(file.read_lines(), 1):
        if not line:
            continue
        place = f"line {number}"
        if (plain := _PLAIN_MENTION.fullmatch(line)) and (document := builder.find(plain[1])):
            _, start, end, text, type_, field = plain.groups("")
            mention = Mention(0, [(int(start), int(end))], text, type_, read_identifiers(field), place=place)
            document.mentions.append(mention)
            continue
        cells = tables.split_tab_line(line)
        while cells and not cells[-1].strip():
            cells.pop()
        if not cells:
            continue
        # A spreadsheet pads every line with tabs, and quotes a whole text line.
        if match := TEXT_LINE.fullmatch("\t".join(cells) if line.startswith('"') else line.rstrip("\t")):
            _add_text(builder, match[1], match[2].lower(), match[3], place)
            has_spaces_after_title |= match[2] in "tT" and match[3][-1:].isspace()
        elif document := _find_annotated_document(builder, cells, has_texts, line, place):
            _add_annotation(document, cells, place)
        else:
            add_skipped(
                collection.problems, Problem(place, f"skipped {quote_value(line)}, which is not a PubTator line.")
            )
    _require_text_before_type(builder.list_documents())
    if not has_texts:
        yield from builder.finish()
        return
    is_padded = has_spaces_after_title and any(map(_has_padded_title, builder.list_documents()))
    doubtful: list[Problem] = []
    for document in builder.finish():
        doubtful = doubtful or list(islice(_find_doubtful_relations(document), 1))
        _place_mentions(document, is_padded)
        yield document
    collection.problems += doubtful


def _find_annotated_document(
    builder: DocumentBuilder, cells: list[str], has_texts: bool, line: str, place: str
) -> Document | None:
    """Return the document that a line annotates, or None for a comment or a line above the first document."""
    id, is_annotation = cells[0].strip(), len(cells) >= 4
    if (document := builder.find(id)) is None:
        is_mention = is_annotation and cells[1].strip().isdigit() and cells[2].strip().isdigit()
        is_relation = is_annotation and not has_texts and any(map(str.isdigit, "".join(cells[2:4])))
        if id.startswith("#") or not (builder.positions or is_mention or is_relation):
            return None
    if not is_annotation:
        expected = "id|t|title, id|a|abstract or at least four tab-separated columns"
        raise FormatError(Fault.STRUCTURE, place, f"expected {expected}, not {quote_value(line)}.")
    if document is None and (has_texts or not id):
        message = f"document {quote_value(id)} has no title line (id|t|title) before its annotations."
        raise FormatError(Fault.STRUCTURE, place, message)
    return document or builder.add(Document(id, [Section(WHOLE, "")], place=place))


def _add_text(builder: DocumentBuilder, id: str, kind: str, text: str, place: str) -> None:
    if kind == "t":
        builder.add(Document(id, title_and_abstract(text, ""), place=place))
    elif (document := builder.find(id)) is None:
        raise FormatError(Fault.STRUCTURE, place, f"the abstract of {id} comes before its title line.")
    elif document.sections[1].text:
        raise FormatError(Fault.STRUCTURE, place, f"document {id} has a second abstract line.")
    else:
        document.sections[1].text = text


def _add_annotation(document: Document, cells: list[str], place: str) -> None:
    kind = cells[1].strip()
    has_novelty = len(cells) > 4 and cells[4].strip().lower() in ("novel", "no")
    if not kind.isdigit() and not has_novelty and _is_reordered_mention(document, cells):
        raise FormatError(Fault.STRUCTURE, place, f"this seems to be a mention, but {_MENTION_ORDER}")
    if kind[:1].isalpha() and (has_novelty or not (cells[2].strip().isdigit() and len(cells) > 5)):
        rest = [cell.strip() for cell in cells[4:]]
        attributes = {NOVEL: rest.pop(0)} if has_novelty else {}
        if rest:
            attributes["qualifier"] = "\t".join(rest)
        arguments = [("", tables.unescape_formulas(cell.strip())) for cell in cells[2:4]]
        document.relations.append(Relation(kind, arguments, attributes=attributes, place=place))
        return
    start, end = parse_whole_number(cells[1], place, "the start"), parse_whole_number(cells[2], place, "the end")
    type_, field = [*cells[4:6], "", ""][:2]
    # After the identifier come a composite mention's parts, a system's confidence, or both.
    rest = cells[6:]
    score = parse_score(rest.pop(), place) if rest and NUMBER.fullmatch(rest[-1]) else None
    parts = "\t".join(rest).strip()
    text = tables.read_mention_text(cells, 3, end - start)
    if len(text) > end - start:
        text = text.rstrip(" ")
    identifiers, attributes = read_identifiers(tables.unescape_formulas(field)), {"parts": parts} if parts else {}
    mention = Mention(0, [(start, end)], text, type_.strip(), identifiers, score, attributes=attributes, place=place)
    document.mentions.append(mention)


def _parse_span(first: str, second: str) -> Span | None:
    if _OFFSET.fullmatch(first) and _OFFSET.fullmatch(second) and int(first) < int(second):
        return int(first), int(second)
    return None


def _is_reordered_mention(document: Document, cells: list[str]) -> bool:
    """Return whether two neighbouring cells are the offsets of another cell."""
    for start, end in filter(None, map(_parse_span, cells[1:], cells[2:])):
        text = " ".join(section.text for section in document.sections)
        if document.has_text and text[start:end] in cells[1:]:
            return True
        # Two genes' numbers may differ by the length of their relation's type, but that line has no further word.
        words = [cell for cell in cells[1:] if not NUMBER.fullmatch(cell)]
        if not document.has_text and len(words) > 1 and end - start in map(len, words):
            return True
    return False


def _require_text_before_type(documents: list[Document]) -> None:
    def list_mentions() -> Iterator[Mention]:
        return (mention for document in documents for mention in document.mentions)

    first_two = list(islice(list_mentions(), 2))
    lengths = ((each, each.spans[0][1] - each.spans[0][0]) for each in list_mentions())
    if len(first_two) > 1 and all(each.text and len(each.text) != length == len(each.type) for each, length in lengths):
        raise FormatError(Fault.STRUCTURE, first_two[0].place, f"the type seems to come first, but {_MENTION_ORDER}")


def _find_doubtful_relations(document: Document) -> Iterator[Problem]:
    """Warn of lines that were read as relations, although their arguments look more like words or offsets."""
    known: set[str] = set()
    for relation in (each for each in document.relations if NOVEL not in each.attributes):
        first, second = (target for _, target in relation.arguments)
        span = _parse_span(first, second)
        are_offsets = span is not None and span[1] <= sum(len(each.text) + 1 for each in document.sections)
        if not (are_offsets or first.isalpha() or second.isalpha()):
            continue
        known = known or {each for mention in document.mentions for each in split_identifiers(mention.identifiers)}
        if not {first, second} & known:
            found = (
                f"read as a relation between {quote_value(first)} and {quote_value(second)}, which no mention names."
            )
            yield Problem(relation.place, f"{found} If such lines are mentions, {_MENTION_ORDER}")


def _has_padded_title(document: Document) -> bool:
    length = _find_title_length(document)
    return length is not None and length < len(document.sections[0].text)


def _place_mentions(document: Document, is_padded: bool) -> None:
    """Put the mentions in their sections. `is_padded` says that the file's offsets omit the spaces after titles."""
    title, abstract = (section.text for section in document.sections)
    if is_padded:
        length = _find_title_length(document)
        title = title.rstrip() if length is None else title[:length]
        document.sections = title_and_abstract(title, abstract.rstrip(" "))
    origin = len(title) + 1
    for mention in document.mentions:
        start, end = mention.spans[0]
        if start >= origin:
            mention.section, mention.spans[0] = ABSTRACT, (start - origin, end - origin)


def _find_title_length(document: Document) -> int | None:
    """Return the title's length, with as many of its trailing spaces as make most mentions fit the abstract."""
    title, abstract = (section.text for section in document.sections)
    if (shortest := len(title.rstrip())) == len(title):
        return shortest

    def count_fitting(length: int) -> int:
        starts = ((each.spans[0][0] - length - 1, each.text) for each in document.mentions if each.text)
        return sum(start >= 0 and abstract.startswith(text, start) for start, text in starts)

    best = max([len(title), *range(shortest, min(len(title), shortest + 4))], key=count_fitting)
    return best if count_fitting(best) else None


def _write_lines(document: Document, has_texts: bool) -> Iterator[str]:
    if has_texts:
        title, abstract = layout.build_two_lines(document)
        yield f"{document.id}|t|{title}\n{document.id}|a|{abstract}\n"
    starts = layout.find_line_starts(document, count_empty_title=True)
    parts = [mention for mention in document.mentions if mention.is_part and mention.spans]
    for mention, start, end, text in layout.list_continuous_mentions(document, starts):
        identifiers = tables.escape_formulas(join_identifiers(mention.identifiers))
        rest = [mention.attributes.get("parts") or _join_parts(mention, parts), mention.score]
        if (text + mention.type).strip():
            cells = [document.id, start, end, text, mention.type, identifiers]
            yield tables.format_tab_line([*cells, *(cell for cell in rest if cell not in ("", None))])
    conceptual = annotation_ids.flag_concept_relations(document)
    for relation, is_conceptual in zip(document.relations, conceptual, strict=True):
        targets = [target for _, target in relation.arguments if target.strip()]
        if is_conceptual and len(targets) == 2 and relation.type[:1].isalpha():
            details = [relation.attributes[name] for name in (NOVEL, "qualifier") if name in relation.attributes]
            yield tables.format_tab_line([document.id, relation.type, *map(tables.escape_formulas, targets), *details])
    yield "\n"


def _join_parts(mention: Mention, parts: list[Mention]) -> str:
    """Return the texts of a composite mention's members, joined by bars."""
    if mention.attributes.get("CompositeRole") != "CompositeMention":
        return ""
    start, end = layout.get_extent(mention)
    within = (each for each in parts if each.section == mention.section and start <= layout.get_extent(each)[0] < end)
    return "|".join(each.text for each in within)


def _has_text_lines(sample: Sample) -> bool:
    """`id|T|` and `id|A|` may also start the rows of a table of mentions, in which offsets follow."""
    for line in sample.lines:
        if TEXT_LINE.match(line) and "|T|" not in line and "|A|" not in line:
            return True
        if re.match(r"[^\s|]+\|T\|(?!\d+\|)", line):
            return True
    return False


def _is_pubtator_row(cells: list[str]) -> bool:
    return len(cells) > 3 and (
        tables.is_relation_row(cells) or (tables.is_offset(cells[1]) and tables.is_offset(cells[2]))
    )


class PubTator(StreamingFormat):
    name = "pubtator"
    label = "PubTator"
    position = 3
    holds = frozenset({"texts", "mentions", "identifiers", "relations"})
    unfit_in_id = r'^#|[\s|"\x00]'
    frame = FileFrame()
    read_documents = staticmethod(read_documents)
    needs_text = staticmethod(layout.lacks_title_length)

    def recognise(self, sample: Sample) -> int:
        if _has_text_lines(sample):
            return 80
        rows = sample.annotation_rows
        return 35 if sample.separator == "\t" and 2 * sum(map(_is_pubtator_row, rows)) > len(rows) else 0

    def check_recognised(self, sample: Sample) -> None:
        if not _has_text_lines(sample):
            tables.require_no_sections(sample.annotation_rows, 1)

    def create_writer(self, documents: Iterable[Document]) -> BatchWriter:
        has_texts = any(document.has_text for document in documents)

        def write(batch: Collection) -> str:
            # A file has text lines throughout, or nowhere.
            kept = [each for each in batch.documents if each.has_text or not has_texts or not each.mentions]
            return "".join(line for document in kept for line in _write_lines(document, has_texts))

        return write

    def write(self, collection: Collection) -> Output:
        return self.create_writer(collection.documents)(collection)
