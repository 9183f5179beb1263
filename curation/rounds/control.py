"""Starts, adjudicates, closes and discards rounds. A project has one unclosed round at a time."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Max
from django.utils import timezone

from challenges.audit import Actor
from challenges.models import User
from common.form_errors import require_choice
from common.long_jobs import Lease
from curation import jobs
from curation.access import workspaces_visible_to
from curation.annotations.store import DocumentChange, write_in_batches
from curation.annotations.suggestions import find_all_suggestions
from curation.models import Annotator, Project, ProjectJob, Round, Workspace
from curation.projects import sources
from curation.rounds.adjudication import VOTES, count_disputes, describe_disputes
from documents.blinding import find_revealed

State, Kind = Round.State, ProjectJob.Kind


def list_workspaces(user: User, round: Round) -> list[Workspace]:
    """Return the round's workspaces that the user may see, with their class counts loaded."""
    visible = workspaces_visible_to(user).filter(round=round)
    return list(visible.select_related("annotator").prefetch_related("class_counts"))


def start_round(
    project: Project, by: Actor, *, start: str = "", suggests: bool = True, add_classes: bool = True
) -> Round:
    """`start` is the key of one of the project's sources. Without it, the round is empty and opens at once."""
    assert by.user
    source = sources.get_source(sources.list_round_sources(by.user, project), start, "start") if start else None
    with jobs.lock_project(project):
        annotators = list(project.annotators.filter(active=True))
        if not (project.corpus_id and annotators):
            raise ValidationError("A round needs the project's corpus and at least one annotator.")
        if not project.classes.exists() and not (source and add_classes):
            raise ValidationError("Add a class first.")
        seed = source.seed | {"add_classes": add_classes} if source else {}
        round = _create_round(project, seed=seed, started_from=source.title[:300] if source else "", suggests=suggests)
        if source and source.dataset:
            # A public gold may be a copy of a blinded one, whose competitors must then stay out too.
            is_gold = source.key == f"gold:{source.dataset.pk}"
            project.datasets.add(source.dataset, *(find_revealed(source.dataset) if is_gold else ()))
        _create_workspaces(round, annotators, by)
    return round


def adjudicate(round: Round, by: Actor, vote: str = "majority") -> Round:
    """Start a new round with the annotations that win the vote. The managers correct it in the editor."""
    require_choice("vote", vote, VOTES)
    with jobs.lock_project(round.project):
        round.refresh_from_db(fields=["state"])
        if round.state != State.CLOSED:
            raise ValidationError("Close the round before adjudicating it.")
        started_from = round.name if round.adjudicates_id else f"{round.name}: {VOTES[vote].lower()}"
        adjudication = _create_round(
            round.project, adjudicates=round, seed={"vote": vote}, started_from=started_from, suggests=False
        )
        _create_workspaces(adjudication, [None], by)
    return adjudication


def _create_round(project: Project, *, seed: dict[str, Any], **fields: Any) -> Round:
    if unclosed := project.rounds.exclude(state=State.CLOSED).first():
        raise ValidationError(f"{unclosed.name} is {unclosed.state}. A project has one round under way at a time.")
    number = (project.rounds.aggregate(last=Max("number"))["last"] or 0) + 1
    return project.rounds.create(number=number, seed=seed, state=State.PREPARING if seed else State.OPEN, **fields)


def _create_workspaces(round: Round, annotators: list[Annotator] | list[None], by: Actor) -> None:
    for annotator in annotators:
        round.workspaces.create(annotator=annotator, writable=not round.seed)
    if round.seed:
        jobs.queue_job(round.project, Kind.SEED, by, round)


def add_to_open_round(annotator: Annotator, by: Actor) -> None:
    """Give a new annotator a workspace with the same start as the others. The caller holds the project's lock."""
    unclosed = annotator.project.rounds.filter(state__in=(State.PREPARING, State.OPEN), adjudicates=None)
    for round in unclosed.exclude(workspaces__annotator=annotator):
        _create_workspaces(round, [annotator], by)


def close_round(round: Round, by: Actor) -> ProjectJob:
    """Freeze the round now, and queue the job that accepts the remaining suggestions."""
    with jobs.lock_project(round.project):
        round.refresh_from_db(fields=["state"])
        if round.state != State.OPEN:
            raise ValidationError(f"{round.name} is {round.state}, not open.")
        # A job that is still to prepare the round would make it writable again.
        preparing = round.jobs.filter(state__in=ProjectJob.UNFINISHED).exists()
        if preparing or round.workspaces.filter(writable=False).exists():
            raise ValidationError("A new annotator's work is not prepared yet. Wait for that, or try its job again.")
        return _freeze(round, State.CLOSING, Kind.CLOSE, by)


def discard_round(round: Round, by: Actor) -> ProjectJob:
    """Queue the deletion of a round that was started by mistake. A closed round cannot be discarded."""
    with jobs.lock_project(round.project):
        round.refresh_from_db(fields=["state"])
        if round.state not in (State.PREPARING, State.OPEN):
            raise ValidationError(f"{round.name} is {round.state}, so it cannot be discarded.")
        jobs.cancel(round.jobs.all(), by)
        return _freeze(round, State.DISCARDING, Kind.DISCARD, by)


def _freeze(round: Round, state: str, kind: str, by: Actor) -> ProjectJob:
    round.workspaces.update(writable=False)
    round.state = state
    round.save(update_fields=["state"])
    return jobs.queue_job(round.project, kind, by, round)


def accept_suggestions(job: ProjectJob, lease: Lease) -> None:
    """Run the job that closes a round. Accepted suggestions are not made again, so a second attempt resumes."""
    assert job.round
    workspaces, size, accepted = list(job.round.workspaces.all()), job.project.size, 0

    def changes(index: int, workspace: Workspace) -> Iterator[DocumentChange]:
        nonlocal accepted
        for document, found in find_all_suggestions(workspace):
            lease.progress("Accepting suggestions", index * size + document.position, len(workspaces) * size)
            if found:
                accepted += len(found)
                yield DocumentChange(document.position, add=found)

    for index, workspace in enumerate(workspaces):
        write_in_batches(workspace, changes(index, workspace), lease)
    summary = f"{job.round.name} is closed."
    if job.round.suggests:
        resumed = job.attempts > 1 or job.round.jobs.filter(kind=job.kind, pk__lt=job.pk).exists()
        summary += f" Accepted {jobs.format_count(accepted, 'suggestion')}"
        summary += " since it was resumed." if resumed else "."
    disputes = []
    for workspace in workspaces:
        for position, count in count_disputes(workspace):
            lease.progress("Counting the open disputes", position, size)
            disputes.append(count)
    with jobs.finish_job(job, lease, summary, describe_disputes(disputes)):
        Round.objects.filter(pk=job.round.pk).update(state=Round.State.CLOSED, closed_at=timezone.now())
