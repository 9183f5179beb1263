"""The way out: the table of formats that are written, and a collection as files in one of them."""

import gzip
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from textmining.files import layout
from textmining.files.loader import attach_texts
from textmining.files.losses import losses
from textmining.files.mention_checks import check_mentions
from textmining.files.sources import File
from textmining.files.syntax import shown
from textmining.formats import READERS, becalm, drugprot, label_studio, medprocner, plain, pubtator
from textmining.formats.bioc import writer as bioc_writer
from textmining.formats.chemdner import writer as chemdner_writing
from textmining.formats.conll import writer as conll_writing
from textmining.formats.jsonl import writer as jsonl_writing
from textmining.formats.pubannotation import writer as pubannotation_writing
from textmining.formats.standoff import reader
from textmining.formats.standoff import writer as standoff_writing
from textmining.model import Collection, Document, Fault, FormatError, Problem


def _lacks_text(document: Document) -> bool:
    return not document.has_text


def _lacks_sections(document: Document) -> bool:
    return layout.counts_from_start(document) and bool(document.mentions)


def _lacks_mention_texts(document: Document) -> bool:
    return not document.has_text and any(each.spans and not each.text for each in document.mentions)


class Writer(NamedTuple):
    write: Callable[[Collection], str | dict[str, str]]  # one file, or several by name
    suffix: str
    media_type: str
    needs_text: tuple[Callable[[Document], bool], ...] = ()  # when a document cannot be written without its text
    unfit_in_id: str = r"[\x00-\x1f]"


_CELL = r'^[#\s]|["\x00-\x1f]|\s$'
_FILE_NAME = r'^\.|[/\\:*?"<>|\x00-\x1f]'
_TSV, _JSON, _ZIP = "text/tab-separated-values", "application/json", "application/zip"
_BECALM_NEEDS = (_lacks_sections, _lacks_mention_texts)
WRITERS = {
    "bioc-xml": Writer(bioc_writer.write_xml, ".xml", "application/xml"),
    "bioc-json": Writer(bioc_writer.write_json, ".json", _JSON),
    "pubtator": Writer(pubtator.write, ".txt", "text/plain", (layout.lacks_title_length,), r'^#|[\s|"\x00]'),
    "becalm-json": Writer(becalm.write_json, ".json", _JSON, _BECALM_NEEDS),
    "becalm-tsv": Writer(becalm.write_tsv, ".tsv", _TSV, _BECALM_NEEDS, _CELL),
    "chemdner": Writer(chemdner_writing.write, ".tsv", _TSV, (_lacks_sections,), _CELL + r"|[\s,;|]"),
    "pubannotation": Writer(pubannotation_writing.write, ".json", _JSON, (layout.lacks_title_length,)),
    "standoff": Writer(standoff_writing.write, ".zip", _ZIP, (layout.lacks_title_length,), _FILE_NAME),
    "jsonl": Writer(jsonl_writing.write, ".jsonl", "application/jsonl"),
    "conll": Writer(conll_writing.write, ".conll", "text/plain", (_lacks_text,), r'["\x00-\x1f]|\s$'),
    "label-studio": Writer(label_studio.write, ".json", _JSON, (_lacks_text,)),
    "drugprot": Writer(drugprot.write, ".tsv", _TSV, (layout.lacks_title_length,), _CELL + r"|[\s,;|]"),
    "medprocner": Writer(medprocner.write, ".tsv", _TSV, (layout.lacks_title_length,), _CELL + r"|[\s,;|]"),
    "text": Writer(plain.write, ".zip", _ZIP, (_lacks_text,), _FILE_NAME),
}


class Written(NamedTuple):
    """What to send or save, and warnings of what it could not hold."""

    content: str | dict[str, str]
    problems: list[Problem]
    suffix: str
    media_type: str

    @property
    def data(self) -> bytes:
        """The file, or a zip of the files."""
        return self.content.encode() if isinstance(self.content, str) else _zipped(self.content)

    def with_notice(self, name: str, *notes: str) -> "Written":
        """A zip of the content and a file NOTICE, which has the notes and the warnings."""
        files = self.content if isinstance(self.content, dict) else {name + self.suffix: self.content}
        notice = "\n".join([*notes, *map(str, self.problems[:50])]) + "\n"
        # A document may be called NOTICE, but none can have a file without a suffix.
        return Written({"NOTICE": notice, **files}, [], ".zip", _ZIP)

    def save(self, path: Path) -> None:
        """A name in .zip or .gz is packed so. Several files otherwise make a folder."""
        suffix, content = path.suffix.lower(), self.content
        if isinstance(content, dict) and len(content) == 1 and path.name.endswith(Path(next(iter(content))).suffix):
            [content] = content.values()
        try:
            if suffix == ".zip":
                path.write_bytes(_zipped({path.stem + self.suffix: content} if isinstance(content, str) else content))
            elif isinstance(content, str):
                path.write_bytes(gzip.compress(content.encode(), mtime=0) if suffix == ".gz" else content.encode())
            else:
                path.mkdir(exist_ok=True)
                for name, text in content.items():
                    (path / name).write_bytes(text.encode())
        except OSError as error:
            cause = (
                "it is a file, and this format needs a folder or a .zip"
                if path.is_file() and isinstance(error, FileExistsError)
                else error.strerror
            )
            raise FormatError(Fault.VALUE, str(error.filename or path), f"cannot be written: {cause}.") from None


