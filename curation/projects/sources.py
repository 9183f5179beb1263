"""Lists the corpora that a user may give a project, and the annotations that a round may start from.

Annotators will read all of it, so only its own organizers may take anything from a blinded dataset.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from challenges.models import User
from consensus.access import silver_visible_to
from curation.access import workspaces_visible_to
from curation.models import Project, Round
from documents.access import datasets_visible_to, may_see_gold, may_see_texts
from documents.models import CorpusMember, Dataset
from evaluation.runs.access import runs_visible_to


class ProjectSource(NamedTuple):
    key: str
    title: str
    seed: dict[str, Any]  # This becomes `Round.seed`.
    dataset: Dataset | None = None
    corpus_id: int | None = None


def get_source(sources: Iterable[ProjectSource], key: str, field: str) -> ProjectSource:
    if source := next((each for each in sources if each.key == key), None):
        return source
    raise ValidationError({field: "This is not among those that you may use here."})


def _list_usable_datasets(user: User) -> list[Dataset]:
    return [
        each
        for each in datasets_visible_to(user).order_by("task__challenge__slug", "slug")
        if (may_see_gold if each.blinded else may_see_texts)(user, each)
    ]


def _list_silver_sources(user: User, datasets: list[Dataset]) -> Iterator[ProjectSource]:
    by_id = {each.pk: each for each in datasets}
    for silver in silver_visible_to(user).filter(state="done", dataset__in=by_id).order_by("pk"):
        dataset = by_id[silver.dataset_id]
        title, seed = f"{silver.title}, in {dataset.task.challenge.slug}", {"annotations": silver.annotation_set_id}
        yield ProjectSource(f"silver:{silver.pk}", title, seed, dataset, silver.corpus_id)


def list_corpus_sources(user: User) -> Iterator[ProjectSource]:
    datasets = _list_usable_datasets(user)
    for each in datasets:
        title = f"{each.full_name} ({each.corpus.size:,} documents)"
        yield ProjectSource(f"corpus:{each.pk}", title, {}, each, each.corpus_id)
    yield from _list_silver_sources(user, datasets)


def list_round_sources(user: User, project: Project) -> Iterator[ProjectSource]:
    closed = workspaces_visible_to(user).filter(round__project=project, round__state=Round.State.CLOSED)
    offered = set()
    for workspace in closed.select_related("round", "annotator").order_by("-round__number", "pk"):
        round = workspace.round
        if round.number not in offered:
            offered.add(round.number)
            whose = "" if round.adjudicates_id else ", each annotator's own work"
            seed = {"workspace": workspace.pk} if round.adjudicates_id else {"round": round.pk}
            yield ProjectSource(f"round:{round.number}", round.name + whose, seed)
        if not round.adjudicates_id:
            title = f"{round.name}, the work of {workspace.name}"
            yield ProjectSource(f"workspace:{workspace.pk}", title, {"workspace": workspace.pk})
    if project.came_with_id:
        yield ProjectSource(
            "corpus", "The annotations that came with the corpus", {"annotations": project.came_with_id}
        )
    datasets = [each for each in _list_usable_datasets(user) if shares_texts(project, each)]
    for each in datasets:
        if each.gold_id and may_see_gold(user, each):
            title = f"The gold of {each.full_name}, version {each.gold_version}"
            yield ProjectSource(f"gold:{each.pk}", title, {"annotations": each.gold_id}, each)
    yield from _list_silver_sources(user, datasets)
    runs = runs_visible_to(user).filter(dataset__in=datasets, withdrawn_at=None, job__state="done")
    for run in runs.order_by("-pk"):
        title = f"The run {run.name}{f' by {run.team.name}' if run.team else ''}, on {run.dataset.full_name}"
        yield ProjectSource(f"run:{run.pk}", title, {"run": run.pk}, run.dataset)


def shares_texts(project: Project, dataset: Dataset) -> bool:
    """Compare the texts by digest, since each provider has its own copy of a text."""
    digests = project.documents.values("document__digest")
    shared = CorpusMember.objects.filter(corpus=dataset.corpus_id, document__digest__in=digests)
    return dataset.corpus_id == project.corpus_id or shared.exists()
