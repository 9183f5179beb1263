"""Reads one row of a BigBIO dataset, in its knowledge-base schema."""

from collections.abc import Set

from textmining.files import layout
from textmining.files.json_records import JsonRecord
from textmining.model import Document, Equivalence, Event, Fault, FormatError, Mention, Relation, Section, Span


def recognise(keys: Set[str]) -> bool:
    return {"passages", "entities"} <= keys


def read_document(record: JsonRecord, id: str) -> Document:
    document = Document(id, place=record.place)
    for part in record.parts("passages", "passage"):
        kind, texts, spans = part.name("type").lower(), part.required(list[str], "text"), _read_spans(part)
        if len(texts) != len(spans):
            raise FormatError(Fault.STRUCTURE, part.place, f"it has {len(texts)} texts but {len(spans)} offsets.")
        document.sections += [Section(kind, text, start) for text, (start, _) in zip(texts, spans, strict=True)]
    if not document.sections:
        raise FormatError(Fault.MISSING, record.place, "it has no passage.")
    for part in record.parts("entities", "entity"):
        mention = _read_mention(part, document, part.name("id"), part.name("type"))
        mention.identifiers, mention.attributes = _read_identifiers(part)
        document.mentions.append(mention)
    for part in record.parts("relations", "relation"):
        arguments = [("Arg1", part.name("arg1_id")), ("Arg2", part.name("arg2_id"))]
        document.relations.append(Relation(part.name("type"), arguments, part.name("id"), place=part.place))
    for part in record.parts("events", "event"):
        _add_event(document, part)
    for part in record.parts("coreferences", "coreference"):
        document.equivalences.append(Equivalence(part.required(list[str], "entity_ids"), part.place))
    return document


def _read_spans(part: JsonRecord) -> list[Span]:
    return part.required(list[Span], "offsets")


def _read_mention(part: JsonRecord, document: Document, id: str, type: str) -> Mention:
    mention = Mention(0, [], " ".join(part.optional(list[str], "text") or ()), type, id=id, place=part.place)
    layout.place_mention(mention, _read_spans(part), layout.find_stated_starts(document.sections))
    return mention


def _read_identifiers(entity: JsonRecord) -> tuple[list[str], dict[str, str]]:
    """Return an entity's identifiers, and an attribute that names their databases."""
    pairs = [(part.name("db_id"), part.name("db_name")) for part in entity.parts("normalized", "identifier")]
    databases = [database for identifier, database in pairs if identifier]
    attributes = {"db_name": "|".join(databases if len(set(databases)) > 1 else databases[:1])}
    return [identifier for identifier, _ in pairs if identifier], attributes if any(databases) else {}


def _add_event(document: Document, part: JsonRecord) -> None:
    """Add an event and its trigger. BigBIO repeats the trigger in each event that has it, but it is added once."""
    id, type = part.name("id"), part.name("type")
    with part.part(part.required(dict[str, object], "trigger"), "trigger") as fields:
        trigger = _read_mention(fields, document, f"{id}-trigger", type)
    key = (trigger.section, trigger.spans, type)
    known = next((each for each in document.mentions if (each.section, each.spans, each.type) == key), None)
    if known is None:
        document.mentions.append(trigger)
    arguments = [(each.name("role"), each.name("ref_id")) for each in part.parts("arguments", "argument")]
    document.events.append(Event(id, type, (known or trigger).id, arguments, place=part.place))
