"""A challenge's corpora, and the report of each import."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from challenges.audit import Actor, record
from challenges.models import Challenge, Task
from documents.formats.model import Collection, Problem
from documents.gold import set_content
from documents.importing import Imported
from documents.models import Dataset
from metaserver.organizing import changes
from scheduler.models import Occurrence

MAX_WARNINGS_KEPT = 500
MAX_TYPES_KEPT = 50


def datasets_of(challenge: Challenge) -> QuerySet[Dataset]:
    return Dataset.objects.filter(task__challenge=challenge).select_related("corpus", "task__challenge")


@transaction.atomic
def save_corpus(task: Task, slug: str, imported: Imported, by: Actor) -> bool:
    """Put an import under its short name, in place of what had that name."""
    changes.lock(task.challenge)
    dataset = datasets_of(task.challenge).filter(slug=slug).first() or Dataset()
    values = {"slug": slug, "task": task, "corpus": imported.corpus}
    changed = changes.save(task.challenge, dataset, values, by, "corpus")
    return set_content(dataset, imported, by) or changed


@transaction.atomic
def delete_corpus(dataset: Dataset, by: Actor) -> None:
    challenge = dataset.task.challenge
    changes.lock(challenge)
    if users := sorted(dataset.windows.values_list("slug", flat=True)):
        raise ValidationError(f"These windows use the corpus: {', '.join(users)}.")
    sent = Occurrence.objects.filter(phase__challenge=challenge).values_list("corpus_ids", flat=True)
    if any(dataset.corpus_id in ids for ids in sent.iterator()):
        raise ValidationError("A window has run on this corpus, so it stays.")
    record(challenge, by, "deleted", "corpus", dataset.slug)
    dataset.delete()


def report(collection: Collection, problems: Sequence[Problem]) -> dict[str, Any]:
    documents = collection.documents
    types = Counter(mention.type for document in documents for mention in document.mentions)
    return {
        "format": collection.format,
        "documents": len(documents),
        "annotated_documents": sum(document.has_markup for document in documents),
        "mentions": types.total(),
        "relations": sum(len(document.relations) for document in documents),
        "types": [{"type": name, "mentions": count} for name, count in types.most_common(MAX_TYPES_KEPT)],
        "warning_count": len(problems),
        "warnings": [str(problem) for problem in problems[:MAX_WARNINGS_KEPT]],
    }
