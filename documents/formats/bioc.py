"""BioC, as XML or JSON. Both are read into BioC's own shape, and from there into our model."""

from typing import Any

import msgspec
from lxml import etree
from msgspec import Struct

from documents.formats.model import (
    Collection,
    Document,
    Fault,
    FormatError,
    Mention,
    Relation,
    Section,
    section_at,
)
from documents.formats.syntax import (
    line_of,
    optional_score,
    parse_json,
    parse_xml,
    require_storable,
    split_identifiers,
    whole_number,
)

IDENTIFIER_INFONS = ("database_id", "identifier", "native_id", "mesh", "omim", "chebi", "cui", "geneid", "organismid")
MAX_SENTENCE_GAP = 10_000


class _Location(Struct):
    offset: int
    length: int


class _Annotation(Struct):
    id: str | int | None = None
    infons: dict[str, Any] = {}
    text: str | None = None
    locations: list[_Location] = []
    place: str = ""


class _Node(Struct):
    refid: str | int = ""
    role: str | None = None


class _Relation(Struct):
    id: str | int | None = None
    infons: dict[str, Any] = {}
    nodes: list[_Node] = []


class _Sentence(Struct):
    offset: int
    infons: dict[str, Any] = {}
    text: str | None = None
    annotations: list[_Annotation] = []
    relations: list[_Relation] = []


class _Passage(_Sentence):
    sentences: list[_Sentence] = []


class _Document(Struct):
    id: str | int
    passages: list[_Passage]
    infons: dict[str, Any] = {}
    annotations: list[_Annotation] = []
    relations: list[_Relation] = []
    place: str = ""


def read_xml(text: str, name: str) -> Collection:
    return from_xml(parse_xml(text))


def read_json(text: str, name: str) -> Collection:
    tree = parse_json(text)
    if r"\u0000" in text:  # walking every value of a large corpus is slow
        require_storable(tree)
    return from_json(tree)


def from_xml(root: etree._Element) -> Collection:
    if root.tag not in ("collection", "document"):
        raise FormatError(Fault.STRUCTURE, line_of(root), f"BioC starts with <collection>, not <{root.tag!s}>.")
    return Collection([_convert(_xml_document(element)) for element in root.iter("document")])


def from_json(tree: Any) -> Collection:
    documents = []
    for number, item in enumerate(_json_documents(tree), 1):
        place = f"document {number}"
        try:
            document = msgspec.convert(item, _Document, strict=False)
        except msgspec.ValidationError as error:
            fault = Fault.MISSING if "missing required" in str(error) else Fault.VALUE
            raise FormatError(fault, place, f"{error}.") from None
        document.place = place
        documents.append(_convert(document))
    return Collection(documents)


def _json_documents(tree: Any) -> list[Any]:
    """A collection, a PubTator3 reply, a lone document, or a list of any of them."""
    found = []
    for item in tree if isinstance(tree, list) else [tree]:
        if isinstance(item, dict) and "passages" in item:
            found.append(item)
        elif isinstance(item, dict) and isinstance(listed := item.get("documents", item.get("PubTator3")), list):
            found.extend(listed)
        else:
            raise FormatError(Fault.STRUCTURE, "", 'BioC JSON is an object with a list of "documents".')
    return found


def _xml_infons(element: etree._Element) -> dict[str, Any]:
    return {infon.get("key", ""): infon.text or "" for infon in element.iterchildren("infon")}


def _xml_text(element: etree._Element) -> str:
    return "".join(piece for text in element.iterchildren("text") for piece in text.itertext())


def _xml_markup(element: etree._Element) -> dict[str, Any]:
    annotations = [
        _Annotation(
            annotation.get("id"),
            _xml_infons(annotation),
            _xml_text(annotation),
            [
                _Location(*(whole_number(location.get(name), line_of(location), name) for name in ("offset", "length")))
                for location in annotation.iterchildren("location")
            ],
            line_of(annotation),
        )
        for annotation in element.iterchildren("annotation")
    ]
    relations = [
        _Relation(
            relation.get("id"),
            _xml_infons(relation),
            [_Node(node.get("refid", ""), node.get("role")) for node in relation.iterchildren("node")],
        )
        for relation in element.iterchildren("relation")
    ]
    return {"infons": _xml_infons(element), "annotations": annotations, "relations": relations}


