"""A corpus from a file or folder, with its gold joined to it and checked against the text."""

import gzip
import zlib
from pathlib import Path

from documents import formats
from documents.formats.model import Collection, Document, Fault, FormatError, Mention, Problem, place_within
from documents.formats.offsets import covered, from_units
from documents.formats.syntax import shown

MAX_FILE_BYTES = 1024**3


def load_corpus(path: Path, gold: Path | None = None, format: str | None = None) -> Collection:
    corpus = _load(path, format)
    if not any(section.text for document in corpus.documents for section in document.sections):
        message = (
            "it holds annotations but no texts. Name the texts as the corpus, and this as its gold."
            if any(document.mentions for document in corpus.documents)
            else "it holds no document with text."
        )
        raise FormatError(Fault.STRUCTURE, str(path), message)
    _drop_repeats(corpus)
    if gold:
        _join_gold(corpus, _load(gold, None), gold)
    for document in corpus.documents:
        if not any(section.text.strip() for section in document.sections):
            corpus.problems.append(Problem(document.place, f"document {document.id} has no text."))
        corpus.problems.extend(filter(None, (_align(document, mention) for mention in document.mentions)))
    return corpus


def _load(path: Path, format: str | None) -> Collection:
    if not path.is_dir():
        return _load_file(path, format)
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    parts = [_load_file(file, format) for file in files]
    return Collection(
        [document for part in parts for document in part.documents],
        [problem for part in parts for problem in part.problems],
        ", ".join(sorted({part.format for part in parts})),
    )


def _load_file(path: Path, format: str | None) -> Collection:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise FormatError(Fault.MISSING, str(path), f"cannot be read: {cause}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise FormatError(Fault.VALUE, str(path), "it is larger than 1 GiB. Split it into a folder of files.")
    try:
        collection = formats.read(data, path.name.removesuffix(".gz"), format)
    except FormatError as error:
        raise error.within(str(path)) from None
    mentions = [mention for document in collection.documents for mention in document.mentions]
    placed: list[Document | Mention | Problem] = [*collection.documents, *mentions, *collection.problems]
    for item in placed:
        item.place = place_within(str(path), item.place)
    return collection


def _texts(document: Document) -> list[str]:
    return [section.text for section in document.sections]


def _markup(document: Document) -> object:
    return [(each.section, each.spans, each.type, each.identifiers) for each in document.mentions], document.relations


def _drop_repeats(corpus: Collection) -> None:
    first: dict[str, Document] = {}
    for document in corpus.documents:
        if (earlier := first.setdefault(document.id, document)) is document:
            continue
        if (_texts(earlier), _markup(earlier)) != (_texts(document), _markup(document)):
            message = f"document {document.id} differs from the one of that id at {earlier.place}."
            raise FormatError(Fault.VALUE, document.place, message)
        corpus.problems.append(Problem(document.place, f"document {document.id} is repeated; it is kept once."))
    corpus.documents = list(first.values())


def _join_gold(corpus: Collection, gold: Collection, path: Path) -> None:
    by_id = {document.id: document for document in corpus.documents}
    if not any(each.mentions or each.relations for each in gold.documents if each.id in by_id):
        raise FormatError(Fault.STRUCTURE, str(path), "it holds no annotation on any document of the corpus.")
    if any(document.mentions or document.relations for document in corpus.documents):
        corpus.problems.append(Problem(str(path), "this gold replaces the annotations in the corpus file."))
    for document in corpus.documents:
        document.mentions, document.relations = [], []
    corpus.problems += gold.problems
    for source in gold.documents:
        if (target := by_id.get(source.id)) is None:
            corpus.problems.append(Problem(source.place, f"document {source.id} is not in the corpus; left out."))
        else:
            target.mentions += source.mentions
            target.relations += source.relations


def _align(document: Document, mention: Mention) -> Problem | None:
    """Check a mention against the text, converting the byte offsets that BioC's specification asks for."""
    if not mention.spans:
        return None
    text = document.sections[mention.section].text if mention.section < len(document.sections) else ""
    in_bytes = [from_units(text, span, "utf-8") or (0, 0) for span in mention.spans]
    for spans in (mention.spans, in_bytes) if mention.text else (mention.spans,):
        pieces = [covered(text, span) or "" for span in spans]
        if all(pieces) and (not mention.text or _squeezed("".join(pieces)) == _squeezed(mention.text)):
            if len(pieces) == 1 and mention.text and len(pieces[0]) != len(mention.text):
                continue
            mention.spans, mention.text = spans, mention.text or " ".join(pieces)
            return None
    found = " ".join(covered(text, span) or "" for span in mention.spans)
    if not found.strip():
        return Problem(mention.place, f"the offsets of {shown(mention.text)} cover no text of its section.")
    return Problem(mention.place, f"these offsets cover {shown(found)}, not {shown(mention.text)}.")


def _squeezed(text: str) -> str:
    return "".join(text.split())
