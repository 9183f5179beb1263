"""Converts BioC's XML elements to its structs, and its JSON objects to XML."""

from collections import Counter
from typing import Any

from lxml import etree

from textmining.files.error_collector import FIRST_ERROR_ONLY, ErrorCollector
from textmining.files.syntax import describe_line, parse_whole_number, quote_value, replace_control_characters
from textmining.formats.bioc.structs import HEADER, Annotation, Document, Location, Node, Passage, Relation, Sentence
from textmining.model import FormatError, Problem

_CHILDREN = {
    "collection": {*HEADER, "infon", "document"},
    "document": {"id", "infon", "passage", "annotation", "relation"},
    "passage": {"infon", "offset", "text", "sentence", "annotation", "relation"},
    "sentence": {"infon", "offset", "text", "annotation", "relation"},
    "annotation": {"infon", "location", "text"},
    "relation": {"infon", "node"},
}
_PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE collection SYSTEM "BioC.dtd">\n'


def read_infons(element: etree._Element) -> dict[str, Any]:
    return {infon.get("key", ""): infon.text or "" for infon in element.iterchildren("infon")}


def read_relation(element: etree._Element, place: str) -> Relation:
    nodes = [Node(node.get("refid", ""), node.get("role")) for node in element.iterchildren("node")]
    return Relation(element.get("id"), read_infons(element), nodes, place)


def find_skipped_parts(root: etree._Element) -> list[Problem]:
    """Return a warning for each kind of element that BioC does not allow in its place, and for each repeated infon."""
    places: dict[str, str] = {}
    for parent in root.iter(*_CHILDREN):
        allowed, keys = _CHILDREN[str(parent.tag)], set()
        for child in parent:
            if child.tag not in allowed:
                places.setdefault(
                    f"skipped <{child.tag!s}> in <{parent.tag!s}>, which is not BioC.", describe_line(child)
                )
            elif child.tag == "infon":
                if (key := child.get("key", "")) in keys:
                    places.setdefault(
                        f"the infon {quote_value(key)} is repeated, and only its last value is kept.",
                        describe_line(child),
                    )
                keys.add(key)
    return [Problem(place, message) for message, place in places.items()]


def _read_text(element: etree._Element) -> str:
    return "".join(piece for text in element.iterchildren("text") for piece in text.itertext())


class _DocumentReader:
    def __init__(self, element: etree._Element, faults: ErrorCollector) -> None:
        self._element, self._faults = element, faults
        self._id, self._counts = element.findtext("id", ""), Counter[object]()

    def read(self) -> Document:
        passages = [
            Passage(
                **self._read_passage_or_sentence(passage),
                sentences=[
                    Sentence(**self._read_passage_or_sentence(sentence))
                    for sentence in passage.iterchildren("sentence")
                ],
            )
            for passage in self._element.iterchildren("passage")
        ]
        return Document(self._id, passages, place=describe_line(self._element), **self._read_markup(self._element))

    def _locate(self, part: etree._Element) -> str:
        """Describe where an element is. In XML without line breaks, the line number alone is of no use."""
        self._counts[part.tag] += 1
        if part.sourceline != self._element.sourceline:
            return describe_line(part)
        return f"{describe_line(part)}, document {quote_value(self._id)}, {part.tag!s} {self._counts[part.tag]}"

    def _read_passage_or_sentence(self, element: etree._Element) -> dict[str, Any]:
        try:
            offset, text = (
                parse_whole_number(element.findtext("offset"), self._locate(element), "<offset>"),
                _read_text(element),
            )
        except FormatError as error:
            self._faults.note(error)
            offset, text = 0, " "  # as a blank passage
        return {"offset": offset, "text": text, **self._read_markup(element)}

    def _read_markup(self, element: etree._Element) -> dict[str, Any]:
        annotations = [self._read_annotation(annotation) for annotation in element.iterchildren("annotation")]
        relations = [read_relation(each, self._locate(each)) for each in element.iterchildren("relation")]
        return {"infons": read_infons(element), "annotations": annotations, "relations": relations}

    def _read_annotation(self, element: etree._Element) -> Annotation:
        place, locations = self._locate(element), []
        for location in element.iterchildren("location"):
            at = place if location.sourceline == element.sourceline else describe_line(location)
            try:
                locations.append(
                    Location(*(parse_whole_number(location.get(key), at, key) for key in ("offset", "length")))
                )
            except FormatError as error:
                self._faults.note(error)
        return Annotation(element.get("id"), read_infons(element), _read_text(element), locations, place)


def read_document(element: etree._Element, faults: ErrorCollector = FIRST_ERROR_ONLY) -> Document:
    return _DocumentReader(element, faults).read()


def serialise(collection: dict[str, Any]) -> str:
    """Return the XML for a collection that is given as the objects of BioC JSON."""
    root = etree.Element("collection")
    for name in HEADER:
        _add(root, name, collection[name])
    _add_infons(root, collection)
    for document in collection["documents"]:
        element = _add(root, "document")
        _add(element, "id", document["id"])
        _add_infons(element, document)
        for passage in document["passages"]:
            _add_passage_or_sentence(_add(element, "passage"), passage)
        _add_relations(element, document)
    return _PROLOGUE + etree.tostring(root, encoding="unicode", pretty_print=True)


def _add(parent: etree._Element, tag: str, text: object = None, **attributes: object) -> etree._Element:
    element = etree.SubElement(
        parent, tag, {name: replace_control_characters(str(each)) for name, each in attributes.items()}
    )
    element.text = None if text is None else replace_control_characters(str(text))
    return element


def _add_infons(element: etree._Element, holder: dict[str, Any]) -> None:
    for key, value in holder["infons"].items():
        _add(element, "infon", value, key=key)


def _add_passage_or_sentence(element: etree._Element, part: dict[str, Any]) -> None:
    _add_infons(element, part)
    _add(element, "offset", part["offset"])
    if part["text"]:
        _add(element, "text", part["text"])
    for sentence in part.get("sentences", ()):
        _add_passage_or_sentence(_add(element, "sentence"), sentence)
    for annotation in part["annotations"]:
        child = _add(element, "annotation", id=annotation["id"])
        _add_infons(child, annotation)
        for location in annotation["locations"]:
            _add(child, "location", **location)
        _add(child, "text", annotation["text"])


def _add_relations(element: etree._Element, document: dict[str, Any]) -> None:
    for relation in document["relations"]:
        child = _add(element, "relation", id=relation["id"])
        _add_infons(child, relation)
        for node in relation["nodes"]:
            _add(child, "node", **node)