def write(collection: Collection, format: str, *, beside: Written | None = None) -> Written:
    """`beside` is a table of texts that is delivered too, so that what it holds is not lost."""
    source, written = _composed(collection, format)
    kept = _read_back(written.content, format)
    if beside:
        texts, held = _read_back(beside.content, "chemdner"), {each.id for each in kept.documents}
        attach_texts(Collection([each for each in kept.documents if not each.has_text]), texts)
        kept.documents += [each for each in texts.documents if each.id not in held]
    return written._replace(problems=written.problems + losses(source, kept, format))


def write_unchecked(collection: Collection, format: str) -> Written:
    """For where no warning can be shown. Reading the file back to see what it lost takes longer than writing it."""
    return _composed(collection, format)[1]


def _composed(collection: Collection, format: str) -> tuple[Collection, Written]:
    if (writer := WRITERS.get(format)) is None:
        raise FormatError(Fault.VALUE, "", f"{format!r} is not one of the formats written: {', '.join(WRITERS)}.")
    problems: list[Problem] = []
    documents = _with_fit_ids(_writable(collection.documents, format, problems), format, problems)
    source = replace(collection, documents=documents)
    return source, Written(writer.write(source), problems, writer.suffix, writer.media_type)


def write_texts(collection: Collection) -> Written:
    """The table of texts that goes with a table of annotations. `write` tells what the two lose together."""
    documents = [each for each in collection.documents if each.has_text]
    if not documents:
        raise FormatError(Fault.MISSING, "", "there are no texts to save.")
    problems: list[Problem] = []
    content = chemdner_writing.write_texts(Collection(_with_fit_ids(documents, "chemdner", problems)))
    return Written(content, problems, ".tsv", _TSV)


def _writable(documents: list[Document], format: str, problems: list[Problem]) -> list[Document]:
    kept: list[Document] = []
    lacking: list[Document] = []
    for document in documents:
        (lacking if any(test(document) for test in WRITERS[format].needs_text) else kept).append(document)
    if lacking and not any(document.has_text for document in documents):
        message = f"{format} needs the text of document {lacking[0].id}, which the file lacks. Name it with --texts."
        raise FormatError(Fault.MISSING, lacking[0].place, message)
    for document in lacking:
        problems.append(Problem(document.place, f"left out document {document.id}: {format} needs its text."))
    if format.startswith("bioc") and (unplaced := next(filter(layout.lacks_title_length, kept), None)):
        message = "without the texts, offsets count from the start of each passage. Name the texts with --texts."
        problems.append(Problem(unplaced.place, message))
    return kept


def require_distinct_ids(ids: Iterable[str], format: str) -> None:
    """For a collection that is written in parts. Escaping can make two ids one."""
    _with_fit_ids([Document(id) for id in ids], format, [])


def _with_fit_ids(documents: list[Document], format: str, problems: list[Problem]) -> list[Document]:
    unfit, found, taken = re.compile(WRITERS[format].unfit_in_id), [], set()
    for document in documents:
        id = unfit.sub(lambda match: f"%{ord(match[0]):02X}", document.id)
        if id != document.id:
            message = f"{format} cannot hold the document id {shown(document.id)}: it is written as {id}."
            problems.append(Problem(document.place, message))
        if id in taken:
            raise FormatError(Fault.VALUE, document.place, f"two documents have the id {id}.")
        taken.add(id)
        found.append(replace(document, id=id))
    return found


def _read_back(content: str | dict[str, str], format: str) -> Collection:
    try:
        if isinstance(content, str):
            collection = READERS[format](content, "")
        elif format == "standoff":
            collection = reader.read_files(File(name, name, text.encode()) for name, text in content.items())
        else:
            parts = (READERS[format](text, name) for name, text in content.items())
            collection = Collection([document for part in parts for document in part.documents])
    except FormatError as error:
        raise FormatError(error.fault, "", f"this cannot be written as {format}: {error.message}") from None
    for document in collection.documents:
        if document.has_text:
            check_mentions(document)
    return collection


def _zipped(files: dict[str, str]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        add_to_zip(archive, files)
    return data.getvalue()


def add_to_zip(archive: zipfile.ZipFile, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        member = zipfile.ZipInfo(name)  # undated, so that the same corpus is the same file
        member.external_attr = 0o644 << 16
        archive.writestr(member, text, zipfile.ZIP_DEFLATED)
