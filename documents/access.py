"""Who may see a dataset, its texts and its gold."""

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from challenges.access import challenges_organized_by, organizes, tasks_visible_to
from challenges.models import Participation, User
from documents.formats.model import type_key
from documents.gold import LABELS, class_counts, entity_type
from documents.models import CorpusMember, Dataset


def datasets_visible_to(user: User) -> QuerySet[Dataset]:
    """Their names and sizes. `may_see_texts` and `may_see_gold` say what else."""
    visible = Dataset.objects.filter(task__in=tasks_visible_to(user))
    return visible.select_related("task__challenge", "corpus", "gold", "vocabulary")


def open_dataset(user: User, slug: str, dataset_slug: str) -> Dataset:
    dataset = get_object_or_404(datasets_visible_to(user), task__challenge__slug=slug, slug=dataset_slug)
    timezone.activate(dataset.task.challenge.zone)
    return dataset


def may_see_texts(user: User, dataset: Dataset) -> bool:
    task, now = dataset.task, timezone.now()
    is_out = task.has_released_test_texts(now) if dataset.blinded else task.has_started(now)
    return tasks_visible_to(user).filter(pk=task.pk).exists() if is_out else organizes(user, task.challenge)


def may_see_gold(user: User, dataset: Dataset) -> bool:
    """Also whatever betrays it: reports, a scorer's warnings, and scores that are not yet published."""
    if organizes(user, dataset.task.challenge):
        return True
    return not dataset.blinded and may_see_texts(user, dataset) and not is_withheld_from(user, dataset)


def is_withheld_from(user: User | None, dataset: Dataset) -> bool:
    """Whether a public set's gold would betray a blinded one. Without a user, to any visitor."""
    return bool(betrayed_by(dataset, _kept_from(user, dataset)))


def is_contested_elsewhere(user: User, dataset: Dataset) -> bool:
    """Whether scores on its gold would tell how a run fares in another task, which still takes final runs."""
    running = Q(task__ends_at=None) | Q(task__ends_at__gt=timezone.now())
    undecided = _kept_from(user, dataset).filter(running, task__published=True, task__results_published=False)
    return bool(betrayed_by(dataset, undecided))


def _kept_from(user: User | None, dataset: Dataset) -> QuerySet[Dataset]:
    concerned = Dataset.objects.filter(task__challenge=dataset.task.challenge_id)
    if user:
        # Another challenge's organizers have a say only over their own teams: both hold the file.
        entered = Participation.objects.filter(team__members=user).values("challenge")
        concerned |= Dataset.objects.filter(task__challenge__in=entered)
        concerned = concerned.exclude(task__challenge__in=challenges_organized_by(user))
    return concerned


def betrayed_by(dataset: Dataset, others: QuerySet[Dataset]) -> list[Dataset]:
    """The blinded sets whose gold this one's would give away: it has the same classes on some of the same texts."""
    if dataset.gold_id is None:
        return []
    blinded = others.filter(blinded=True, gold__isnull=False).exclude(pk=dataset.pk).select_related("gold")
    return [other for other in blinded if share_texts(dataset, other) and _share_classes(dataset, other)]


def share_texts(first: Dataset, second: Dataset) -> bool:
    documents = CorpusMember.objects.filter(corpus=first.corpus_id).values("document__digest")
    # By digest, since each provider has its own copy of a text.
    shared = CorpusMember.objects.filter(corpus=second.corpus_id, document__digest__in=documents)
    return first.corpus_id == second.corpus_id or shared.exists()


def _share_classes(first: Dataset, second: Dataset) -> bool:
    ours, theirs = _classes(first), _classes(second)
    labels = {type_key(LABELS)}
    untyped_fits = ("" in ours and theirs - labels) or ("" in theirs and ours - labels)
    return bool(untyped_fits or ours & theirs)


def _classes(dataset: Dataset) -> set[str]:
    """With their entity types."""
    names = class_counts(dataset.gold) if dataset.gold else ()
    return {type_key(each) for name in names for each in (name, entity_type(dataset.classes, name))}
