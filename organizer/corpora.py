"""Saves and deletes a challenge's datasets, and summarises what an import found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from challenges.audit import Actor, record
from challenges.models import Challenge, Task
from documents.access import refuse_competitor
from documents.corpus_import import ImportResult
from documents.gold import check_spelling, count_classes, keep_earlier_dataset, map_to_entity_type, set_content
from documents.models import Dataset
from evaluation.published_results import guard_published_results
from organizer import audited_changes, class_maps
from scheduler.models import Occurrence
from textmining.model import Collection, Problem, normalise_type

MAX_WARNINGS_KEPT = 500
MAX_TYPES_KEPT = 50


def get_datasets(challenge: Challenge) -> QuerySet[Dataset]:
    return Dataset.objects.filter(task__challenge=challenge).select_related("corpus", "task__challenge")


@transaction.atomic
def save_corpus(
    task: Task,
    slug: str,
    imported: ImportResult,
    by: Actor,
    settings: Mapping[str, Any] | None = None,
    reason: str = "",
) -> bool:
    """Create or replace the dataset with this slug from an import. A new test set is blinded by default."""
    audited_changes.lock(task.challenge)
    check_spelling(task.challenge, slug)
    refuse_competitor(by.user, get_datasets(task.challenge).filter(slug=slug))
    dataset = get_datasets(task.challenge).filter(slug=slug).first() or Dataset()
    values = {"slug": slug, "task": task, "corpus": imported.corpus, **check_settings(task, settings or {})}
    if dataset.pk is None:
        values.setdefault("blinded", values.get("split", dataset.split) == Dataset.Split.TEST)
    elif dataset.runs.exists() and (dataset.task != task or (dataset.gold and not imported.gold)):
        raise ValidationError(f"Runs have been submitted to {slug}, so it keeps its task and needs a gold.")
    if dataset.replaced_by_id and dataset.corpus != imported.corpus:
        raise ValidationError(f"{slug} keeps the texts that earlier windows sent, so it cannot be replaced.")
    with guard_published_results(task.challenge, by):
        keep_earlier_dataset(dataset, imported.corpus)
        changed = audited_changes.save(task.challenge, dataset, values, by, "corpus")
        return set_content(dataset, imported, by, reason) or changed


def save_settings(dataset: Dataset, settings: Mapping[str, Any], by: Actor) -> bool:
    refuse_competitor(by.user, [dataset])
    with guard_published_results(dataset.task.challenge, by):
        return audited_changes.save(
            dataset.task.challenge, dataset, check_settings(dataset.task, settings), by, "corpus"
        )


def check_settings(task: Task, settings: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(settings)
    if "split" in values and values["split"] not in Dataset.Split.values:
        raise ValidationError({"split": f"{values['split']!r} is not one of: {', '.join(Dataset.Split.values)}."})
    if "classes" in values:
        try:
            values["classes"] = class_maps.check_classes(values["classes"])
        except ValidationError as error:
            raise ValidationError({"classes": error}) from None
        if values["classes"] and not task.task_kind.has_entity_types:
            raise ValidationError({"classes": f"Classes apply to mentions and concepts, not to {task.kind}."})
    return values


def build_class_table(dataset: Dataset) -> list[tuple[str, str, int]]:
    """List each class of the gold with its entity type and count, then the mapped classes that never occur."""
    counts = count_classes(dataset.gold) if dataset.gold and dataset.classes else Counter()
    unused = [
        name for name in dataset.classes if name != "*" and normalise_type(name) not in map(normalise_type, counts)
    ]
    return [(name, map_to_entity_type(dataset.classes, name), counts[name]) for name in (*sorted(counts), *unused)]


@transaction.atomic
def delete_corpus(dataset: Dataset, by: Actor) -> None:
    challenge = dataset.task.challenge
    audited_changes.lock(challenge)
    refuse_competitor(by.user, [dataset])
    if users := sorted(dataset.windows.values_list("slug", flat=True)):
        raise ValidationError(f"These windows use the corpus: {', '.join(users)}.")
    sent = Occurrence.objects.filter(phase__challenge=challenge).values_list("corpus_ids", flat=True)
    if dataset.earlier_sets.exists() or any(dataset.corpus_id in ids for ids in sent.iterator()):
        raise ValidationError("A window has run on this corpus, so it stays.")
    record(challenge, by, "deleted", "corpus", dataset.slug)
    audited_changes.delete(dataset, "corpus")


def build_import_report(collection: Collection, problems: Sequence[Problem]) -> dict[str, Any]:
    documents = collection.documents
    types = Counter(mention.type for document in documents for mention in document.mentions)
    return {
        "format": collection.format,
        "documents": len(documents),
        "annotated_documents": sum(document.has_markup for document in documents),
        "mentions": types.total(),
        "relations": sum(len(document.relations) for document in documents),
        "labels": sum(len(document.labels) for document in documents),
        "types": [{"type": name, "mentions": count} for name, count in types.most_common(MAX_TYPES_KEPT)],
        "warning_count": len(problems),
        "warnings": [str(problem) for problem in problems[:MAX_WARNINGS_KEPT]],
    }
