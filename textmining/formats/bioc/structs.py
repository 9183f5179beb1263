"""The structs of BioC's own data model, which its XML and its JSON share."""

from typing import Any

from msgspec import Struct

# BioC knows only annotations and relations. This infon marks a relation that stands for one of our other layers.
LAYER = "layer"
TRIGGER = "Trigger"
# BC5CDR names the concepts of a relation in infons, as BioRED does in entity1 and entity2.
CID_INFONS = ("Chemical", "Disease")
HEADER = ("source", "date", "key")


class Location(Struct):
    offset: int
    length: int


class Annotation(Struct):
    id: str | int | None = None
    infons: dict[str, Any] = {}
    text: str | None = None
    locations: list[Location] = []
    place: str = ""


class Node(Struct):
    refid: str | int = ""
    role: str | None = None


class Relation(Struct):
    id: str | int | None = None
    infons: dict[str, Any] = {}
    nodes: list[Node] = []
    place: str = ""


class Sentence(Struct):
    offset: int
    infons: dict[str, Any] = {}
    text: str | None = None
    annotations: list[Annotation] = []
    relations: list[Relation] = []


class Passage(Sentence):
    sentences: list[Sentence] = []


class Document(Struct):
    id: str | int
    passages: list[Passage]
    infons: dict[str, Any] = {}
    annotations: list[Annotation] = []
    relations: list[Relation] = []
    place: str = ""


# These replace faulty parts, and cause no further error. The passage has a text so that its sentences are not joined.
BLANK_DOCUMENT = Document("?", [Passage(0)])
BLANKS = {
    "passages": Passage(0, text=" "),
    "sentences": Sentence(0),
    "annotations": Annotation(),
    "relations": Relation(),
}
