"""Plain text: one document, named after its file and kept character for character."""

from pathlib import PurePath

from textmining.files.layout import flat_text
from textmining.model import Collection, Document, split_title


def read(text: str, name: str) -> Collection:
    return Collection([Document(PurePath(name).stem, split_title(text))] if text.strip() else [])


def write(collection: Collection) -> dict[str, str]:
    return {f"{document.id}.txt": flat_text(document) for document in collection.documents}
