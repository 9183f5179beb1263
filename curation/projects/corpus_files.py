"""Reads a project's corpus from uploaded files: plain text, HTML, XML or any corpus format."""

from collections.abc import Sequence

from textmining.files import markup_text
from textmining.files.corpus import drop_repeats
from textmining.files.format import list_readable
from textmining.files.loader import load_files, skip_non_documents
from textmining.files.sources import File, Upload, read_files
from textmining.model import Collection, Document, Fault, FormatError, Problem, join_places

_MARKUP = {"html": markup_text.read_html, "xml": markup_text.read_xml}
FORMATS = (*_MARKUP, *list_readable())
MAX_CHARACTERS = 1_000_000
MAX_ID_LENGTH = 200
# A browser saves these files beside a web page.
_PAGE_PARTS = (".css", ".js", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".woff", ".woff2", ".download")


def read_corpus(uploads: Sequence[Upload], format: str | None, max_bytes: int) -> Collection:
    problems: list[Problem] = []
    files: list[File] = []
    for upload in uploads:
        files += read_files(upload, max_bytes)
        if sum(len(file.data) for file in files) > max_bytes:
            raise FormatError(Fault.VALUE, upload.name, f"unpacked, the files pass {max_bytes / 1024**2:g} MiB.")
    ours: list[File] = []
    documents: list[Document] = []
    for file in skip_non_documents(files, problems):
        if file.name.lower().endswith(_PAGE_PARTS) and len(files) > 1:
            problems.append(Problem(file.place, "skipped: by its name, it is not a document."))
        elif (kind := format or markup_text.detect_markup(file.text(), file.name)) in _MARKUP:
            documents += _read_markup(file, kind, problems)
        else:
            ours.append(file)
    corpus = load_files(ours, format, problems) if ours else Collection(problems=problems)
    corpus.documents += documents
    drop_repeats(corpus)
    return _check_documents(corpus)


def _read_markup(file: File, kind: str, problems: list[Problem]) -> list[Document]:
    text = file.text()
    try:
        documents = _MARKUP[kind](text, file.name)
    except FormatError as error:
        raise error.within(file.place) from None
    for document in documents:
        document.place = join_places(file.place, document.place)
    if not documents:
        problems.append(Problem(file.place, "skipped: it holds no text."))
    return documents


def _check_documents(corpus: Collection) -> Collection:
    kept = []
    for document in corpus.documents:
        if len(document.id) > MAX_ID_LENGTH:
            raise FormatError(Fault.VALUE, document.place, f"a document's id may have {MAX_ID_LENGTH} characters.")
        if sum(len(section.text) for section in document.sections) > MAX_CHARACTERS:
            message = f"document {document.id} has over {MAX_CHARACTERS:,} characters. Split it."
            raise FormatError(Fault.VALUE, document.place, message)
        if any(section.text.strip() for section in document.sections):
            kept.append(document)
        else:
            corpus.problems.append(Problem(document.place, f"document {document.id} has no text; left out."))
    if not kept:
        raise FormatError(Fault.STRUCTURE, "", "The files hold no document with text.")
    corpus.documents = kept
    return corpus
