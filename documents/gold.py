"""Reads a dataset's gold, and replaces it with a new version."""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction

from challenges.audit import Actor, record
from challenges.models import Challenge, Task
from common.names import find_by_name
from documents.collections import load_collection
from documents.corpus_import import ImportResult, import_corpus
from documents.models import AnnotationSet, Corpus, Dataset, Markup
from textmining import model
from textmining.model import Collection, normalise_type
from textmining.tasks.base import Layer, TaskKind

CLASS, LABELS = "class", "(labels of documents)"
MAX_DOCUMENTS_NAMED = 50


def build_type_map(classes: dict[str, str]) -> dict[str, str]:
    """Return the type map for the scorers. They map predictions too, so `*` must not catch the mapped entity types."""
    listed = {*map(normalise_type, classes), normalise_type(classes.get("*", ""))}
    return classes | {each: each for each in classes.values() if "*" in classes and normalise_type(each) not in listed}


def map_to_entity_type(classes: dict[str, str], name: str) -> str:
    """Return the entity type of a class.

    As in the scorers' `type_map`, `*` stands for every class that is not listed.
    """
    mapping = {normalise_type(source): target for source, target in build_type_map(classes).items()}
    return mapping.get(normalise_type(name)) or (name and mapping.get("*", name))


def load_gold_documents(dataset: Dataset) -> list[model.Document]:
    """Return every document with its text. A mention has its entity type, and its class in `attributes[CLASS]`."""
    documents = load_collection(dataset.corpus, dataset.gold).documents
    mentions = [mention for document in documents for mention in document.mentions]
    types = {name: map_to_entity_type(dataset.classes, name) for name in {mention.type for mention in mentions}}
    for mention in mentions:
        if types[mention.type] != mention.type:
            mention.attributes = mention.attributes | {CLASS: mention.type}
            mention.type = types[mention.type]
    return documents


def count_classes(annotations: AnnotationSet) -> Counter[str]:
    """Count the mentions of each class. Labels are counted under `LABELS`."""
    return _count_classes(annotations.pk, annotations.digest)


@lru_cache(maxsize=256)
def _count_classes(annotation_set: int, digest: str) -> Counter[str]:
    """Cached, because annotation sets never change. The digest is in the key in case a backup is restored meanwhile."""
    found: Counter[str] = Counter()
    markups = Markup.objects.filter(annotation_set=annotation_set)
    for mentions, rest in markups.values_list("mentions", "rest").iterator(500):
        found.update(mention.get("type", "") for mention in mentions)
        found.update(LABELS for _ in rest.get("labels", ()))
    return found


def collect_relation_types(annotations: AnnotationSet | None) -> frozenset[str]:
    """Return the types of its relations, normalised for comparison."""
    return _collect_relation_types(annotations.pk, annotations.digest) if annotations else frozenset()


@lru_cache(maxsize=256)
def _collect_relation_types(annotation_set: int, digest: str) -> frozenset[str]:
    """Cached in the same way as `_count_classes`."""
    rows = Markup.objects.filter(annotation_set=annotation_set).values_list("relations", flat=True)
    return frozenset(normalise_type(each["type"]) for relations in rows.iterator(500) for each in relations)


def check_spelling(challenge: Challenge, slug: str) -> None:
    """Refuse a short name that differs from another dataset's only in letter case."""
    other = find_by_name(Dataset.objects.filter(task__challenge=challenge), "slug", slug)
    if other and other.slug != slug:
        raise ValidationError({"slug": f"Another dataset has this short name, spelt {other.slug}."})


def publish_gold(
    task: Task, slug: str, collection: Collection, provider: str, by: Actor, split: str | None = None, reason: str = ""
) -> Dataset:
    """Make a dataset of annotated texts, or give the one of that name a new version. Call it outside a transaction.

    If not given, `split` stays as it is. A new dataset is a test set by default, and only test sets start blinded.
    """
    Dataset(slug=slug, split=split or Dataset.Split.TEST).clean_fields(exclude=["task", "corpus"])
    imported = import_corpus(collection, provider)
    compared = {}
    # Comparing large sets takes seconds, which is too long to hold SQLite's lock.
    if (current := task.datasets.filter(slug=slug).first()) and imported.gold and imported.gold != current.gold:
        compared[current.gold_id] = compare_gold(current.gold, imported.gold)
    with transaction.atomic():
        Challenge.objects.filter(pk=task.challenge_id).select_for_update(no_key=True).first()
        check_spelling(task.challenge, slug)
        dataset = Dataset.objects.filter(task__challenge=task.challenge, slug=slug).first()
        if dataset is None:
            is_test = split in (None, Dataset.Split.TEST)
            dataset = task.datasets.create(slug=slug, corpus=imported.corpus, blinded=is_test)
            record(task.challenge, by, "created", "corpus", slug, reason=reason)
        elif dataset.task != task:
            raise ValidationError({"slug": f"The task {dataset.task.slug} has a dataset of this short name."})
        keep_earlier_dataset(dataset, imported.corpus)
        if split and split != dataset.split:
            Dataset.objects.filter(pk=dataset.pk).update(split=split)
            record(task.challenge, by, "updated", "corpus", slug, changes={"split": (dataset.split, split)})
        dataset.refresh_from_db()
        set_content(dataset, imported, by, reason, compared.get(dataset.gold_id))
    return dataset


