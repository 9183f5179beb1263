"""Reads standoff files: a .txt, with BioNLP's .a1, .a2 and .rel or brat's .ann beside it."""

import re
from collections.abc import Iterable
from pathlib import PurePath

from textmining.files import annotation_ids
from textmining.files.offset_conventions import place_mentions
from textmining.files.sources import File
from textmining.files.syntax import parse_score, parse_whole_number, quote_value, split_lines
from textmining.model import (
    WHOLE,
    Collection,
    Document,
    Equivalence,
    Event,
    Fault,
    FormatError,
    Mention,
    Modification,
    Problem,
    Relation,
    Section,
    join_places,
    split_title,
)

ANNOTATION_FILE = re.compile(r"(.+)\.(a1|ann|rel|a2(?:\.t(\d+))?)", re.IGNORECASE)
LINE = re.compile(r" *(T\d+\s+\S+ +\d+ +\d+(;\d+ \d+)*(\t|$)|E\d+\t\S+:T\d+|M\d+\t\S+ E\d+|\*\tEquiv )", re.MULTILINE)
# brat's identifiers need a database's name; this one stands for none.
NO_DATABASE = "ID:"
MEMBER = "Member"  # the role of every argument on a * line
NOTE = "AnnotatorNotes"
# Attributes for what some lines hold beyond the document model.
NAME_OF = "name of "  # and an identifier: what an N line calls the concept
RESOURCE = "resource"  # the ontology of BioNLP's N lines, which have Annotation: and Referent:
MINIMAL_SPAN = "minimal_span"  # the coreference task's offsets and text of an expression's head
PROTEINS = "proteins"  # the coreference task's list of the proteins in an antecedent
_MINIMAL_SPAN = re.compile(r"\t([0-9]+ [0-9]+(\t.*)?)$")
_PROTEINS = re.compile(r"\[([^][]*)\]\s*$")
_SPANS = re.compile(r"(\S+) +((?:[^\s;]+ +[^\s;]+ *; *)*[^\s;]+ +[^\s;]+)(?: *\t| |$)(.*)")
_SHAPES = {
    "T": "T1, a tab, then Type start end",
    "E": "E1, a tab, then Type:T1 Role:T2",
    "R": "R1, a tab, then Type Role:T1 Role:T2",
    "M": "M1, a tab, then Type E1",
    "A": "A1, a tab, then Name T1",
    "N": "N1, a tab, then Reference T1 Database:id",
    "#": "#1, a tab, then Name T1",
    "*": "*, a tab, then Equiv T1 T2",
}


def read(text: str, name: str) -> Collection:
    """Read one file of annotations, without its text."""
    return read_files([File(name, "", text.encode())])


def get_stem(name: str) -> str:
    return match[1] if (match := ANNOTATION_FILE.fullmatch(name)) else PurePath(name).stem


def is_text(name: str) -> bool:
    return name.lower().endswith(".txt")


def read_files(files: Iterable[File]) -> Collection:
    groups: dict[str, list[File]] = {}
    for file in files:
        groups.setdefault(get_stem(file.name), []).append(file)
    collection = Collection()
    for id, group in groups.items():
        collection.documents.append(_read_document(id, group, collection.problems))
    return collection


def _read_document(id: str, files: list[File], problems: list[Problem]) -> Document:
    by_kind: dict[str, File] = {}
    document = Document(id, [Section(WHOLE, "")])
    for file in files:
        match = ANNOTATION_FILE.fullmatch(file.name)
        if match:
            kind = match[2].lower().partition(".")[0]
        elif is_text(file.name) and file.place:
            kind = "txt"
        else:
            kind = "ann"
        if (other := by_kind.setdefault(kind, file)) is not file:
            raise FormatError(Fault.VALUE, file.place, f"document {id} is also in {other.place}. Keep one of them.")
        if match and match[3]:
            document.attributes["subtasks"] = match[3]
    document.place = next(by_kind[kind].place for kind in ("a2", "rel", "ann", "a1", "txt") if kind in by_kind)
    remarks: list[tuple[str, list[str], str, str]] = []
    for kind in (kind for kind in ("a1", "a2", "rel", "ann") if kind in by_kind):
        file = by_kind[kind]
        for number, line in enumerate(split_lines(file.text()), 1):
            place = join_places(file.place, f"line {number}")
            if line.lstrip().startswith("#") and not re.match(r"#\d*\t", line):
                problems.append(Problem(place, f"skipped {quote_value(line)}, which is a comment."))
            elif line.strip():
                remarks += _add_line(document, line.lstrip(), place, given=kind == "a1")
    problems += _attach(document, remarks)
    if "txt" in by_kind:
        _set_text(document, by_kind["txt"])
    # Predictions refer to an .a1 that they do not come with.
    problems += _check_ids(document, complete="a1" in by_kind or by_kind.keys().isdisjoint(("a2", "rel")))
    return document


