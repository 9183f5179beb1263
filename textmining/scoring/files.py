"""Scoring files, folders and uploads."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import attrgetter
from pathlib import Path

from textmining.files.format import FORMATS
from textmining.files.label_lists import read_list
from textmining.files.loader import load, without_paperwork
from textmining.files.sample import Sample
from textmining.files.sources import File, Source, Upload, files_of, name_of
from textmining.files.token_alignment import aligned_with
from textmining.model import Collection, Document, Fault, FormatError, Label, Mention, Problem, place_within, type_key
from textmining.scoring.options import OptionError, Options
from textmining.scoring.pipeline import score_documents
from textmining.scoring.results import Rejected, Score
from textmining.scoring.vocabulary import Vocabulary, read_concepts

Named = str | os.PathLike[str] | Upload
Annotations = Named | Collection | Iterable[Document]
Vocabularies = Named | Iterable[Named] | Vocabulary | None
LIST = "list"
_STRUCTURED = re.compile(r"\s*(<[?!a-z]|\{|\[\s*[{\]])")
# A PubTator title, a row with a section and offsets, a PubTator mention, a standoff mention.
_LOCATED = re.compile(
    r"^\S+\|[tT]\||[\t,;]\"?[TA](:\d+:\d+|(\"?[\t,;]\"?\d+){2}\"?[\t,;].)"
    r"|^\S+\t\d+\t\d+\t.*[^\W\d].*\t\w|^T\d+\t\S+ \d+ \d+"
)
LAYER_OF = {"mentions": "mentions", "concepts": "mentions", "act": "labels", "imt": "labels", "events": "events"}


def score_files(
    kind: str,
    gold: Annotations,
    runs: Sequence[Annotations],
    options: Options,
    vocabulary: Vocabulary | None = None,
    gold_format: str | None = None,
    format: str | None = None,
) -> list[Score]:
    """One score for each run. The gold is read once."""
    if vocabulary and kind != "concepts":
        raise OptionError(f"A vocabulary does not apply to {kind}.")
    expected = read_annotations(gold, kind, gold_format)
    if not expected.documents and isinstance(gold, str | os.PathLike | Upload):
        causes = "".join(f" {problem}" for problem in expected.problems[:1])
        raise FormatError(Fault.MISSING, name_of(_source(gold)), f"the gold is empty.{causes}")
    scores = []
    for run in runs:
        given = aligned_with(read_annotations(run, kind, format), expected.documents)
        answers = answers_in(given, kind)
        score = score_documents(kind, expected.documents, answers, options, vocabulary)
        if options.types and not score.documents:
            _require_types(options.types, [*expected.documents, *answers])
        doubts = _doubts(run, expected.documents, answers)
        score.warnings[:0] = [*doubts, *expected.problems, *given.problems]
        scores.append(score)
    return scores


def answers_in(run: Collection, kind: str) -> list[Document]:
    """Copies of the .txt and .a1 files are not an answer."""
    return [each for each in run.documents if kind != "events" or not each.place.endswith((".txt", ".a1"))]


def _doubts(run: Annotations, gold: list[Document], answers: list[Document]) -> list[Problem]:
    """Signs that the wrong file was named."""
    if not any(document.has_markup for document in answers):
        if isinstance(run, str | os.PathLike | Upload):
            return [Problem(name_of(_source(run)), "it holds no prediction.")]
        if isinstance(run, Collection) and run.format == "chemdner" and answers:
            return [Problem("", "The predictions were read as texts alone. A list is scored by its path, unread.")]
    elif _is_ranked(gold) and not _is_ranked(answers):
        return [Problem("", "The gold has ranks or confidences and the predictions have none. Are they swapped?")]
    return []


def _is_ranked(documents: list[Document]) -> bool:
    """By the first annotation of the first documents, since runs are long."""
    return any(
        any(each.score is not None or "rank" in each.attributes for each in document.mentions[:1])
        or any(each.score is not None or each.rank is not None for each in document.labels[:1])
        for document in islice(filter(attrgetter("has_markup"), documents), 100)
    )


def _require_types(wanted: Sequence[str], documents: list[Document]) -> None:
    found = sorted({mention.type for document in documents for mention in document.mentions if mention.type})
    if not {*map(type_key, wanted)} & {*map(type_key, found)}:
        hint = f" The types are: {', '.join(found)}." if found else ""
        raise OptionError(f"Nothing has the type {' or '.join(wanted)}.{hint}")


def read_annotations(source: Annotations, kind: str, format: str | None = None) -> Collection:
    """A gold or a run, in any format that can hold this kind."""
    if isinstance(source, Collection):
        return source
    if not isinstance(source, str | os.PathLike | Upload):
        return Collection(list(source))
    found = _source(source)
    may_be_list = format == LIST or (format is None and kind in ("concepts", "act", "imt"))
    if format == LIST and kind in ("mentions", "events"):
        raise OptionError(f"A list cannot hold {kind}.")
    collection = _read_list_or_corpus(found, kind, format) if may_be_list else load(found, format)
    _require_kind(collection, kind, name_of(found))
    return collection


def read_vocabulary(sources: Vocabularies) -> Vocabulary:
    """One or several of CTD's files, or a folder of them."""
    if isinstance(sources, Vocabulary):
        return sources
    listed = [sources] if isinstance(sources, str | os.PathLike | Upload) else sources or ()
    concepts = []
    for file in (file for source in listed for file in files_of(_source(source))):
        text = file.text()
        try:
            concepts += read_concepts(text)
        except FormatError as error:
            raise error.within(file.place) from None
    return Vocabulary(concepts)


