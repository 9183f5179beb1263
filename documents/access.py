"""Who may see a dataset, its texts and its gold."""

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from challenges.access import challenges_organized_by, organizes, tasks_visible_to
from challenges.models import User
from documents.blinding import is_hidden_from
from documents.models import Dataset


def datasets_visible_to(user: User) -> QuerySet[Dataset]:
    """Their names and sizes. `may_see_texts` and `may_see_gold` say what else."""
    is_offered = Q(replaced_by=None) | Q(task__challenge__in=challenges_organized_by(user))
    visible = Dataset.objects.filter(is_offered, task__in=tasks_visible_to(user))
    return visible.select_related("task__challenge", "corpus", "gold", "vocabulary")


def open_dataset(user: User, slug: str, dataset_slug: str) -> Dataset:
    dataset = get_object_or_404(datasets_visible_to(user), task__challenge__slug=slug, slug=dataset_slug)
    timezone.activate(dataset.task.challenge.zone)
    return dataset


def may_see_texts(user: User, dataset: Dataset) -> bool:
    task, now = dataset.task, timezone.now()
    is_out = task.has_released_test_texts(now) if dataset.blinded else task.has_started(now)
    return datasets_visible_to(user).filter(pk=dataset.pk).exists() if is_out else organizes(user, task.challenge)


def may_see_gold(user: User, dataset: Dataset) -> bool:
    """Also whatever betrays it: reports, a scorer's warnings, and scores that are not yet published."""
    return may_see_texts(user, dataset) and not is_hidden_from(user, dataset)
