"""The document model that all formats, scorers and protocols share: documents, sections and annotations."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

from msgspec import Struct, field

Span = tuple[int, int]
TITLE, ABSTRACT = 0, 1
# The kind of a document's only section, if it has no text and its offsets count from the start of the document.
WHOLE = "whole document"


class Section(Struct, omit_defaults=True):
    """A part of a document's text, such as its title or its abstract."""

    kind: str
    text: str
    offset: int = 0  # where the source file places the section in its document
    sentences: list[Span] = []
    attributes: dict[str, str] = {}
    sentence_attributes: list[dict[str, str]] = []  # one for each sentence, or none at all
    tokens: list[Span] = []  # only if its file was a list of tokens
    after_byte_order_mark: bool = False  # its text file began with one, which other files' offsets may count


class Mention(Struct, omit_defaults=True, gc=False):  # there are millions, and none is in a cycle
    """An annotation of a span of text.

    A mention with several spans is discontinuous. One with no span is a concept, which belongs to the whole document.
    """

    section: int  # in a document without sections, TITLE or ABSTRACT
    spans: list[Span]  # code points within the section, end exclusive
    text: str
    type: str = ""
    identifiers: list[str] = []  # as written; `split_identifiers` gives one for each concept
    score: float | None = None
    id: str = ""
    attributes: dict[str, str] = {}
    place: str = ""  # where the file states it, for messages
    given: bool = False  # handed to the systems with the text, as in a BioNLP .a1 file
    identifier_key: str = ""  # what the file calls the identifiers, such as MESH, if not "identifier"
    irregular_tags: str = ""  # the letters of its tokens' tags, such as II or BE, unless they follow IOB2

    @property
    def is_part(self) -> bool:
        """Whether it is one member of a composite mention, as BC5CDR's BioC files list them."""
        return self.attributes.get("CompositeRole") == "IndividualMention"


NOVEL = "novel"  # the attribute of a BioRED relation that is Novel or No


class Relation(Struct, omit_defaults=True):
    """An annotation that links mentions or concepts."""

    type: str
    arguments: list[tuple[str, str]]  # role, then a mention's id or a concept's identifier
    id: str = ""
    attributes: dict[str, str] = {}
    place: str = ""


class Event(Struct, omit_defaults=True):
    """Something that happens in the text, with the mention that triggers it and those that take part in it."""

    id: str
    type: str
    trigger: str  # a mention's id
    arguments: list[tuple[str, str]] = []  # role, then a mention's or an event's id; in the file's order
    attributes: dict[str, str] = {}
    place: str = ""


class Modification(Struct, omit_defaults=True):
    """A remark on an event, such as that it is negated."""

    id: str
    type: str  # such as Negation or Speculation
    target: str  # an event's id
    place: str = ""


class Equivalence(Struct, omit_defaults=True):
    """Mentions that name the same thing, such as a name and its abbreviation."""

    members: list[str]
    place: str = ""


class Label(Struct, omit_defaults=True):
    """A class of the whole document, such as its relevance or an experimental method."""

    name: str
    score: float | None = None
    place: str = ""
    rank: int | None = None
    type: str = ""  # in a server's response, which of its declared types the label answers, such as ACT


class Document(Struct, omit_defaults=True):
    """One text with its id and its annotations. A file of predictions may give the annotations without the text."""

    id: str
    sections: list[Section] = []
    mentions: list[Mention] = []
    relations: list[Relation] = []
    attributes: dict[str, str] = {}
    place: str = ""
    events: list[Event] = []
    modifications: list[Modification] = []
    equivalences: list[Equivalence] = []
    labels: list[Label] = []
    has_own_id: bool = True  # False if its file gives it none, so that it is named after the file
    token_places: list[str] = []  # where its file states each token, for messages

    @property
    def has_text(self) -> bool:
        return any(section.text for section in self.sections)

    @property
    def has_markup(self) -> bool:
        return any(getattr(self, layer) for layer in LAYERS)


# The lists of a Document that annotate its text.
LAYERS = ("mentions", "relations", "events", "modifications", "equivalences", "labels")


class Problem(Struct):
    """A warning about something doubtful that did not stop the work. `place` says where it is in the file."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


class Collection(Struct):
    """The documents of a file, with the warnings that reading it gave."""

    documents: list[Document] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    format: str = ""
    attributes: dict[str, str] = field(default_factory=dict)  # BioC's source, date, key and infons
    label_columns: list[str] = field(default_factory=list)  # if its file has a column for each label


class Fault(StrEnum):
    """The kinds of FormatError."""

    ENCODING = "encoding"
    JSON = "json"
    SYNTAX = "syntax"
    STRUCTURE = "structure"
    MISSING = "missing"
    VALUE = "value"


class FormatError(Exception):
    """A file cannot be read or written.

    A reader that continues after an error lists the other errors in `later`, and says whether it `reached_the_end`.
    """

    def __init__(
        self, fault: Fault, place: str, message: str, later: Sequence["FormatError"] = (), reached_the_end: bool = False
    ) -> None:
        super().__init__(str(Problem(place, message)))
        self.fault, self.place, self.message = fault, place, message
        self.later, self.reached_the_end = later, reached_the_end

    def within(self, name: str) -> "FormatError":
        """Return the same error with a file's name before its place."""
        later = [each.within(name) for each in self.later]
        return FormatError(self.fault, join_places(name, self.place), self.message, later, self.reached_the_end)


def join_places(name: str, place: str) -> str:
    return f"{name}, {place}" if name and place else name or place


def title_and_abstract(title: str, abstract: str) -> list[Section]:
    return [Section("title", title), Section("abstract", abstract, offset=len(title) + 1)]


def split_title(text: str) -> list[Section]:
    """Split a text into a title, which is its first line, and an abstract.

    A text that starts with a line break has no title. `layout.join_lines` gives the same string back.
    """
    title, _, abstract = text.partition("\n")
    if text and not title:
        return [Section("abstract", text)]
    return title_and_abstract(title, abstract) if abstract else title_and_abstract(text, "")


def find_section(sections: list[Section], offset: int) -> int:
    """Return the index of the section that contains an offset, which counts from the start of the document."""
    return max((index for index, section in enumerate(sections) if section.offset <= offset), default=0)


@lru_cache(maxsize=4096)
def format_type_name(text: str) -> str:
    """Spell a type as a server declares it, so that `Case report` becomes `CASE_REPORT`."""
    return "_".join(text.upper().replace("-", " ").split())


def normalise_type(name: str) -> str:
    """Normalise a type for comparison, so that `Cell line` equals `CELL_LINE`, and CTD's `chem` equals `chemical`."""
    key = re.sub(r"[\s_-]", "", name).casefold()
    return "chemical" if key == "chem" else key
