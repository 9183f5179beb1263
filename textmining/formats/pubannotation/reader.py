"""Reads PubAnnotation's JSON, which is one document or an array of them."""

from bisect import bisect_right
from collections import defaultdict
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from textmining.files import layout
from textmining.files.error_collector import FIRST_ERROR_ONLY, ErrorCollector
from textmining.files.json_records import SkippedKeys
from textmining.files.syntax import convert_to_string, parse_json_file, parse_score, quote_value
from textmining.formats.bioc import reader
from textmining.identifiers import read_identifiers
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
    split_title,
)

FRAGMENT, CHAINED, EQUIVALENT = "_FRAGMENT", "_lexicallyChainedTo", "equivalentTo"
# An event is a denotation with a trigger attribute; an argument's relation points to it, as in ThemeOf.
TRIGGER, ROLE_SUFFIX = "trigger", "Of"
SECTION, SENTENCE, BLOCK = "section", "sentence", "block"
MAX_PIECES = 100
SOURCE_FIELDS = ("sourcedb", "source_url", "target", "project", "divid", "section")


class _Span(Struct):
    begin: int
    end: int


class _Denotation(Struct):
    obj: str | int
    id: str | int = ""
    span: _Span | list[_Span] | None = None
    begin: int | None = None
    end: int | None = None


class _Triple(Struct):
    pred: str
    obj: Any = True
    subj: str | int = ""
    id: str | int = ""


class _Track(Struct):
    project: str | None = None
    denotations: list[_Denotation] | None = None
    blocks: list[_Denotation] | None = None
    attributes: list[_Triple] | None = None
    relations: list[_Triple] | None = None
    modifications: list[_Triple] | None = None


class _Document(_Track):
    text: str | None = None
    sourceid: str | int | None = None
    tracks: list[_Track] = []


_BLANKS: dict[str, Struct] = {
    "tracks": _Track(),
    **dict.fromkeys(("denotations", "blocks"), _Denotation("", span=_Span(0, 0))),
    **dict.fromkeys(("attributes", "relations", "modifications"), _Triple("")),
}


def read(text: str, name: str) -> Collection:
    tree, collection, skipped = parse_json_file(text), Collection(), SkippedKeys()
    items = tree if isinstance(tree, list) else [tree]
    with ErrorCollector() as faults:
        for number, item in enumerate(items, 1):
            default_id, place = PurePath(name).stem + (f"-{number}" if len(items) > 1 else ""), f"document {number}"
            collection.documents.append(read_document(item, default_id, place, collection.problems, faults))
            skipped.note_outside(item, _Document, place, also_used=SOURCE_FIELDS)
    collection.problems += skipped.problems()
    _number_passages(collection)
    return collection


def _number_passages(collection: Collection) -> None:
    """Number different texts that have one id, as a `divid` would. They are passages of one article."""
    passages: dict[str, dict[str, int]] = defaultdict(dict)
    texts = [(each, layout.join_lines(each)) for each in collection.documents if each.has_text]
    for document, text in texts:
        passages[document.id].setdefault(text, len(passages[document.id]) + 1)
    for document, text in texts:
        id, numbers = document.id, passages[document.id]
        if len(numbers) > 1:
            document.id = f"{id}-{numbers[text]}"
            if numbers[text] == 1:
                message = f"{id} has {len(numbers)} passages, read as the documents {id}-1 to {id}-{len(numbers)}."
                collection.problems.append(Problem(document.place, message))


def read_document(
    item: Any, default_id: str, place: str, problems: list[Problem], faults: ErrorCollector = FIRST_ERROR_ONLY
) -> Document:
    source, fields = faults.shaped(item, _Document(), _BLANKS, place), item if isinstance(item, dict) else {}
    id = str("" if source.sourceid is None else source.sourceid).strip() or default_id
    attributes = {name: convert_to_string(fields[name]) for name in SOURCE_FIELDS if fields.get(name) is not None}
    document = Document(f"{id}-{attributes.pop('divid')}" if "divid" in attributes else id, [], place=place)
    document.attributes = attributes
    blocks: list[Mention] = []
    for number, track in enumerate([source, *source.tracks]):
        # Each track has ids of its own.
        prefix = f"{number}." if number and (len(source.tracks) > 1 or source.denotations) else ""
        reader = _TrackReader(document, f"{place}, track {number}" if number else place, prefix, problems, faults)
        blocks += reader.read(track, {"project": track.project} if number and track.project else {})
    _lay_out(document, source.text or "", blocks)
    return document