def _source(source: Named) -> Source:
    return source if isinstance(source, Upload) else Path(source)


def _read_list_or_corpus(source: Source, kind: str, format: str | None) -> Collection:
    skipped: list[Problem] = []
    files = without_paperwork(files_of(source), skipped)
    if len(files) != 1:
        if kind == "concepts" and format != LIST and _may_be_corpus(files):
            return load(source)
        raise FormatError(Fault.STRUCTURE, name_of(source), f"it holds {len(files):,} files where one is expected.")
    file, text = files[0], files[0].text()
    if format != LIST and _is_corpus(text, kind):
        is_pipe = isinstance(source, Path) and not (source.is_file() or source.is_dir())  # it cannot be read again
        return load(Upload(file.place, file.data) if is_pipe else source)
    try:
        collection = read_list(text, kind)
    except Rejected as error:
        raise Rejected(
            [Problem(place_within(file.place, each.place), each.message) for each in error.problems]
        ) from None
    except FormatError as error:
        raise error.within(file.place) from None
    placed: list[Document | Label | Mention | Problem] = [*collection.problems]
    for document in collection.documents:
        placed += [document, *document.labels, *document.mentions]
    for item in placed:
        item.place = place_within(file.place, item.place)
    collection.problems[:0] = skipped
    return collection


def _may_be_corpus(files: list[File]) -> bool:
    return not files or any(
        _is_corpus(file.data[:200_000].decode("utf-8-sig", "replace"), "concepts") for file in files
    )


def _is_corpus(text: str, kind: str) -> bool:
    if _STRUCTURED.match(text):
        return True
    # An article's label and rank, such as T and 3, could pass for a place. Its scorer refuses any other label.
    if kind == "act":
        return False
    sample = Sample(text, "")
    is_located = any(_LOCATED.search(line[:500]) for line in sample.lines[:200])
    return is_located or any(format.rules_out_list(sample) for format in FORMATS.values())


def _require_kind(collection: Collection, kind: str, name: str) -> None:
    """A file of something else would otherwise score as a run that found nothing."""
    documents = collection.documents
    concepts = [each for document in documents for each in document.mentions] if kind == "concepts" else []
    if concepts and not any(each.text or each.identifiers for each in concepts):
        raise FormatError(Fault.MISSING, name, "it holds only offsets. A concept needs a name or an identifier.")
    if not documents or any(getattr(document, LAYER_OF[kind]) for document in documents):
        return
    if kind == "events" and collection.format != "standoff" and any(document.mentions for document in documents):
        raise FormatError(
            Fault.STRUCTURE, name, f"it is {collection.format}, with no events. Name a folder of .a2 files."
        )
    if kind in ("act", "imt") and any(document.mentions for document in documents):
        raise FormatError(Fault.STRUCTURE, name, f"it holds mentions ({collection.format}), not labels of articles.")
    if collection.format == "drugprot":
        raise FormatError(Fault.STRUCTURE, name, f"it is a table of DrugProt or ChemProt with no {LAYER_OF[kind]}.")
    if collection.format in ("text", "chemdner", "pubmed-xml"):
        message = f"it reads as texts ({collection.format}), with no {LAYER_OF[kind]}."
        example = " A row of mentions is like: 26094, a tab, then T:27:37." if kind == "mentions" else ""
        raise FormatError(Fault.STRUCTURE, name, message + example)
