"""Writes standoff files: BioNLP's .a1 and .a2 if some mentions are given, and otherwise brat's .ann."""

import re
from collections.abc import Iterator
from itertools import count

from textmining.files import annotation_ids, layout
from textmining.files.syntax import replace_line_breaks
from textmining.formats.standoff.reader import MEMBER, MINIMAL_SPAN, NAME_OF, NO_DATABASE, NOTE, PROTEINS, RESOURCE
from textmining.model import Collection, Document, Event, Mention, Relation

UNTYPED = "Entity"
_ID = r"{}[0-9][0-9-]*"
_ANY_ID = re.compile(_ID.format("[TERMA]"))


def write(collection: Collection) -> dict[str, str]:
    is_bionlp = any(map(_is_bionlp, collection.documents))
    items: list[Mention | Relation] = []
    for each in collection.documents:
        items += [*each.mentions, *each.relations]
    with_values = {name for item in items for name, value in item.attributes.items() if value != "true"}
    files = {}
    for source in collection.documents:
        document = annotation_ids.assign_ids(source, _ID)
        found = list(
            _LineWriter(document, is_bionlp, with_values).write_document(annotation_ids.flag_concept_relations(source))
        )
        if document.has_text:
            files[f"{document.id}.txt"] = layout.join_lines(document).replace("\0", " ")
        if is_bionlp and (document.has_text or any(given for given, _ in found)):
            files[f"{document.id}.a1"] = "".join(f"{line}\n" for given, line in found if given)
        subtasks = document.attributes.get("subtasks", "")
        suffix = "a2" if is_bionlp else "ann"
        if is_bionlp and re.fullmatch("[0-9]+", subtasks):
            suffix += f".t{subtasks}"
        files[f"{document.id}.{suffix}"] = "".join(f"{line}\n" for given, line in found if not given)
    return files


def _is_bionlp(document: Document) -> bool:
    """Return whether it has the mentions of an .a1 file, or events that refer to them."""
    if "subtasks" in document.attributes or any(mention.given for mention in document.mentions):
        return True
    targets = {target for event in document.events for _, target in event.arguments}
    return not targets <= annotation_ids.collect_ids(document)


def _format_word(text: str, default: str = UNTYPED) -> str:
    return "_".join(replace_line_breaks(text).split()) or default


def _format_arguments(arguments: list[tuple[str, str]]) -> str:
    return "".join(
        f" {_format_word(role, f'Arg{number}')}:{target}" for number, (role, target) in enumerate(arguments, 1)
    )


def _are_ids(targets: list[str]) -> bool:
    return bool(targets) and all(map(_ANY_ID.fullmatch, targets))


class _LineWriter:
    """Yields each line of a document, with whether it belongs in the .a1.

    `with_values` names the attributes that are not always true. The others are brat's binary attributes.
    """

    def __init__(self, document: Document, is_bionlp: bool, with_values: set[str]) -> None:
        self._document, self._is_bionlp, self._with_values = document, is_bionlp, with_values
        self._text, self._starts = layout.join_lines(document), layout.find_line_starts(document)
        self._taken, self._numbers = annotation_ids.collect_ids(document), {letter: count(1) for letter in "NA#"}

    def write_document(self, conceptual: list[bool]) -> Iterator[tuple[bool, str]]:
        document = self._document
        for mention in document.mentions:
            if mention.spans:
                yield from self._write_mention(mention)
        for equivalence in document.equivalences:
            if len(equivalence.members) > 1 and _are_ids(equivalence.members):
                yield False, f"*\tEquiv {' '.join(equivalence.members)}"
        for event in document.events:
            if _are_ids([event.trigger, *(target for _, target in event.arguments)]):
                yield (
                    False,
                    f"{event.id}\t{_format_word(event.type)}:{event.trigger}{_format_arguments(event.arguments)}",
                )
                yield from ((False, line) for line in self._write_attributes(event, event.attributes))
        for modification in document.modifications:
            if _are_ids([modification.target]):
                yield False, f"{modification.id}\t{_format_word(modification.type)} {modification.target}"
        for relation, is_conceptual in zip(document.relations, conceptual, strict=True):
            if not is_conceptual and _are_ids([target for _, target in relation.arguments]):
                yield from ((False, line) for line in self._write_relation(relation))

    def _new_id(self, letter: str) -> str:
        return next(id for number in self._numbers[letter] if (id := f"{letter}{number}") not in self._taken)

    def _write_mention(self, mention: Mention) -> Iterator[tuple[bool, str]]:
        attributes, text = dict(mention.attributes), replace_line_breaks(mention.text)
        spans = layout.shift_spans(mention.spans, self._starts[mention.section])
        # brat accepts no line break within a span.
        if (fragments := layout.split_at_line_breaks(self._text, spans)) != spans:
            text = replace_line_breaks(" ".join(self._text[start:end] for start, end in fragments))
        offsets = ";".join(f"{start} {end}" for start, end in fragments)
        line = f"{mention.id}\t{_format_word(mention.type)} {offsets}\t{text}"
        if self._is_bionlp and MINIMAL_SPAN in attributes:
            line += "\t" + "\t".join(map(replace_line_breaks, attributes.pop(MINIMAL_SPAN).split("\t")))
        yield mention.given, line
        resource = attributes.pop(RESOURCE, "") if self._is_bionlp and mention.identifiers else ""
        for identifier in mention.identifiers:
            id = self._new_id("N")
            if resource:
                referent = replace_line_breaks(identifier)
                yield False, f"{id}\t{_format_word(resource)} Annotation:{mention.id} Referent:{referent}"
            else:
                name = replace_line_breaks(attributes.pop(NAME_OF + identifier, text))
                qualified = identifier if ":" in identifier else NO_DATABASE + identifier
                yield mention.given, f"{id}\tReference {mention.id} {replace_line_breaks(qualified)}\t{name}"
        if mention.score is not None:
            yield mention.given, f"{self._new_id('A')}\tscore {mention.id} {mention.score}"
        yield from ((mention.given, line) for line in self._write_attributes(mention, attributes))

    def _write_relation(self, relation: Relation) -> Iterator[str]:
        type, attributes = _format_word(relation.type, "Relation"), dict(relation.attributes)
        roles, targets = zip(*relation.arguments, strict=True)
        if len(targets) > 1 and set(roles) == {MEMBER} and not attributes:
            yield f"*\t{type} {' '.join(targets)}"
            return
        line = f"{relation.id}\t{type}{_format_arguments(relation.arguments)}"
        if self._is_bionlp and PROTEINS in attributes:
            line += f"\t[{replace_line_breaks(attributes.pop(PROTEINS))}]"
        yield line
        yield from self._write_attributes(relation, attributes)

    def _write_attributes(self, item: Mention | Event | Relation, attributes: dict[str, str]) -> Iterator[str]:
        for name, value in attributes.items():
            if name in ("note", "score") or not value or value != _format_word(value):
                kind = NOTE if name == "note" else _format_word(name)
                yield f"{self._new_id('#')}\t{kind} {item.id}\t{replace_line_breaks(value)}"
            elif name in self._with_values or isinstance(item, Event):  # on an event, a binary one is a modification
                yield f"{self._new_id('A')}\t{_format_word(name)} {item.id} {value}"
            else:
                yield f"{self._new_id('A')}\t{_format_word(name)} {item.id}"
