"""Loads stored corpora and annotation sets into the document model of `textmining`."""

from typing import Any

import msgspec

from documents.models import AnnotationSet, Corpus, Document, Markup
from textmining import model


def load_collection(corpus: Corpus, annotations: AnnotationSet | None = None) -> model.Collection:
    """Return the documents in order, with the ids that they had in their file."""
    markups = {markup.document_id: markup for markup in annotations.markups.all()} if annotations else {}
    members = corpus.members.order_by("position").select_related("document")
    documents = [load_document(member.document, markups.get(member.document_id)) for member in members]
    return model.Collection(documents, attributes=corpus.attributes)


def load_document(document: Document, markup: Markup | None = None) -> model.Document:
    fields: dict[str, Any] = {
        "id": document.source_id,
        "sections": document.sections,
        "attributes": document.attributes,
    }
    if markup:
        fields |= {"mentions": markup.mentions, "relations": markup.relations, **markup.rest}
        pairs = zip(fields["sections"], document.sections, strict=True)
        fields["sections"] = [section | {"text": stored["text"]} for section, stored in pairs]
    return msgspec.convert(fields, model.Document)
