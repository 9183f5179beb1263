"""Writing standoff files: BioNLP's .a1 and .a2 where there are events or given mentions, otherwise brat's .ann."""

import re
from collections.abc import Iterator
from itertools import count

from documents.formats import layout, links
from documents.formats.model import Collection, Document, Event, Mention, Relation
from documents.formats.standoff import NO_DATABASE, NOTE
from documents.formats.syntax import one_line

UNTYPED = "Entity"
_ID = r"{}[0-9][0-9-]*"
_ANY_ID = re.compile(_ID.format("[TERM]"))


def write(collection: Collection) -> dict[str, str]:
    is_bionlp = any(
        each.events or "subtasks" in each.attributes or any(mention.given for mention in each.mentions)
        for each in collection.documents
    )
    files = {}
    for source in collection.documents:
        document = links.with_ids(source, _ID)
        found = list(_lines(document, links.between_concepts(source)))
        if document.has_text:
            files[f"{document.id}.txt"] = layout.flat_text(document).replace("\r", " ").replace("\0", " ") + "\n"
        if is_bionlp and (document.has_text or any(given for given, _ in found)):
            files[f"{document.id}.a1"] = "".join(line for given, line in found if given)
        subtasks = document.attributes.get("subtasks", "")
        suffix = "ann" if not is_bionlp else f"a2.t{subtasks}" if re.fullmatch("[0-9]+", subtasks) else "a2"
        files[f"{document.id}.{suffix}"] = "".join(line for given, line in found if not given)
    return files


def _word(text: str, default: str = UNTYPED) -> str:
    return "_".join(one_line(text).split()) or default


def _arguments(arguments: list[tuple[str, str]]) -> str:
    return "".join(f" {_word(role, f'Arg{number}')}:{target}" for number, (role, target) in enumerate(arguments, 1))


def _are_ids(targets: list[str]) -> bool:
    return bool(targets) and all(map(_ANY_ID.fullmatch, targets))


def _lines(document: Document, conceptual: list[bool]) -> Iterator[tuple[bool, str]]:
    """Each line, and whether it belongs in the .a1."""
    starts, numbers = layout.flat_starts(document), count(1)
    for mention in document.mentions:
        if mention.spans:
            spans = ";".join(f"{start} {end}" for start, end in layout.shifted(mention.spans, starts[mention.section]))
            yield mention.given, f"{mention.id}\t{_word(mention.type)} {spans}\t{one_line(mention.text)}\n"
            yield from ((mention.given, line) for line in _remarks(mention, numbers))
    for equivalence in document.equivalences:
        if len(equivalence.members) > 1 and _are_ids(equivalence.members):
            yield False, f"*\tEquiv {' '.join(equivalence.members)}\n"
    for event in document.events:
        if _are_ids([event.trigger, *(target for _, target in event.arguments)]):
            yield False, f"{event.id}\t{_word(event.type)}:{event.trigger}{_arguments(event.arguments)}\n"
            yield from ((False, line) for line in _remarks(event, numbers))
    for modification in document.modifications:
        if _are_ids([modification.target]):
            yield False, f"{modification.id}\t{_word(modification.type)} {modification.target}\n"
    for relation, is_conceptual in zip(document.relations, conceptual, strict=True):
        if not is_conceptual and _are_ids([target for _, target in relation.arguments]):
            yield False, f"{relation.id}\t{_word(relation.type, 'Relation')}{_arguments(relation.arguments)}\n"
            yield from ((False, line) for line in _remarks(relation, numbers))


def _remarks(item: Mention | Event | Relation, numbers: Iterator[int]) -> Iterator[str]:
    if isinstance(item, Mention):
        for identifier in item.identifiers:
            qualified = identifier if ":" in identifier else NO_DATABASE + identifier
            yield f"N{next(numbers)}\tReference {item.id} {one_line(qualified)}\t{one_line(item.text)}\n"
        if item.score is not None:
            yield f"A{next(numbers)}\tscore {item.id} {item.score}\n"
    for name, value in item.attributes.items():
        if name not in ("note", "score") and value and value == _word(value):
            yield f"A{next(numbers)}\t{_word(name)} {item.id} {value}\n"
        else:
            yield f"#{next(numbers)}\t{NOTE if name == 'note' else _word(name)} {item.id}\t{one_line(value)}\n"
