"""All that a dataset's predictions are scored by: its gold, its task's options, its classes and its vocabulary."""

import hashlib
from collections.abc import Iterable
from functools import cached_property

import msgspec

from challenges.models import Task
from documents.formats.model import Document
from documents.models import Dataset
from documents.stored import collection_of
from documents.vocabularies import archive_of
from evaluation.scoring.files import read_vocabulary
from evaluation.scoring.options import OPTIONS_OF, Options, options_for
from evaluation.scoring.results import Score
from evaluation.scoring.scoring import SCORERS, score_documents
from evaluation.scoring.vocabulary import Vocabulary


def options_of(dataset: Dataset) -> Options:
    """The task's options, with the dataset's classes as the map of types."""
    task = dataset.task
    if dataset.classes and "type_map" in OPTIONS_OF[task.kind]:
        return options_for(task.kind, task.options | {"type_map": task.options.get("type_map", {}) | dataset.classes})
    return options_for(task.kind, task.options)


def measure_of(task: Task) -> str:
    return task.measure or SCORERS[task.kind].measures[0]


def scoring_digest(dataset: Dataset) -> str:
    """A score that was made under another digest is stale. It needs no query beyond the dataset and its task."""
    task = dataset.task
    parts = (task.kind, task.options, dataset.classes, dataset.gold_id, dataset.gold_version, dataset.vocabulary_id)
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()


class AnswerKey:
    """Reads the gold and the vocabulary once, however many runs it scores."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.kind = dataset, dataset.task.kind
        self.options, self.digest = options_of(dataset), scoring_digest(dataset)

    @cached_property
    def gold(self) -> list[Document]:
        """Every document, with its text. Mentions have their classes, which the scorer maps and reports."""
        return collection_of(self.dataset.corpus, self.dataset.gold).documents

    @cached_property
    def vocabulary(self) -> Vocabulary:
        stored = self.dataset.vocabulary if self.kind == Task.Kind.CONCEPTS else None
        return read_vocabulary(archive_of(stored) if stored else None)

    def score(self, predictions: Iterable[Document]) -> Score:
        """Raises `Rejected` if the rules in force refuse them."""
        return score_documents(self.kind, self.gold, predictions, self.options, self.vocabulary)
