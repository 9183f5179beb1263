"""The JSON Lines format, with one document on each line. What we write holds the whole document model.

Texts with spans are also read as doccano, Prodigy, spaCy and BigBIO write them, and so are tokens with tags.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from textmining.files import layout, token_tags
from textmining.files.disk_lists import edit_each, list_like
from textmining.files.error_collector import ErrorCollector
from textmining.files.file import File
from textmining.files.format import FileFrame, Sample, StreamingFormat
from textmining.files.json_records import ID_KEYS, JsonRecord, SkippedKeys
from textmining.files.json_stream import read_records
from textmining.files.syntax import convert_json, parse_score, quote_value
from textmining.files.token_alignment import name_after_file
from textmining.identifiers import read_identifiers
from textmining.model import (
    WHOLE,
    Collection,
    Document,
    Equivalence,
    Event,
    Fault,
    FormatError,
    Label,
    Mention,
    Modification,
    Problem,
    Relation,
    Section,
    Span,
    split_title,
    title_and_abstract,
)
from textmining.progress import track

_SPAN_KEYS = ("spans", "ents", "entities", "label", "labels", "annotations")
_TAG_KEYS = ("ner_tags", "tags", "labels", "label", "ner")
_Arguments = list[tuple[str, str]]
_OTHER_LAYERS = ("relations", "events", "modifications", "equivalences", "labels")


def _is_accepted(record: JsonRecord, problems: list[Problem]) -> bool:
    """Return False, with a warning, for an example or span that Prodigy's annotator rejected or ignored."""
    answer = record.fields.get("answer")
    if answer in ("accept", "reject", "ignore"):
        del record.fields["answer"]
    if answer not in ("reject", "ignore"):
        return True
    problems.append(Problem(record.place, f"skipped, since its answer is {quote_value(answer)}."))
    record.fields.clear()
    return False


def _use_row_ids(documents: list[Document], row_ids: list[str]) -> None:
    """Name the documents by their rows' ids if one article is spread over several rows."""
    if all(row_ids) and len({document.id for document in documents}) < len(set(row_ids)):
        for document, row_id in zip(edit_each(documents), row_ids, strict=True):
            document.attributes["document_id"], document.id = document.id, row_id


def _read_document(record: JsonRecord, problems: list[Problem]) -> Document:
    id = record.name(*ID_KEYS)
    if {"passages", "entities"} <= record.fields.keys():
        document = _read_bigbio_document(record, id)
    elif tag_keys := _find_tag_keys(record):
        document = _read_tagged_document(record, id, tag_keys)
    else:
        document = Document(id, _read_sections(record), place=record.place)
        _add_annotations(document, record, problems)
    document.attributes = record.attributes("meta")
    return document


def _find_tag_keys(record: JsonRecord) -> Sequence[str]:
    """Return the keys that may hold a tag for each token, or none if the record is a text with spans."""
    tokens = record.fields.get("tokens")
    if not (isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)):
        return ()
    if keys := [key for key in _TAG_KEYS if _are_token_tags(record.fields.get(key), len(tokens))]:
        return keys
    return _TAG_KEYS if record.has("ner_tags") or not record.has("text") else ()


def _are_token_tags(values: object, token_count: int) -> bool:
    """Tell tags from a document's labels and from spans, which may stand under the same keys."""
    if not isinstance(values, list):
        return False
    has_tag = any(isinstance(value, int) or token_tags.TAG.fullmatch(str(value)) for value in values)
    return "O" in values or (has_tag and len(values) == token_count)


def _read_tagged_document(record: JsonRecord, id: str, tag_keys: Sequence[str]) -> Document:
    words, tags = record.required(list[str], "tokens"), record.required(list[Any], *tag_keys)
    if not all(isinstance(tag, str) for tag in tags):
        message = (
            "the tags are numbers, and the file does not say which label each stands for. Write their label names, "
            'such as B-Gene. In Hugging Face datasets, features["ner_tags"].feature.int2str gives them.'
        )
        raise FormatError(Fault.VALUE, record.place, message)
    if len(tags) != len(words):
        raise FormatError(Fault.STRUCTURE, record.place, f"it has {len(words):,} tokens but {len(tags):,} tags.")
    tokens = [token_tags.Token(word, tag, record.place) for word, tag in zip(words, tags, strict=True)]
    sentences = token_tags.assign_offsets([tokens] if tokens else [])
    text = token_tags.join_tokens(sentences)
    if isinstance(own := record.fields.get("text"), str) and (placed := _locate_tokens(own, tokens)):
        text, sentences = record.required(str, "text"), [placed]
    document = token_tags.build_tagged_document(id, title_and_abstract(text, ""), sentences)
    return replace(document, place=record.place)


