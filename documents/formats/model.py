"""The one document model that every format reads into."""

from enum import StrEnum

from msgspec import Struct, field

Span = tuple[int, int]


class Section(Struct, omit_defaults=True):
    kind: str
    text: str
    offset: int = 0  # where the source file places the section in its document
    sentences: list[Span] = []
    attributes: dict[str, str] = {}


class Mention(Struct, omit_defaults=True):
    section: int
    spans: list[Span]  # code points within the section, end exclusive; none if the source gives no location
    text: str
    type: str = ""
    identifiers: list[str] = []
    score: float | None = None
    id: str = ""
    attributes: dict[str, str] = {}
    place: str = ""  # where the file states it, for messages


class Relation(Struct, omit_defaults=True):
    type: str
    arguments: list[tuple[str, str]]  # role, then a mention's id or a concept's identifier
    id: str = ""
    attributes: dict[str, str] = {}


class Document(Struct, omit_defaults=True):
    id: str
    sections: list[Section] = []
    mentions: list[Mention] = []
    relations: list[Relation] = []
    attributes: dict[str, str] = {}
    place: str = ""


class Problem(Struct):
    """Something doubtful that did not stop the reading."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class Collection(Struct):
    documents: list[Document] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    format: str = ""


class Fault(StrEnum):
    ENCODING = "encoding"
    JSON = "json"
    SYNTAX = "syntax"
    STRUCTURE = "structure"
    MISSING = "missing"
    VALUE = "value"


class FormatError(Exception):
    def __init__(self, fault: Fault, place: str, message: str) -> None:
        super().__init__(str(Problem(place, message)))
        self.fault, self.place, self.message = fault, place, message

    def within(self, name: str) -> "FormatError":
        return FormatError(self.fault, place_within(name, self.place), self.message)


def place_within(name: str, place: str) -> str:
    return f"{name}, {place}" if place else name


def title_and_abstract(title: str, abstract: str) -> list[Section]:
    return [Section("title", title), Section("abstract", abstract, offset=len(title) + 1)]


def section_at(sections: list[Section], offset: int) -> int:
    """The index of the section in which an offset from the start of the document falls."""
    return max((index for index, section in enumerate(sections) if section.offset <= offset), default=0)
