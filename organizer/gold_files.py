"""Reads a dataset's gold and vocabulary, as its task's kind needs them."""

from collections.abc import Sequence

from msgspec.structs import replace

from challenges.models import Task
from documents.collections import load_collection
from documents.models import Dataset, Vocabulary
from documents.vocabularies import store_vocabulary
from textmining.files.corpus import attach_annotations, move_mentions, warn_of_empty_texts
from textmining.files.disk_lists import is_on_disk, list_like
from textmining.files.loader import load
from textmining.files.sources import MAX_BYTES, File, Source, Upload, get_source_name, read_files
from textmining.model import Collection, Document, Fault, FormatError, Problem
from textmining.scoring.document_index import DocumentIndex
from textmining.scoring.files import read_annotations, read_vocabulary
from textmining.scoring.pipeline import check_gold, warn_of_unscored_layers
from textmining.tasks import get_kind


def load_stored_content(dataset: Dataset) -> Collection:
    stored = load_collection(dataset.corpus, dataset.gold or dataset.given, on_disk=True)
    return replace(stored, format=f"stored in {dataset.slug}")


def strip_gold(source: Collection, task: Task, *, shared: bool) -> Collection:
    """Return the texts of `task`'s dataset without their gold. Attributes may hold labels, so sharing drops them."""
    keeps_all, keeps_marked = bool(task.given) and not shared, task.task_kind.hands_out_given
    documents = (
        Document(
            each.id,
            each.sections,
            [replace(mention) for mention in each.mentions if keeps_all or (mention.given and keeps_marked)],
            attributes={} if shared else each.attributes,
        )
        for each in source.documents
    )
    return Collection(
        list_like(source.documents, documents),
        list_like(source.documents),
        format=source.format,
        attributes=dict(source.attributes),
    )


def add_gold(texts: Collection, gold: Source | None, task: Task, max_bytes: int | None = None) -> Collection:
    """Attach the gold. Raise `FormatError` if the scorer would refuse it, since then no run could be scored."""
    kind = task.task_kind
    if gold is None:
        collection = warn_of_empty_texts(texts)
    else:
        annotations = _read_gold(gold, task.kind, max_bytes, is_on_disk(texts.documents))
        if task.given and not any(each.mentions for each in annotations.documents):
            move_mentions(texts, annotations)
        collection = attach_annotations(texts, annotations, get_source_name(gold), keep_given=kind.hands_out_given)
    documents, layer = collection.documents, kind.layer
    if not any(getattr(document, layer) for document in documents):
        has_mentions = any(not mention.given for each in documents for mention in each.mentions)
        if has_mentions or any(each.labels for each in documents):
            collection.problems.append(Problem("", f"the gold has no {layer}, which are what this task scores."))
    else:
        collection.problems += check_gold(task.kind, documents)
        collection.problems[:0] = warn_of_unscored_layers(task.kind, DocumentIndex(documents), task.given)
    return collection


def _read_gold(gold: Source, kind: str, max_bytes: int | None, on_disk: bool) -> Collection:
    if not get_kind(kind).list_layout:
        return load(gold, max_bytes=max_bytes, on_disk=on_disk)
    read_files(gold, max_bytes or MAX_BYTES)  # the scorers' reader has a higher limit
    return read_annotations(gold, kind)


def import_vocabulary(sources: Sequence[Source], kind: str, max_bytes: int = MAX_BYTES) -> Vocabulary:
    if not get_kind(kind).takes_vocabulary:
        raise FormatError(Fault.VALUE, get_source_name(sources[0]), f"a vocabulary applies to concepts, not to {kind}.")
    files: list[File] = [file for source in sources for file in read_files(source, max_bytes)]
    if not (size := len(read_vocabulary([Upload(file.place, file.data) for file in files]).concepts)):
        raise FormatError(Fault.MISSING, get_source_name(sources[0]), "it holds no vocabulary.")
    return store_vocabulary(files, size)