def keep_earlier_dataset(dataset: Dataset, new_texts: Corpus) -> None:
    """Keep a copy of a dataset whose texts are about to be replaced, if windows have already sent those texts."""
    if dataset.gold_id is None or dataset.corpus_id == new_texts.pk:
        return
    phases = dataset.task.challenge.phases.filter(occurrences__window__isnull=False)
    if any(dataset.corpus_id in ids for ids in phases.values_list("occurrences__corpus_ids", flat=True).distinct()):
        kept = ("task", "split", "blinded", "gold", "gold_version", "classes", "vocabulary")
        values = {name: getattr(dataset, name) for name in kept}
        values["slug"] = f"{dataset.slug[:30]}-earlier-{dataset.pk}-{dataset.corpus_id}"[:50]
        dataset.earlier_sets.update_or_create(corpus=dataset.corpus, defaults=values)


@transaction.atomic
def set_content(
    dataset: Dataset, imported: ImportResult, by: Actor, reason: str = "", changes: dict[str, Any] | None = None
) -> bool:
    """Give a dataset these texts and this gold, and return whether anything changed. Changed gold is a new version."""
    gold, given = (None, imported.gold) if _is_only_given(imported.gold, dataset) else (imported.gold, None)
    if (dataset.corpus, dataset.gold, dataset.given) == (imported.corpus, gold, given):
        return False
    if gold and gold != dataset.gold:
        dataset.gold_version += 1
        changes = changes or compare_gold(dataset.gold, gold)
        dataset.gold_versions.create(
            number=dataset.gold_version, gold=gold, author=by.email, reason=reason, changes=changes
        )
        if dataset.gold_version > 1:
            numbers = {"gold_version": (dataset.gold_version - 1, dataset.gold_version)}
            record(dataset.task.challenge, by, "corrected", "gold", dataset.slug, reason=reason, changes=numbers)
    elif dataset.gold and not gold:
        record(dataset.task.challenge, by, "removed", "gold", dataset.slug, reason=reason)
    dataset.corpus, dataset.gold, dataset.given = imported.corpus, gold, given
    dataset.save(update_fields=["corpus", "gold", "given", "gold_version"])
    return True


def has_scored_layer(documents: list[model.Document], kind: TaskKind) -> bool:
    """Return whether these annotations hold more for this kind than the mentions that a task may give."""
    if kind.layer == Layer.MENTIONS:
        return any(mention.identifiers for document in documents for mention in document.mentions)
    return any(getattr(document, kind.layer) for document in documents)


def _is_only_given(annotations: AnnotationSet | None, dataset: Dataset) -> bool:
    kind = dataset.task.task_kind
    if annotations and dataset.task.given:
        return not has_scored_layer(load_collection(annotations.corpus, annotations, on_disk=True).documents, kind)
    if annotations is None or not kind.hands_out_given:
        return False
    return all(
        all(each.get("given") for each in mentions) and not relations and not {"events", "labels"} & set(rest)
        for mentions, relations, rest in annotations.markups.values_list("mentions", "relations", "rest").iterator(100)
    )


def compare_gold(old: AnnotationSet | None, new: AnnotationSet) -> dict[str, Any]:
    """Count the annotations that were added and removed, and name the documents concerned."""
    if old is None:
        return {}
    before, after = _hash_annotations(old), _hash_annotations(new)
    added, removed, changed = 0, 0, []
    for id in sorted(before.keys() | after.keys()):
        difference = Counter(after.get(id, ()))
        difference.subtract(before.get(id, ()))
        if any(difference.values()):
            added, removed = added + (+difference).total(), removed + (-difference).total()
            changed.append(id)
    return {"added": added, "removed": removed, "documents": len(changed), "ids": changed[:MAX_DOCUMENTS_NAMED]}


def _hash_annotations(annotations: AnnotationSet) -> Mapping[str, Sequence[int]]:
    """Return 8 bytes for each annotation, by document. Its id is left out, since adding a mention renumbers the ids."""
    hashes: dict[str, array[int]] = {}
    rows = annotations.markups.values_list("document__source_id", "mentions", "relations", "rest")
    for id, mentions, relations, rest in rows.iterator(500):
        layers = (mentions, relations, *(rest.get(layer, ()) for layer in model.LAYERS))
        encoded = (msgspec.json.encode(item | {"id": ""}, order="sorted") for layer in layers for item in layer)
        hashes.setdefault(id, array("q")).extend(map(hash, encoded))
    return hashes
