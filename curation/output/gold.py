"""Publishes a closed round's annotations as gold, in new datasets of a task or as a new version of a dataset."""

from collections.abc import Sequence
from hashlib import sha256

from django.core.exceptions import ValidationError
from django.db.models import QuerySet

from challenges.access import challenges_organized_by
from challenges.audit import Actor
from challenges.models import Task, User
from common.long_jobs import JobFailed, Lease
from curation import jobs
from curation.models import Project, ProjectJob, Round, Split, Workspace
from curation.output.exports import build_collection
from curation.projects import setup
from documents.access import refuse_competitor
from documents.blinding import explain_withheld_gold
from documents.gold import check_spelling, publish_gold
from documents.models import Dataset
from evaluation.published_results import confirm_new_gold
from textmining.model import Collection
from textmining.tasks import KINDS
from textmining.tasks.base import Layer

SETS = ("training", "development", "test")


def get_publishable_tasks(user: User) -> QuerySet[Task]:
    tasks = Task.objects.filter(challenge__in=challenges_organized_by(user))
    annotated = tasks.filter(kind__in=[name for name, kind in KINDS.items() if kind.layer == Layer.MENTIONS])
    return annotated.select_related("challenge").order_by("challenge__slug", "slug")


def get_publishable_datasets(user: User, project: Project) -> list[Dataset]:
    """Return the datasets that the user organizes and whose texts are all in the project."""
    own = Dataset.objects.filter(task__in=get_publishable_tasks(user), corpus__size__lte=project.size, replaced_by=None)
    in_project = project.documents.values("document__digest")
    return [
        each
        for each in own.select_related("task__challenge", "corpus").order_by("task__challenge__slug", "slug")
        if not each.corpus.members.exclude(document__digest__in=in_project).exists()
    ]


def publish_split(
    workspace: Workspace, by: Actor, *, task: Task, name: str, shares: Sequence[int], seed: int, only_done: bool = False
) -> ProjectJob:
    """Queue a job to publish NAME-training, NAME-development and NAME-test. The user must organize the task."""
    project, shares = workspace.round.project, list(shares)
    if len(shares) != len(SETS) or min(shares) < 0 or sum(shares) != 100:
        raise ValidationError("The shares of the training, development and test datasets must add up to 100.")
    wanted = Split(project=project, task=task, name=name, shares=shares, seed=seed)
    wanted.clean_fields()
    with jobs.lock_project(project):
        _require_ready(workspace)
        sets = _split_project(wanted, workspace, only_done)
        for each in SETS:
            check_spelling(task.challenge, f"{name}-{each}")
        taken = Dataset.objects.filter(task__challenge=task.challenge, slug__in=[f"{name}-{each}" for each in SETS])
        earlier = Split.objects.filter(task=task, name=name).first()
        if taken.exists() and (earlier is None or earlier.project != project):
            raise ValidationError({"name": f"The challenge has a corpus {taken[0].slug} from elsewhere."})
        if earlier and taken.exists() and (earlier.shares, earlier.seed) != (shares, seed):
            earlier_split = f"{'/'.join(map(str, earlier.shares))} with the seed {earlier.seed}"
            raise ValidationError(
                f"{name} was split {earlier_split}. Keep these, or its test texts would move to other datasets."
            )
        if empty := [each for each, positions in sets.items() if not positions]:
            done = " that is marked done" if only_done else ""
            raise ValidationError(
                f"The {empty[0]} dataset would have no document{done}. Give it a larger share, or none."
            )
        for each, positions in sets.items():
            _require_annotations(workspace, task, positions, f"The {each} dataset")
        refuse_competitor(by.user, taken)
        confirm_new_gold(list(taken), by)
        values = {"project": project, "shares": shares, "seed": seed}
        stored, _ = Split.objects.update_or_create(task=task, name=name, defaults=values)
        given = {"workspace": workspace.pk, "split": stored.pk, "only_done": only_done}
        return jobs.queue_job(project, ProjectJob.Kind.PUBLISH, by, workspace.round, **given)


def publish_version(workspace: Workspace, by: Actor, *, dataset: Dataset) -> ProjectJob:
    """Queue a job to publish new gold for a dataset of the user's. Its documents, split and blinding stay."""
    project = workspace.round.project
    with jobs.lock_project(project):
        _require_ready(workspace)
        _require_annotations(workspace, dataset.task, _find_positions(dataset, project), dataset.slug)
        refuse_competitor(by.user, [dataset])
        confirm_new_gold([dataset], by)
        given = {"workspace": workspace.pk, "dataset": dataset.pk}
        return jobs.queue_job(project, ProjectJob.Kind.PUBLISH, by, workspace.round, **given)


def _require_ready(workspace: Workspace) -> None:
    jobs.require_idle(workspace.round.project)
    if not Round.objects.filter(pk=workspace.round_id, state=Round.State.CLOSED).exists():
        raise ValidationError("Close the round first: only frozen work can be gold.")