def _xml_stretch(element: etree._Element) -> dict[str, Any]:
    offset = whole_number(element.findtext("offset"), line_of(element), "<offset>")
    return {"offset": offset, "text": _xml_text(element), **_xml_markup(element)}


def _xml_document(element: etree._Element) -> _Document:
    passages = [
        _Passage(
            **_xml_stretch(passage),
            sentences=[_Sentence(**_xml_stretch(sentence)) for sentence in passage.iterchildren("sentence")],
        )
        for passage in element.iterchildren("passage")
    ]
    return _Document(element.findtext("id", ""), passages, place=line_of(element), **_xml_markup(element))


def _convert(source: _Document) -> Document:
    if not (id := str(source.id).strip()):
        raise FormatError(Fault.MISSING, source.place, "the document has no id.")
    document = Document(id, attributes=_strings(source.infons), place=source.place)
    document.sections = [_section(passage, source.place) for passage in source.passages]
    annotations: list[tuple[int, _Annotation]] = []
    relations = list(source.relations)
    for index, passage in enumerate(source.passages):
        for holder in (passage, *passage.sentences):
            annotations += [(index, annotation) for annotation in holder.annotations]
            relations += holder.relations
    for annotation in source.annotations:
        if not document.sections:
            raise FormatError(Fault.STRUCTURE, source.place, "the document has annotations but no passage.")
        start = annotation.locations[0].offset if annotation.locations else 0
        annotations.append((section_at(document.sections, start), annotation))
    for number, (index, annotation) in enumerate(annotations, 1):
        place = annotation.place or f"{source.place}, annotation {number}"
        document.mentions.append(_mention(annotation, index, document.sections[index].offset, place))
    document.relations = [_relation(relation) for relation in relations]
    return document


def _section(passage: _Passage, place: str) -> Section:
    attributes = _strings(passage.infons)
    section = Section(_take(attributes, "type").lower(), passage.text or "", passage.offset, attributes=attributes)
    for sentence in passage.sentences:
        start = sentence.offset - passage.offset
        if sentence.text and not passage.text:
            if start - len(section.text) > MAX_SENTENCE_GAP:
                message = f"a sentence at offset {sentence.offset} lies far beyond the text before it."
                raise FormatError(Fault.VALUE, place, message)
            section.text = section.text.ljust(start)
            start = len(section.text)
            section.text += sentence.text
        section.sentences.append((start, start + len(sentence.text or "")))
    return section


def _mention(annotation: _Annotation, section: int, base: int, place: str) -> Mention:
    attributes = _strings(annotation.infons)
    identifiers = next(filter(None, (_take(attributes, name) for name in IDENTIFIER_INFONS)), "")
    return Mention(
        section,
        [(location.offset - base, location.offset - base + location.length) for location in annotation.locations],
        annotation.text or "",
        _take(attributes, "type"),
        split_identifiers(identifiers),
        optional_score(_take(attributes, "score"), place),
        "" if annotation.id is None else str(annotation.id),
        attributes,
        place,
    )


def _relation(relation: _Relation) -> Relation:
    attributes = _strings(relation.infons)
    type_ = _take(attributes, "relation") or _take(attributes, "type")
    arguments = [(node.role or "", str(node.refid)) for node in relation.nodes]
    return Relation(type_, arguments, "" if relation.id is None else str(relation.id), attributes)


def _strings(infons: dict[str, Any]) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for key, value in infons.items()
        if value is not None
    }


def _take(attributes: dict[str, str], name: str) -> str:
    key = next((key for key in attributes if key.lower() == name), None)
    return "" if key is None else attributes.pop(key).strip()