def _add_line(document: Document, line: str, place: str, given: bool) -> list[tuple[str, list[str], str, str]]:
    """Add a line's annotation. A line that describes another line is returned instead, since that may come later."""
    id, body = [*line.split(None, 1), ""][:2]
    kind, (head, _, tail) = id[0].upper(), body.partition("\t")
    attributes = {}
    if kind == "R" and (proteins := _PROTEINS.search(body)):
        body, attributes = body[: proteins.start()], {PROTEINS: proteins[1]}
    words = (head if kind in "N#" else body).split()
    pairs = [(role, target) for role, _, target in (word.rpartition(":") for word in words)]
    if kind == "T" and (match := _SPANS.fullmatch(body)):
        offsets = [parse_whole_number(each, place, "an offset") for each in match[2].replace(";", " ").split()]
        spans = list(zip(offsets[::2], offsets[1::2], strict=True))
        text = match[3].rstrip("\t")
        if minimal := _MINIMAL_SPAN.search(text):
            text, attributes = text[: minimal.start()], {MINIMAL_SPAN: minimal[1]}
        text = text.rstrip() if len(text) > spans[-1][1] - spans[0][0] else text
        document.mentions.append(
            Mention(0, spans, text, match[1], id=id, attributes=attributes, place=place, given=given)
        )
    elif kind == "E" and pairs and all(role and target for role, target in pairs):
        document.events.append(Event(id, *pairs[0], pairs[1:], place=place))
    elif kind == "R" and len(pairs) > 1 and all(role and target for role, target in pairs[1:]):
        document.relations.append(Relation(words[0], pairs[1:], id, attributes, place))
    elif kind == "*" and len(words) > 2 and words[0].lower() == "equiv":
        document.equivalences.append(Equivalence(words[1:], place))
    elif kind == "*" and len(words) > 2:
        document.relations.append(Relation(words[0], [(MEMBER, word) for word in words[1:]], place=place))
    elif len(words) == 2 and (kind == "M" or (kind == "A" and words[1].startswith("E"))):
        document.modifications.append(Modification(id, words[0], words[1], place))
    elif kind in "MAN#" and len(words) >= (3 if kind == "N" else 2):
        return [(kind, words, tail, place)]
    else:
        expected = _SHAPES.get(kind, "an id that starts with T, E, M, R, A, N, # or *")
        raise FormatError(Fault.STRUCTURE, place, f"expected {expected}, not {quote_value(line)}.")
    return []


def _attach(document: Document, remarks: list[tuple[str, list[str], str, str]]) -> list[Problem]:
    """Add identifiers, attributes and notes to the annotations that they describe."""
    items: list[Mention | Relation | Event] = [*document.relations, *document.events, *document.mentions]
    by_id, problems = {item.id: item for item in items}, []
    for kind, (name, target, *words), tail, place in remarks:
        if kind == "N" and words[0].startswith("Annotation:"):  # BioNLP's roles may come in either order
            target, words = words[0], [target, *words[1:]]
        target = target.removeprefix("Annotation:")
        if (item := by_id.get(target)) is None:
            problems.append(Problem(place, f"skipped this line: {target} is not defined."))
        elif kind == "N" and isinstance(item, Mention):
            _add_identifier(item, name, " ".join(words), tail.strip())
        elif name == "score" and words and isinstance(item, Mention):
            item.score = parse_score(words[0], place)
        else:
            value = tail.strip() if kind == "#" else " ".join(words) or "true"
            name = "note" if name == NOTE else name
            item.attributes[name] = f"{item.attributes[name]}|{value}" if name in item.attributes else value
    return problems


def _add_identifier(mention: Mention, resource: str, reference: str, name: str) -> None:
    identifier = reference.removeprefix("Referent:").removeprefix(NO_DATABASE)
    mention.identifiers.append(identifier)
    if resource != "Reference":
        mention.attributes[RESOURCE] = resource
    if name and name != mention.text:
        mention.attributes[NAME_OF + identifier] = name


def _set_text(document: Document, file: File) -> None:
    if not (text := file.text()).strip():
        return
    document.sections = split_title(text)
    document.sections[0].after_byte_order_mark = file.has_byte_order_mark
    place_mentions(document.mentions, document.sections)


def _check_ids(document: Document, complete: bool) -> list[Problem]:
    items: list[Mention | Relation | Event | Modification]
    items = [*document.mentions, *document.events, *document.relations, *document.modifications]
    problems, seen = [], set()
    for item in items:
        if item.id and item.id in seen:
            problems.append(Problem(item.place, f"{item.id} is defined twice."))
        seen.add(item.id)
    for target, place in annotation_ids.list_references(document) if complete else ():
        if target not in seen:
            problems.append(Problem(place, f"{target} is not defined."))
    return problems