def _require_annotations(workspace: Workspace, task: Task, positions: Sequence[int], what: str) -> None:
    scored, noun = workspace.annotations.all(), "annotation"
    if task.task_kind.needs_identifiers:
        key = workspace.round.project.get_identifier_key()
        scored, noun = scored.filter(fields__has_key=key) if key else scored.none(), "database identifier"
    if set(scored.values_list("position", flat=True).distinct()).isdisjoint(positions):
        raise ValidationError(f"{what} would have no {noun}, so it cannot be gold.")


def _split_project(split: Split, workspace: Workspace, only_done: bool) -> dict[str, list[int]]:
    """Split the whole project before leaving out unfinished documents, so that none ever changes its set."""
    names = list(split.project.documents.order_by("position").values_list("name", flat=True))
    sets = split_documents(names, split.shares, split.seed)
    if only_done:
        done = workspace.get_done_positions()
        return {name: [each for each in positions if each in done] for name, positions in sets.items()}
    return sets


def _find_positions(dataset: Dataset, project: Project) -> list[int]:
    in_project = dict(project.documents.values_list("document__digest", "position"))
    digests = dataset.corpus.members.order_by("position").values_list("document__digest", flat=True)
    if not all(each in in_project for each in digests):
        raise ValidationError(f"{dataset.slug} has texts that are not in this project.")
    return [in_project[each] for each in digests]


def publish(job: ProjectJob, lease: Lease) -> None:
    """Run the job. Publishing the same gold again changes nothing, so a second attempt may repeat any step."""
    project, given, by = job.project, job.arguments, Actor(job.requested_by, job.via)
    assert project.corpus
    workspace = Workspace.objects.get(pk=given["workspace"])
    targets: list[tuple[Task, str, str, str | None, list[int]]]
    if split := Split.objects.filter(pk=given.get("split")).first():
        sets = _split_project(split, workspace, given["only_done"])
        # Store the blinded test set first, so that any other set which reveals it is withheld from the start.
        targets = [
            (split.task, f"{split.name}-{name}", project.corpus.provider, name, positions)
            for name, positions in reversed(sets.items())
        ]
    elif known := Dataset.objects.filter(pk=given.get("dataset")).first():
        targets = [(known.task, known.slug, known.corpus.provider, None, _find_positions(known, project))]
    else:
        raise JobFailed("Its task or corpus has been deleted.")
    lease.progress("Reading the annotations")
    documents, lines, stored = build_collection(workspace).documents, list[str](), list[Dataset]()
    reason = f"From {project.name}, {workspace.round.name.lower()}"
    for task, slug, provider, name, positions in targets:
        lease.progress("Storing the gold", len(lines), len(targets))
        gold = Collection([documents[each] for each in positions])
        dataset = publish_gold(task, slug, gold, provider, by, split=name, reason=reason)
        project.datasets.add(dataset)
        stored.append(dataset)
        mentions = jobs.format_count(sum(len(each.mentions) for each in gold.documents), "annotation")
        lines.append(
            f"{slug}, version {dataset.gold_version} ({jobs.format_count(len(positions), 'document')}, {mentions})"
        )
    published = {position for *_, positions in targets for position in positions}
    unfinished = published - workspace.get_done_positions()
    warnings = [f"Not marked done: {jobs.format_count(len(unfinished), 'document')} of these."] if unfinished else []
    if given.get("only_done") and (disputed := workspace.get_covered_positions() - published):
        warnings.append(
            f"Left out {jobs.format_count(len(disputed), 'document')} that annotators finished, but that the "
            "adjudication did not mark done. Without disputed documents, the gold is easier than the corpus."
        )
    warnings += filter(None, (explain_withheld_gold(each, for_organizers=True) for each in stored))
    warnings += [
        f"{email} competes on a blinded dataset of this project, and has seen its annotations."
        for email in setup.find_locked_out(project)
    ]
    with jobs.finish_job(job, lease, f"Published {'; '.join(reversed(lines))}.", warnings):
        pass


def split_documents(names: Sequence[str], shares: Sequence[int], seed: int) -> dict[str, list[int]]:
    """Return the positions in each set, given percentages that add up to 100.

    Documents are shuffled by a hash of the seed and their id, which no release of Python can change. Sizes are rounded
    by largest remainder.
    """
    order = sorted(range(len(names)), key=lambda each: sha256(f"{seed}:{names[each]}".encode()).digest())
    sizes = [len(names) * share // 100 for share in shares]
    by_remainder = sorted(range(len(SETS)), key=lambda index: (len(names) * shares[index] % 100, index), reverse=True)
    for index in by_remainder[: len(names) - sum(sizes)]:
        sizes[index] += 1
    return {
        name: sorted(order[sum(sizes[:index]) : sum(sizes[: index + 1])])
        for index, name in enumerate(SETS)
        if shares[index]
    }
