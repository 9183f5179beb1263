"""Plain text: one document, named after its file. The first line is the title."""

from pathlib import PurePath

from documents.formats.layout import flat_text
from documents.formats.model import Collection, Document, title_and_abstract
from documents.formats.syntax import lines


def read(text: str, name: str) -> Collection:
    title, *rest = lines(text.strip())
    if not title:
        return Collection()
    return Collection([Document(PurePath(name).stem, title_and_abstract(title.strip(), "\n".join(rest).strip()))])


def write(collection: Collection) -> dict[str, str]:
    return {f"{document.id}.txt": flat_text(document) + "\n" for document in collection.documents}