class _TrackReader:
    def __init__(
        self, document: Document, place: str, prefix: str, problems: list[Problem], faults: ErrorCollector
    ) -> None:
        self._document, self._place, self._prefix, self._problems = document, place, prefix, problems
        self._faults = faults
        self._attributes: dict[str, dict[str, list[str]]] = {}

    def read(self, track: _Track, shared: dict[str, str]) -> list[Mention]:
        """Add the track's annotations to the document, and return its sections and sentences."""
        for attribute in track.attributes or ():
            values = self._attributes.setdefault(self._id(attribute.subj), {}).setdefault(attribute.pred, [])
            values.append(convert_to_string(attribute.obj))
        mentions = list(self._faults.each(self._read_mention, track.denotations or (), f"{self._place}, denotation"))
        blocks = list(self._faults.each(self._read_mention, track.blocks or (), f"{self._place}, block"))
        structure: list[Mention] = []
        for block in blocks:
            if SECTION in block.attributes or block.type.lower() == SENTENCE:
                structure.append(block)
            else:
                block.attributes[BLOCK] = "true"
                mentions.append(block)
        ids = {mention.id for mention in mentions}
        events = {
            each.id: Event(each.id, each.type, self._id(each.attributes.pop(TRIGGER)), [], each.attributes, each.place)
            for each in mentions
            if each.id and TRIGGER in each.attributes and self._id(each.attributes[TRIGGER]) in ids
        }
        mentions = self._join_fragments([each for each in mentions if each.id not in events], track.relations or [])
        for mention in mentions:
            mention.attributes |= shared
        self._document.mentions += mentions
        self._document.events += events.values()
        self._add_relations(track.relations or [], events)
        for number, each in enumerate(track.modifications or (), 1):
            place = f"{self._place}, modification {number}"
            self._document.modifications.append(Modification(self._id(each.id), each.pred, self._id(each.obj), place))
        for id in self._attributes.keys() - {each.id for each in blocks} - ids:
            self._problems.append(
                Problem(self._place, f"skipped the attributes of {quote_value(id)}, which is not defined.")
            )
        return structure

    def _id(self, id: object) -> str:
        return f"{self._prefix}{id}" if id != "" else ""

    def _read_mention(self, source: _Denotation, place: str) -> Mention:
        id = self._id(source.id)
        if source.span:
            spans = [
                (each.begin, each.end) for each in (source.span if isinstance(source.span, list) else [source.span])
            ]
        elif source.begin is not None and source.end is not None:
            spans = [(source.begin, source.end)]
        else:
            raise FormatError(Fault.MISSING, place, "the span is missing.")
        attributes = self._take_attributes(id)
        key = reader.find_identifier_key(list(attributes)) or "identifier"
        mention = Mention(0, spans, "", str(source.obj), read_identifiers(attributes.pop(key, "")), id=id, place=place)
        mention.score = parse_score(attributes.pop("score", None), place)
        if attributes.get("given") == "true":
            mention.given = bool(attributes.pop("given"))
        mention.attributes, mention.identifier_key = attributes, "" if key == "identifier" else key
        return mention

    def _take_attributes(self, id: str) -> dict[str, str]:
        return {name: "|".join(values) for name, values in self._attributes.pop(id, {}).items()}

    def _join_fragments(self, mentions: list[Mention], relations: list[_Triple]) -> list[Mention]:
        fragments = {each.id: each for each in mentions if each.type == FRAGMENT}
        before = {self._id(each.subj): self._id(each.obj) for each in relations if each.pred == CHAINED}
        used = set()
        for mention in (each for each in mentions if each.type != FRAGMENT):
            id, chain = mention.id, set[str]()
            while (id := before.get(id, "")) in fragments:
                if id in chain or len(mention.spans) + len(fragments[id].spans) > MAX_PIECES + 1:
                    message = f"its chain of fragments is a circle, or longer than {MAX_PIECES}."
                    self._faults.note(FormatError(Fault.STRUCTURE, mention.place, message))
                    break
                chain.add(id)
                mention.spans = fragments[id].spans + mention.spans
            used |= chain
        return [each for each in mentions if each.type != FRAGMENT or each.id not in used]

    def _add_relations(self, relations: list[_Triple], events: dict[str, Event]) -> None:
        groups: dict[str, Equivalence] = {}
        for number, each in enumerate(relations, 1):
            place, subject, target = f"{self._place}, relation {number}", self._id(each.subj), self._id(each.obj)
            if each.pred == EQUIVALENT:
                if target not in groups:
                    self._document.equivalences.append(groups.setdefault(target, Equivalence([target], place)))
                groups[target].members.append(subject)
            elif target in events and each.pred.endswith(ROLE_SUFFIX):
                events[target].arguments.append((each.pred.removesuffix(ROLE_SUFFIX), subject))
            elif each.pred != CHAINED:
                id, arguments = self._id(each.id), [("Arg1", subject), ("Arg2", target)]
                self._document.relations.append(Relation(each.pred, arguments, id, self._take_attributes(id), place))


def _lay_out(document: Document, text: str, blocks: list[Mention]) -> None:
    """Split the text into sections and sentences by its blocks, and put each mention in its section."""
    if not text:
        document.sections = [Section(WHOLE, "")]
        return
    marked = {each.spans[0][0]: each for each in blocks if SECTION in each.attributes}
    # A section runs up to the one character that parts it from the next.
    begins = sorted({0, *(begin for begin in marked if 0 < begin < len(text) and text[begin - 1].isspace())})
    if not marked:
        document.sections = split_title(text)
    for begin, following in pairwise([*begins, len(text) + 1]) if marked else ():
        attributes = dict(marked[begin].attributes) if begin in marked else {SECTION: "title"}
        kind = attributes.pop(SECTION)
        document.sections.append(Section(kind, text[begin : following - 1], begin, attributes=attributes))
    starts = [section.offset for section in document.sections]
    for mention in document.mentions:
        layout.place_mention(mention, mention.spans, starts)
    for block in (each for each in blocks if SECTION not in each.attributes):
        begin, end = layout.get_extent(block)
        section = document.sections[max(bisect_right(starts, begin) - 1, 0)]
        section.sentences.append((begin - section.offset, end - section.offset))
        section.sentence_attributes.append(block.attributes)
    for section in document.sections:
        section.sentence_attributes = section.sentence_attributes if any(section.sentence_attributes) else []
