"""Loads a corpus: each document once, with its text, and with the annotations of a separate file joined to it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from textmining.files.disk_lists import DocumentsById, edit_each, list_like
from textmining.files.loader import add_annotations, attach_texts, find_given_mentions, load
from textmining.files.sources import Source, get_source_name
from textmining.files.token_alignment import align_with_texts
from textmining.model import LAYERS, Collection, Document, Fault, FormatError, Mention, Problem
from textmining.progress import track


def load_corpus(source: Source, *, on_disk: bool = False) -> Collection:
    return warn_of_empty_texts(load_texts(source, None, on_disk=on_disk))


def attach_annotations(corpus: Collection, gold: Collection, name: str, *, keep_given: bool = False) -> Collection:
    """Replace the corpus's annotations by the gold. With `keep_given`, every document keeps its given mentions."""
    gold, before = align_with_texts(gold, corpus.documents), DocumentsById(corpus.documents)
    if not any(document.has_markup for document in gold.documents if document.id in before):
        raise FormatError(Fault.STRUCTURE, name, "it holds no annotation on any document of the corpus.")

    def list_given(document: Document) -> list[Mention]:
        return [mention for mention in document.mentions if mention.given and keep_given]

    if any(sum(len(getattr(each, layer)) for layer in LAYERS) > len(list_given(each)) for each in corpus.documents):
        corpus.problems.append(Problem(name, "this gold replaces the annotations in the corpus file."))
    for unknown in replace_annotations(corpus, gold):
        corpus.problems.append(Problem(unknown.place, f"document {unknown.id} is not in the corpus; left out."))
    for document in edit_each(corpus.documents) if keep_given else ():
        if not any(mention.given for mention in document.mentions):
            document.mentions[:0] = list_given(before[document.id])
    return warn_of_empty_texts(corpus)


def move_mentions(texts: Collection, gold: Collection) -> None:
    """Keep the mentions that came with the texts, for a gold that has only relations or labels."""
    for document in (each for each in edit_each(texts.documents) if each.mentions):
        gold.documents.append(Document(document.id, document.sections, document.mentions))
        document.mentions = []


def warn_of_empty_texts(corpus: Collection) -> Collection:
    for document in track(corpus.documents, "Checking the texts"):
        if not any(section.text.strip() for section in document.sections):
            corpus.problems.append(Problem(document.place, f"document {document.id} has no text."))
    return corpus


def load_annotated(
    source: Source, format: str | None = None, texts: Source | None = None, *, on_disk: bool = False
) -> Collection:
    """Load a file that may lack its texts. With `texts`, the result has every document of those, in their order."""
    annotations = load(source, format, on_disk=on_disk)
    if texts is None:
        drop_repeats(annotations)
        return annotations
    corpus = load_texts(texts, None, on_disk=on_disk)
    annotations = align_with_texts(annotations, corpus.documents)
    text_ids = {each.id for each in corpus.documents}
    if annotations.documents and not any(each.id in text_ids for each in annotations.documents):
        message = f"it has the text of no document in {get_source_name(source)}, such as {annotations.documents[0].id}."
        raise FormatError(Fault.MISSING, get_source_name(texts), message)
    for unknown in replace_annotations(corpus, annotations):
        corpus.problems.append(Problem(unknown.place, f"document {unknown.id} is not in {get_source_name(texts)}."))
        corpus.documents.append(unknown)
    corpus.format = annotations.format
    return corpus


def serialise_annotations(document: Document) -> dict[str, list[Any]]:
    """Return each layer as plain data, without the places in the file that it came from."""
    return {
        layer: [msgspec.to_builtins(msgspec.structs.replace(item, place="")) for item in getattr(document, layer)]
        for layer in LAYERS
    }


def load_texts(
    source: Source, format: str | None, max_bytes: int | None = None, *, on_disk: bool = False
) -> Collection:
    corpus = load(source, format, max_bytes=max_bytes, on_disk=on_disk)
    if not any(document.has_text for document in corpus.documents):
        message = (
            "it holds annotations but no texts. Name the texts as the corpus, and this as its gold."
            if any(document.has_markup for document in corpus.documents)
            else "it holds no document with text."
        )
        raise FormatError(Fault.STRUCTURE, get_source_name(source), message)
    drop_repeats(corpus)
    return corpus


def _build_comparison_key(document: Document) -> object:
    """Return what must be equal in two copies of one document."""
    annotations = serialise_annotations(document)
    annotations["mentions"] = [(each.section, each.spans, each.type, each.identifiers) for each in document.mentions]
    return [section.text for section in document.sections], annotations


def drop_repeats(corpus: Collection) -> None:
    """Keep the first of several equal documents. Refuse different documents that have the same id."""
    first: dict[str, int] = {}
    for position, document in enumerate(track(corpus.documents, "Checking the ids")):
        if first.setdefault(document.id, position) == position:
            continue
        earlier = corpus.documents[first[document.id]]
        if _build_comparison_key(earlier) != _build_comparison_key(document):
            message = f"document {document.id} differs from the one of that id at {earlier.place}."
            raise FormatError(Fault.VALUE, document.place, message)
        corpus.problems.append(Problem(document.place, f"document {document.id} is repeated; it is kept once."))
    if len(first) < len(corpus.documents):
        corpus.documents = list_like(corpus.documents, (corpus.documents[position] for position in first.values()))


def replace_annotations(corpus: Collection, annotations: Collection) -> list[Document]:
    """Replace the corpus's annotations, and return the annotated documents that it lacks. Both arguments change."""
    attach_texts(annotations, corpus)
    corpus.problems += annotations.problems
    corpus.attributes |= annotations.attributes
    texts = DocumentsById(corpus.documents)
    positions: dict[str, list[int]] = {}
    unknown: list[Document] = list_like(annotations.documents)
    for position, document in enumerate(annotations.documents):
        if document.id in texts:
            positions.setdefault(document.id, []).append(position)
        else:
            unknown.append(document)

    def join_each() -> Iterator[Document]:
        for text in track(texts.values(), "Joining annotations to texts"):
            target = Document(text.id, text.sections, attributes=text.attributes, place=text.place)
            for document in (annotations.documents[position] for position in positions.get(text.id, ())):
                if not target.has_text:
                    target.sections = document.sections
                add_annotations(target, find_given_mentions(document, text))
                add_annotations(target, document)
            yield target

    corpus.documents = list_like(corpus.documents, join_each())
    return unknown
