"""`Dataset`: the texts that a benchmark sends, their gold, and the rules by which answers are scored."""

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from textmining.files.corpus import attach_annotations, drop_repeats, load_texts, move_mentions
from textmining.files.sources import MAX_BYTES
from textmining.files.type_checks import check_types
from textmining.model import Collection, Document, Fault, FormatError, Mention, Problem, format_type_name
from textmining.scoring.entity_types import EntityTypes
from textmining.scoring.files import add_entities, read_annotations
from textmining.scoring.options import OptionError, Options
from textmining.scoring.pipeline import check_gold, score_documents
from textmining.scoring.results import Score
from textmining.scoring.scorer import Pair
from textmining.scoring.vocabulary import Vocabulary
from textmining.tasks import get_kind
from textmining.tasks.base import Layer, TaskKind

Corpus = str | os.PathLike[str] | Collection | Iterable[Document]


@dataclass
class Dataset:
    name: str
    documents: list[Document]
    kind: TaskKind
    options: Options
    vocabulary: Vocabulary
    problems: list[Problem]

    @cached_property
    def has_gold(self) -> bool:
        return any(getattr(document, self.kind.layer) for document in self.documents)

    def score(self, predictions: Sequence[Document]) -> Score:
        """Score the documents that were sent, which are not all of them after an interruption."""
        sent = {each.id for each in predictions}
        gold = [each for each in self.documents if each.id in sent]
        return score_documents(self.kind.name, gold, predictions, self.options, self.vocabulary, refusing=False)

    @cached_property
    def _gold_types(self) -> frozenset[str]:
        return _list_types(self.documents)

    def compare_types(self, predictions: Sequence[Document] = ()) -> EntityTypes:
        """Apply the options for types to the predictions and to the whole gold."""
        gold, predicted = (
            Document("", mentions=[Mention(0, [], "", name) for name in names])
            for names in (self._gold_types, _list_types(predictions))
        )
        options = self.options if self.kind.has_entity_types else Options()  # --type may name a type of relation
        return EntityTypes([Pair(gold, predicted, True, True)], options)

    def list_wanted_types(self) -> list[str]:
        """Return the types to ask a target for: those that are scored, and its own names for them."""
        if self.kind.server_types or not self.has_gold:
            return [format_type_name(name) for name in self.kind.server_types or self.options.types]
        if self.kind.layer == Layer.LABELS:  # a label must come back as the gold spells it
            return sorted({label.name for each in self.documents for label in each.labels})
        types = self.compare_types()
        names = {*types.of_gold, *(name for name in self.options.type_map if name not in (*types.reported, "*"))}
        if self.kind.layer == Layer.RELATIONS:
            names.update(self.options.types or (each.type for gold in self.documents for each in gold.relations))
        return sorted({format_type_name(name) for name in names} - {""})

    def can_score(self, kinds: Sequence[str]) -> bool:
        """Return whether a target that answers these task kinds gives the sort of annotation that is scored."""
        wanted = self.kind.layer, self.kind.server_types
        return any((each.layer, each.server_types) == wanted for each in map(get_kind, kinds))

    def rename_types(self, predictions: Sequence[Document]) -> list[Document]:
        """Return the predictions with their types mapped, and spelt as in the gold."""
        names, renamed = self.compare_types(predictions).reported, copy.deepcopy(list(predictions))
        for document in renamed:
            for mention in document.mentions:
                mention.type = names[mention.type]
        return renamed


def _list_types(documents: Sequence[Document]) -> frozenset[str]:
    return frozenset(mention.type for each in documents for mention in each.mentions)


def load_dataset(
    corpus: Corpus,
    kind: str,
    options: Options,
    vocabulary: Vocabulary,
    gold: str | os.PathLike[str] | None = None,
    format: str | None = None,
    entities: str | os.PathLike[str] | None = None,
) -> Dataset:
    """Read a corpus. Its own annotations are the gold, unless `gold` names another file."""
    if vocabulary and not get_kind(kind).takes_vocabulary:
        raise OptionError(f"A vocabulary does not apply to {kind}.")
    if entities and not (gold and get_kind(kind).takes_entities):
        raise OptionError("--entities applies only to relations whose gold is named with --gold.")
    if isinstance(corpus, str | os.PathLike):
        name, collection = Path(corpus).name, load_texts(Path(corpus), format, MAX_BYTES)
    else:
        given = check_types(corpus)
        name, collection = "the corpus", Collection([copy.copy(each) for each in given.documents])
        drop_repeats(collection)
    if gold is not None:
        annotations = read_annotations(gold, kind)
        if entities:
            annotations = add_entities(annotations, Path(entities))
        elif get_kind(kind).takes_entities and not any(each.mentions for each in annotations.documents):
            move_mentions(collection, annotations)
        collection = attach_annotations(collection, annotations, os.fspath(gold), keep_given=True)
    if not any(document.has_text for document in collection.documents):
        raise FormatError(Fault.MISSING, name, "it holds no document with text.")
    problems = collection.problems + [
        Problem(each.place, f"document {each.id} has no text, so it is left out.")
        for each in collection.documents
        if not each.has_text
    ]
    documents = [each for each in collection.documents if each.has_text]
    dataset = Dataset(name, documents, get_kind(kind), options, vocabulary, problems)
    if dataset.has_gold:
        problems += check_gold(kind, documents) + dataset.compare_types().warnings
    else:
        problems.append(Problem(name, f"it has no gold {dataset.kind.layer}, so only speed is measured."))
    return dataset
