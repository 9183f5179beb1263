"""Writes PubAnnotation's JSON: an object for one document, or an array for several."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from textmining.files import annotation_ids, layout
from textmining.files.syntax import format_json
from textmining.formats.pubannotation.reader import (
    BLOCK,
    CHAINED,
    EQUIVALENT,
    FRAGMENT,
    ROLE_SUFFIX,
    SECTION,
    SENTENCE,
    SOURCE_FIELDS,
    TRIGGER,
)
from textmining.model import Collection, Document, Mention, Span, split_title

UNTYPED = "Entity"
Object = dict[str, Any]


def write(collection: Collection) -> str:
    objects = [build_object(document) for document in collection.documents]
    return format_json(objects[0] if len(objects) == 1 else objects)


def build_object(source: Document) -> Object:
    document = annotation_ids.assign_ids(source)
    text = layout.join_lines(document) if document.has_text else ""
    lists = _AnnotationLists(document, len(text))
    lists.add_structure()
    lists.add_mentions()
    lists.add_events()
    lists.add_relations(annotation_ids.flag_concept_relations(source))
    fields = {name: document.attributes[name] for name in SOURCE_FIELDS if name in document.attributes}
    fields.pop("divid", None)  # it would be read as part of the id
    filled = {name: items for name, items in lists.items.items() if items or name == "denotations"}
    return {**fields, "sourceid": document.id, **({"text": text} if text else {}), **filled}


class _AnnotationLists:
    """Builds the lists of denotations, blocks, attributes, relations and modifications of one document."""

    def __init__(self, document: Document, length: int) -> None:
        self.items: dict[str, list[Object]] = {
            name: [] for name in ("denotations", "blocks", "attributes", "relations", "modifications")
        }
        self._document, self._length, self._starts = document, length, layout.find_line_starts(document)
        self._taken = annotation_ids.collect_ids(document)
        self._free: dict[str, Iterator[str]] = {}
        self._spans: dict[str, Span] = {}  # of what is written, and so can be referred to

    def add_structure(self) -> None:
        sections = self._document.sections
        is_plain = [(each.kind, each.attributes) for each in sections] == [("title", {}), ("abstract", {})]
        # A reader takes the first line for the title.
        is_plain = is_plain and split_title(layout.join_lines(self._document))[0].text == sections[0].text
        for section, start in zip(sections, self._starts, strict=False) if self._length else ():
            if section.text and not is_plain:
                span = start, start + len(section.text)
                self._add_block(span, section.kind or SECTION, {**section.attributes, SECTION: section.kind})
            for index, span in enumerate(layout.shift_spans(section.sentences, start)):
                if self._is_valid(span):
                    has_attributes = index < len(section.sentence_attributes)
                    self._add_block(span, SENTENCE, section.sentence_attributes[index] if has_attributes else {})

    def add_mentions(self) -> None:
        for mention in self._document.mentions:
            spans = layout.shift_spans(mention.spans, self._starts[mention.section])
            if spans and all(map(self._is_valid, spans)):
                self._add_mention(mention, spans)

    def add_events(self) -> None:
        events = [event for event in self._document.events if event.trigger in self._spans]
        self._spans |= {event.id: self._spans[event.trigger] for event in events}
        for event in events:
            self._add_span("denotations", event.id, self._spans[event.id], event.type or UNTYPED)
            self._add_attributes(event.id, {**event.attributes, TRIGGER: event.trigger})
            for role, target in event.arguments:
                self._add_relation(self._new_id("R"), target, role + ROLE_SUFFIX, event.id)
        for each in self._document.modifications:
            if each.target in self._spans:
                self.items["modifications"].append({"id": each.id, "pred": each.type, "obj": each.target})
        for equivalence in self._document.equivalences:
            for member in equivalence.members[1:]:
                self._add_relation(self._new_id("R"), member, EQUIVALENT, equivalence.members[0])

    def add_relations(self, conceptual: list[bool]) -> None:
        for relation, is_conceptual in zip(self._document.relations, conceptual, strict=True):
            targets = [target for _, target in relation.arguments]
            if not is_conceptual and len(targets) == 2 and set(targets) <= self._spans.keys():
                self._add_relation(relation.id, targets[0], relation.type or "relatedTo", targets[1])
                self._add_attributes(relation.id, relation.attributes)

    def _is_valid(self, span: Span) -> bool:
        return 0 <= span[0] < span[1] <= (self._length or span[1])

    def _new_id(self, prefix: str) -> str:
        free = (id for number in count(1) if (id := f"{prefix}{number}") not in self._taken)
        return next(self._free.setdefault(prefix, free))

    def _add_mention(self, mention: Mention, spans: list[Span]) -> None:
        attributes = dict(mention.attributes)
        kind = "blocks" if len(spans) == 1 and attributes.get(BLOCK) == "true" else "denotations"
        if kind == "blocks":
            del attributes[BLOCK]
        ids = [*(self._new_id("T") for _ in spans[1:]), mention.id]
        for index, (id, span) in enumerate(zip(ids, spans, strict=True)):
            self._add_span(kind, id, span, (mention.type or UNTYPED) if id == mention.id else FRAGMENT)
            if index:
                self._add_relation(self._new_id("R"), id, CHAINED, ids[index - 1])
        for identifier in mention.identifiers:
            self._add_attributes(mention.id, {mention.identifier_key or "identifier": identifier})
        known = {} if mention.score is None else {"score": str(mention.score)}
        self._add_attributes(mention.id, attributes | known | ({"given": "true"} if mention.given else {}))

    def _add_block(self, span: Span, label: str, attributes: dict[str, str]) -> None:
        self._add_span("blocks", id := self._new_id("B"), span, label)
        self._add_attributes(id, attributes)

    def _add_span(self, kind: str, id: str, span: Span, label: str) -> None:
        self._spans[id] = span
        self.items[kind].append({"id": id, "span": {"begin": span[0], "end": span[1]}, "obj": label})

    def _add_attributes(self, subject: str, attributes: dict[str, str]) -> None:
        for name, value in attributes.items():
            obj = True if value == "true" else value
            self.items["attributes"].append({"id": self._new_id("A"), "subj": subject, "pred": name, "obj": obj})

    def _add_relation(self, id: str, subject: str, predicate: str, target: str) -> None:
        if subject in self._spans and target in self._spans:
            self.items["relations"].append({"id": id, "subj": subject, "pred": predicate, "obj": target})