def _locate_tokens(text: str, tokens: list[token_tags.Token]) -> list[token_tags.Token]:
    """Return the tokens with their offsets in the text, or an empty list if they do not make up the text."""
    placed, end = [], 0
    for token in tokens:
        start = text.find(token.text, end)
        if start < 0 or text[end:start].strip():
            return []
        placed.append(token._replace(start=start))
        end = placed[-1].end
    return placed


def _read_sections(record: JsonRecord) -> list[Section]:
    text = record.optional(str, "text", "data")  # older versions of doccano call it data
    if record.has("sections"):
        sections = [_read_section(part, text or "") for part in record.parts("sections", "section")]
        if text and layout.build_whole_text(Document("", sections)).split() != text.split():
            raise FormatError(Fault.VALUE, record.place, "its sections do not cover its text, in order and once.")
        return sections
    if text is None and not record.has(*_SPAN_KEYS):
        message = f"text is missing. Its keys are {quote_value(list(record.fields))}."
        raise FormatError(Fault.MISSING, record.place, message)
    sections = split_title(text) if text else [Section(WHOLE, "")]
    for part in record.parts("sents", "sentence"):
        index, spans = layout.locate_spans([_read_span(part)], layout.find_starts(sections))
        sections[index].sentences += spans
    return sections


def _read_section(part: JsonRecord, text: str) -> Section:
    start, end = _read_span(part)
    fields = {name: part.fields.pop(name) for name in Section.__struct_fields__ if name in part.fields}
    return convert_json({"offset": start} | fields | {"text": text[start:end]}, Section, part.place)


def _read_span(part: JsonRecord) -> Span:
    return part.required(int, "start", "start_offset"), part.required(int, "end", "end_offset")


def _add_annotations(document: Document, record: JsonRecord, problems: list[Problem]) -> None:
    _add_labels(document, record)
    for part, attributes in _list_span_records(record):
        with part:
            if _is_accepted(part, problems):
                document.mentions.append(_read_mention(part, document, attributes))
    for part in record.parts("relations", "relation"):
        document.relations.append(_read_relation(part, document))
    for part in record.parts("events", "event"):
        id, type, trigger = part.name("id"), part.name("type"), part.name("trigger")
        arguments = part.optional(_Arguments, "arguments") or []
        document.events.append(Event(id, type, trigger, arguments, part.attributes("attributes"), part.place))
    for part in record.parts("modifications", "modification"):
        document.modifications.append(Modification(part.name("id"), part.name("type"), part.name("target"), part.place))
    for part in record.parts("equivalences", "equivalence"):
        document.equivalences.append(Equivalence(part.required(list[str], "members"), part.place))


def _add_labels(document: Document, record: JsonRecord) -> None:
    """Add the labels of the whole document. doccano lists their names, and spaCy gives each a score."""
    if isinstance(record.fields.get("cats"), dict):
        scores = record.required(dict[str, Any], "cats")
        document.labels += [Label(name, parse_score(scores[name], record.place), record.place) for name in scores]
    for key in ("label", "labels", "cats"):
        value = record.fields.get(key)
        names = value if isinstance(value, list) else [value]
        if all(isinstance(name, str | int) for name in names):
            del record.fields[key]
            document.labels += [Label(str(name), place=record.place) for name in names]
    for part in record.parts("document_labels", "label"):
        score, rank = part.optional(float, "score"), part.optional(int, "rank")
        document.labels.append(Label(part.name("name"), score, part.place, rank))


def _list_span_records(record: JsonRecord) -> Iterator[tuple[JsonRecord, dict[str, str]]]:
    """Yield each span as an object, with an attribute that names its span group if it has one."""
    number = 0
    for key in (key for key in _SPAN_KEYS if record.has(key)):
        is_grouped = isinstance(record.fields[key], dict)  # spaCy's span groups
        groups = record.required(dict[str, list[Any]], key) if is_grouped else {"": record.required(list[Any], key)}
        for group, items in groups.items():
            for item in items:
                number += 1
                is_triple = isinstance(item, list) and len(item) == 3
                fields = dict(zip(("start", "end", "label"), item, strict=True)) if is_triple else item
                yield record.part(fields, key, f"{record.place}, span {number}"), {"group": group} if group else {}


