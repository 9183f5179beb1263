"""Lists the mentions and labels of a response one by one, as the checks, the tables and the API need them."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from textmining.files import layout
from textmining.identifiers import join_identifiers
from textmining.model import TITLE, Document, Label, Mention, Section, normalise_type

TOKENS = "tokens"  # the attribute of a response's document that says how many tokens a language model used for it


class SentAnnotation(Struct, frozen=True):
    """A mention or a label, with its document and the place that the server gave it."""

    document_id: str
    source: Mention | Label
    text: str
    section: str = ""  # T for the title, A for the abstract, and empty for a concept or a label
    init: int = 0  # this and `end` include `section_offset`
    end: int = 0
    section_offset: int = 0

    @property
    def type(self) -> str:
        return self.source.type

    @property
    def score(self) -> float | None:
        return self.source.score

    @property
    def identifier(self) -> str | None:
        if isinstance(self.source, Label):
            return None
        return join_identifiers(self.source.identifiers) or None

    @property
    def rank(self) -> int | None:
        return self.source.rank if isinstance(self.source, Label) else None

    @property
    def pieces(self) -> list[tuple[int, int]]:
        """The spans of a discontinuous mention, counted like `init`. Other annotations have none."""
        if isinstance(self.source, Label) or len(self.source.spans) < 2:
            return []
        return [(start + self.section_offset, end + self.section_offset) for start, end in self.source.spans]

    def mask(self, hide_secrets: Callable[[str], str]) -> "SentAnnotation":
        source = replace(self.source, type=hide_secrets(self.type))
        if isinstance(source, Mention) and self.identifier:
            source.identifiers = [hide_secrets(self.identifier)]
        return replace(self, source=source, text=hide_secrets(self.text))


def rename_types(documents: list[Document], type_map: Mapping[str, str]) -> list[Document]:
    """Apply a server's map of type names to its mentions, relations and labels, in place."""
    names = {normalise_type(old): new for old, new in type_map.items()}
    for document in documents if names else ():
        for mention in document.mentions:
            mention.type = names.get(normalise_type(mention.type), mention.type)
        for relation in document.relations:
            relation.type = names.get(normalise_type(relation.type), relation.type)
        for label in document.labels:
            label.name = names.get(normalise_type(label.name), label.name)
    return documents


def list_annotations(documents: Iterable[Document]) -> list[SentAnnotation]:
    annotations = []
    for document in documents:
        annotations += [_place_mention(document, mention) for mention in document.mentions]
        annotations += [SentAnnotation(document.id, label, label.name) for label in document.labels]
    return annotations


def _place_mention(document: Document, mention: Mention) -> SentAnnotation:
    if not mention.spans:
        return SentAnnotation(document.id, mention, mention.text)
    offset = document.sections[mention.section].offset if document.sections else 0
    init, end = layout.get_extent(mention)
    letter = "T" if mention.section == TITLE else "A"
    return SentAnnotation(document.id, mention, mention.text, letter, init + offset, end + offset, offset)


def build_documents(annotations: Iterable[tuple[str, int, Mention | Label]]) -> list[Document]:
    """Group annotations, each given after its document's id and its section's offset, without changing their order.

    An id therefore appears more than once if the server mixed the annotations of several documents.
    """
    documents: list[Document] = []
    last_key = None
    for document_id, offset, annotation in annotations:
        if (document_id, offset) != last_key:
            last_key = document_id, offset
            sections = [Section("title", "", offset), Section("abstract", "", offset)] if offset else []
            documents.append(Document(document_id, sections))
        if isinstance(annotation, Label):
            documents[-1].labels.append(annotation)
        else:
            documents[-1].mentions.append(annotation)
    return documents
