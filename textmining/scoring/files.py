"""Reads gold, runs and vocabularies from files, folders or uploads, and scores them."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from textmining.files.format import FORMATS, Sample
from textmining.files.loader import attach_texts, load, skip_non_documents
from textmining.files.sources import File, Source, Upload, get_source_name, read_files
from textmining.model import (
    Collection,
    Document,
    Fault,
    FormatError,
    Label,
    Mention,
    Problem,
    join_places,
    normalise_type,
)
from textmining.scoring.document_index import DocumentIndex, align_and_index
from textmining.scoring.label_lists import LIST, ListLayout, read_list
from textmining.scoring.options import OptionError, Options
from textmining.scoring.pipeline import score_documents, warn_of_unscored_layers
from textmining.scoring.results import Rejected, Score
from textmining.scoring.vocabulary import Vocabulary, read_concepts
from textmining.tasks import get_kind

FileSource = str | os.PathLike[str] | Upload
Annotations = FileSource | Collection | Iterable[Document]
Vocabularies = FileSource | Iterable[FileSource] | Vocabulary | None
_STRUCTURED = re.compile(r"\s*(<[?!a-z]|\{|\[\s*[{\]])")
# A PubTator title, a row with a section and offsets, a PubTator mention, a standoff mention.
_LOCATED = re.compile(
    r"^\S+\|[tT]\||[\t,;]\"?[TA](:\d+:\d+|(\"?[\t,;]\"?\d+){2}\"?[\t,;].)"
    r"|^\S+\t\d+\t\d+\t.*[^\W\d].*\t\w|^T\d+\t\S+ \d+ \d+"
)


def score_files(
    kind: str,
    gold: Annotations,
    runs: Sequence[Annotations],
    options: Options,
    vocabulary: Vocabulary | None = None,
    gold_format: str | None = None,
    format: str | None = None,
    entities: FileSource | None = None,
    *,
    keep_items: bool = True,
) -> list[Score]:
    """Return one score for each run. The gold is read once. Without `keep_items`, the documents stay on disk."""
    task_kind = get_kind(kind)
    if vocabulary and not task_kind.takes_vocabulary:
        raise OptionError(f"A vocabulary does not apply to {kind}.")
    if entities and not task_kind.takes_entities:
        raise OptionError(f"A file of entities does not apply to {kind}.")
    expected = read_annotations(gold, kind, gold_format, on_disk=not keep_items)
    if not expected.documents and isinstance(gold, str | os.PathLike | Upload):
        causes = "".join(f" {problem}" for problem in expected.problems[:1])
        raise FormatError(Fault.MISSING, get_source_name(_convert_to_source(gold)), f"the gold is empty.{causes}")
    if entities:
        expected = add_entities(expected, _convert_to_source(entities))
    index = DocumentIndex(expected.documents)
    scores, unscored = [], warn_of_unscored_layers(kind, index)
    for run in runs:
        given, answered = align_and_index(read_annotations(run, kind, format, on_disk=not keep_items), index)
        if faults := list(task_kind.find_file_faults(given, options)):
            raise Rejected(faults)
        if (answers := task_kind.select_answers(given)) is not given.documents:
            answered = DocumentIndex(answers)
        score = score_documents(kind, index, answered, options, vocabulary, keep_items=keep_items)
        if options.types and not score.documents:
            _require_types(options.types, chain(expected.documents, answers), task_kind.layer)
        warnings = _warn_of_wrong_file(run, expected.documents, answers)
        score.warnings[:0] = [*warnings, *unscored, *expected.problems, *given.problems]
        scores.append(score)
    return scores


def add_entities(gold: Collection, source: Source) -> Collection:
    """Return the gold with the mentions of another file in place of its own."""
    entities = load(source)
    if not any(document.mentions for document in entities.documents):
        raise FormatError(Fault.MISSING, get_source_name(source), "it holds no entities.")
    attach_texts(entities, gold)
    # Scoring joins the documents that have one id.
    documents = [Document(each.id, each.sections, each.mentions, place=each.place) for each in entities.documents]
    documents += [replace(each, mentions=[]) for each in gold.documents]
    return replace(gold, documents=documents, problems=gold.problems + entities.problems)


def _warn_of_wrong_file(run: Annotations, gold: list[Document], answers: list[Document]) -> list[Problem]:
    """Return warnings if it looks as though the user named the wrong file."""
    if not any(document.has_markup for document in answers):
        if isinstance(run, str | os.PathLike | Upload):
            return [Problem(get_source_name(_convert_to_source(run)), "it holds no prediction.")]
        format = FORMATS.get(run.format) if isinstance(run, Collection) else None
        if format and format.has_separate_texts and answers:
            return [Problem("", "The predictions were read as texts alone. A list is scored by its path, unread.")]
    elif _is_ranked(gold) and not _is_ranked(answers):
        return [Problem("", "The gold has ranks or confidences and the predictions have none. Are they swapped?")]
    return []


def _is_ranked(documents: list[Document]) -> bool:
    """Return whether there are ranks or confidences. Runs are long, so only their beginning is looked at."""
    return any(
        any(each.score is not None or "rank" in each.attributes for each in document.mentions[:1])
        or any(each.score is not None or each.rank is not None for each in document.labels[:1])
        for document in islice(filter(attrgetter("has_markup"), documents), 100)
    )


def _require_types(wanted: Sequence[str], documents: Iterable[Document], layer: str) -> None:
    found = sorted({item.type for document in documents for item in getattr(document, layer) if item.type})
    if not {*map(normalise_type, wanted)} & {*map(normalise_type, found)}:
        hint = f" The types are: {', '.join(found)}." if found else ""
        raise OptionError(f"Nothing has the type {' or '.join(wanted)}.{hint}")


def read_annotations(source: Annotations, kind: str, format: str | None = None, *, on_disk: bool = False) -> Collection:
    """Read a gold or a run, in any format that can hold this kind."""
    if isinstance(source, Collection):
        return source
    if not isinstance(source, str | os.PathLike | Upload):
        return Collection(list(source))
    found = _convert_to_source(source)
    task_kind = get_kind(kind)
    if task_kind.list_layout and format in (None, LIST):
        collection = _read_list_or_corpus(found, task_kind.list_layout, format, on_disk)
    elif format == LIST:
        raise OptionError(f"A list cannot hold {kind}.")
    else:
        collection = load(found, format, on_disk=on_disk)
    task_kind.check_file(collection, get_source_name(found))
    return collection


def read_vocabulary(sources: Vocabularies) -> Vocabulary:
    """Read one or several of CTD's vocabulary files, or a folder of them."""
    if isinstance(sources, Vocabulary):
        return sources
    listed = [sources] if isinstance(sources, str | os.PathLike | Upload) else sources or ()
    concepts = []
    for file in (file for source in listed for file in read_files(_convert_to_source(source))):
        text = file.text()
        try:
            concepts += read_concepts(text)
        except FormatError as error:
            raise error.within(file.place) from None
    return Vocabulary(concepts)