def _read_mention(part: JsonRecord, document: Document, attributes: dict[str, str]) -> Mention:
    mention = Mention(0, [], part.optional(str, "text") or "", part.name("label", "type"), place=part.place)
    mention.id, mention.score = part.name("id"), parse_score(part.fields.pop("score", None), part.place)
    mention.identifiers = part.optional(list[str], "identifiers") or read_identifiers(part.name("kb_id", "identifier"))
    mention.attributes = attributes | part.attributes("attributes")
    mention.given, mention.identifier_key = bool(part.optional(bool, "given")), part.name("identifier_key")
    spans = part.optional(list[Span], "fragments")
    if spans is None or part.has("start"):
        extent = _read_span(part)
        spans = spans or [extent]
    starts, section = _find_section_starts(document), part.optional(int, "section")
    if section is None:
        layout.place_mention(mention, spans, starts if document.sections else [0])
    elif section in range(len(starts)):
        mention.section, mention.spans = section, layout.shift_spans(spans, -starts[section])
    else:
        raise FormatError(Fault.VALUE, part.place, f"the document has no section {section}.")
    return mention


def _find_section_starts(document: Document) -> list[int]:
    """Return where each section starts. Without sections, offsets count within the title or the abstract."""
    return layout.find_starts(document.sections) or [0, 0]


def _read_relation(part: JsonRecord, document: Document) -> Relation:
    if part.has("head_span"):  # Prodigy
        ends = [_find_mention_id(part, key, document) for key in ("head_span", "child_span")]
        arguments = list(zip(("Arg1", "Arg2"), ends, strict=True))
    elif part.has("from_id"):  # doccano
        arguments = [("Arg1", part.name("from_id")), ("Arg2", part.name("to_id"))]
    else:
        arguments = part.required(_Arguments, "arguments")
    return Relation(part.name("type", "label"), arguments, part.name("id"), part.attributes("attributes"), part.place)


def _find_mention_id(relation: JsonRecord, key: str, document: Document) -> str:
    """Return the id of an argument that Prodigy names by its offsets. One that is not among the spans is added."""
    with relation.part(relation.required(dict[str, Any], key), key) as part:
        wanted = _read_mention(part, document, {})
    same = [each for each in document.mentions if (each.section, each.spans) == (wanted.section, wanted.spans)]
    if not same:
        document.mentions.append(wanted)
    mention = next((each for each in same if each.type == wanted.type), same[0] if same else wanted)
    mention.id = mention.id or f"T{document.mentions.index(mention) + 1}"
    return mention.id


def _read_bigbio_document(record: JsonRecord, id: str) -> Document:
    """Read one row of a BigBIO dataset, in its knowledge-base schema."""
    document = Document(id, place=record.place)
    for part in record.parts("passages", "passage"):
        kind = part.name("type").lower()
        texts, spans = part.required(list[str], "text"), part.required(list[Span], "offsets")
        if len(texts) != len(spans):
            raise FormatError(Fault.STRUCTURE, part.place, f"it has {len(texts)} texts but {len(spans)} offsets.")
        document.sections += [Section(kind, text, start) for text, (start, _) in zip(texts, spans, strict=True)]
    if not document.sections:
        raise FormatError(Fault.MISSING, record.place, "it has no passage.")
    for part in record.parts("entities", "entity"):
        mention = _read_bigbio_mention(part, document, part.name("id"), part.name("type"))
        mention.identifiers, mention.attributes = _read_bigbio_identifiers(part)
        document.mentions.append(mention)
    for part in record.parts("relations", "relation"):
        arguments = [("Arg1", part.name("arg1_id")), ("Arg2", part.name("arg2_id"))]
        document.relations.append(Relation(part.name("type"), arguments, part.name("id"), place=part.place))
    for part in record.parts("events", "event"):
        _add_bigbio_event(document, part)
    for part in record.parts("coreferences", "coreference"):
        document.equivalences.append(Equivalence(part.required(list[str], "entity_ids"), part.place))
    return document


def _read_bigbio_mention(part: JsonRecord, document: Document, id: str, type: str) -> Mention:
    mention = Mention(0, [], " ".join(part.optional(list[str], "text") or ()), type, id=id, place=part.place)
    layout.place_mention(mention, part.required(list[Span], "offsets"), layout.find_stated_starts(document.sections))
    return mention


def _read_bigbio_identifiers(entity: JsonRecord) -> tuple[list[str], dict[str, str]]:
    """Return an entity's identifiers, and an attribute that names their databases."""
    pairs = [(part.name("db_id"), part.name("db_name")) for part in entity.parts("normalized", "identifier")]
    databases = [database for identifier, database in pairs if identifier]
    attributes = {"db_name": "|".join(databases if len(set(databases)) > 1 else databases[:1])}
    return [identifier for identifier, _ in pairs if identifier], attributes if any(databases) else {}


def _add_bigbio_event(document: Document, part: JsonRecord) -> None:
    """Add an event and its trigger. BigBIO repeats the trigger in each event that has it, but it is added once."""
    id, type = part.name("id"), part.name("type")
    with part.part(part.required(dict[str, object], "trigger"), "trigger") as fields:
        trigger = _read_bigbio_mention(fields, document, f"{id}-trigger", type)
    key = (trigger.section, trigger.spans, type)
    known = next((each for each in document.mentions if (each.section, each.spans, each.type) == key), None)
    if known is None:
        document.mentions.append(trigger)
    arguments = [(each.name("role"), each.name("ref_id")) for each in part.parts("arguments", "argument")]
    document.events.append(Event(id, type, (known or trigger).id, arguments, place=part.place))


def _build_record(document: Document) -> dict[str, Any]:
    record: dict[str, Any] = {"id": document.id}
    if document.has_text:
        record["text"] = layout.build_whole_text(document)
    starts = _find_section_starts(document)
    record["spans"] = [_build_span(mention, starts) for mention in document.mentions]
    record["sections"] = list(map(_build_section, document.sections, starts))
    for layer in _OTHER_LAYERS:
        if items := getattr(document, layer):
            key = "document_labels" if layer == "labels" else layer  # doccano would take "labels" for spans
            record[key] = [_build_fields(item) for item in items]
    return record | ({"meta": document.attributes} if document.attributes else {})


def _build_fields(item: Struct, *left_out: str) -> dict[str, Any]:
    return {name: value for name, value in msgspec.to_builtins(item).items() if name not in ("place", *left_out)}


def _build_section(section: Section, start: int) -> dict[str, Any]:
    fields = {"start": start, "end": start + len(section.text)} | _build_fields(section, "text", "offset")
    return fields | ({"offset": section.offset} if section.offset != start else {})


def _build_span(mention: Mention, starts: list[int]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    origin = starts[mention.section] if mention.spans else 0
    if mention.spans:
        start, end = layout.get_extent(mention)
        fields = {"start": origin + start, "end": origin + end}
    fields |= {"label": mention.type} | _build_fields(mention, "spans", "type")
    if len(mention.spans) != 1:
        fields["fragments"] = layout.shift_spans(mention.spans, origin)
    # Left out where the offsets say the same, so that they can be edited without it.
    implied_section, _ = layout.locate_spans(layout.shift_spans(mention.spans, origin), starts)
    if implied_section == mention.section and len(set(starts)) == len(starts):
        del fields["section"]
    return fields


class JsonLines(StreamingFormat):
    name = "jsonl"
    label = "JSON Lines"
    position = 9
    suffix = ".jsonl"
    media_type = "application/jsonl"
    holds = frozenset({"texts", "mentions", "identifiers", "attributes", "concepts", "relations", "events", "labels"})
    frame = FileFrame()

    def recognise(self, sample: Sample) -> int:
        keys = sample.json_keys
        is_run = keys & set(ID_KEYS) and keys & {"spans", "ents", "entities"}
        has_text = "text" in keys or {"data", "label"} <= keys
        if has_text or is_run or ("tokens" in keys and keys & set(_TAG_KEYS)):
            return 75
        return 10 if sample.extension == "jsonl" else 0

    def read_documents(self, file: File, collection: Collection) -> Iterator[Document]:
        documents: list[Document] = list_like(collection.documents)
        skipped = SkippedKeys()
        row_ids: list[str] = []
        with ErrorCollector() as errors:
            for place, fields in read_records(file):
                try:
                    with JsonRecord(fields, place, skipped) as record:
                        collection.attributes |= record.attributes("collection")
                        if _is_accepted(record, collection.problems):
                            row_ids.append(record.name("id") if record.has(*ID_KEYS[:-1]) else "")
                            documents.append(_read_document(record, collection.problems))
                except FormatError as error:
                    errors.add(error)
        _use_row_ids(documents, row_ids)
        collection.problems += skipped.problems()
        return name_after_file(track(documents, "Checking"), file.name)

    def write(self, collection: Collection) -> str:
        records = [_build_record(document) for document in collection.documents]
        if records and collection.attributes:
            records[0]["collection"] = collection.attributes
        # Some programs also end a line at these characters.
        text = msgspec.json.Encoder().encode_lines(records).decode()
        return text.replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