def _convert_to_source(source: FileSource) -> Source:
    return source if isinstance(source, Upload) else Path(source)


def _read_list_or_corpus(source: Source, layout: ListLayout, format: str | None, on_disk: bool) -> Collection:
    skipped: list[Problem] = []
    files = skip_non_documents(read_files(source), skipped)
    if len(files) != 1:
        if layout.holds_concepts and format != LIST and _may_be_corpus(files, layout):
            return load(source, on_disk=on_disk)
        message = f"it holds {len(files):,} files where one is expected."
        raise FormatError(Fault.STRUCTURE, get_source_name(source), message)
    file, text = files[0], files[0].text()
    if format != LIST and _is_corpus(Sample(text, file.name), layout):
        is_pipe = isinstance(source, Path) and not (source.is_file() or source.is_dir())  # it cannot be read again
        return load(Upload(file.place, file.data) if is_pipe else source, on_disk=on_disk)
    try:
        collection = read_list(text, layout)
    except Rejected as error:
        problems = [Problem(join_places(file.place, each.place), each.message) for each in error.problems]
        raise Rejected(problems) from None
    except FormatError as error:
        raise error.within(file.place) from None
    placed: list[Document | Label | Mention | Problem] = [*collection.problems]
    for document in collection.documents:
        placed += [document, *document.labels, *document.mentions]
    for item in placed:
        item.place = join_places(file.place, item.place)
    collection.problems[:0] = skipped
    return collection


def _may_be_corpus(files: list[File], layout: ListLayout) -> bool:
    samples = (Sample(file.data[:200_000].decode("utf-8-sig", "replace"), file.name) for file in files)
    return not files or any(_is_corpus(sample, layout) for sample in samples)


def _is_corpus(sample: Sample, layout: ListLayout) -> bool:
    if _STRUCTURED.match(sample.text) or any(format.recognise(sample) == 100 for format in FORMATS.values()):
        return True
    if layout.resembles_offsets:
        return False
    is_located = any(_LOCATED.search(line[:500]) for line in sample.lines[:200])
    return is_located or any(format.rules_out_list(sample) for format in FORMATS.values())
