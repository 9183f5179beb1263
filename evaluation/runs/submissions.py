"""Saves and withdraws runs, within the task's dates and limits."""

import hashlib
from datetime import datetime

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from challenges.access import is_organizer_of
from challenges.audit import Actor, record
from challenges.models import Participation, Task, User
from common.templatetags.figures import instant
from documents.models import Dataset
from evaluation.published_results import guard_published_results
from evaluation.runs.content import pack_predictions
from evaluation.runs.file_checks import summarize_run
from evaluation.runs.models import Run, RunContent, ScoringJob
from evaluation.runs.standings import create_ranking, mark_ranking_outdated
from scheduler.queues.rules import MAX_TEST_SERVERS
from servers.models import Entry
from textmining.model import Collection


def get_final_runs(dataset: Dataset) -> QuerySet[Run]:
    """Return the final runs that have not been withdrawn."""
    return dataset.runs.filter(final=True, withdrawn_at=None)


def find_chosen_runs(dataset: Dataset) -> set[int]:
    """Return the id of each team's last final run, or of its marked one if the task lets teams mark one."""
    is_marking = dataset.task.ranked_run == Task.RankedRun.MARKED
    runs = get_final_runs(dataset).order_by(*(["marked"] if is_marking else []), "submitted_at", "pk")
    return set(dict(runs.values_list("team", "pk")).values())


def explain_closed(task: Task, at: datetime) -> str:
    """Return why the task takes no final runs at this time, or an empty string if it does."""
    if task.takes_final_runs(at):
        return ""
    if task.ends_at and task.ends_at <= at:
        return f"Final submission closed at {instant(task.ends_at)}."
    if task.results_published:
        return "The results are published, so final submission is closed."
    opens_at = max(filter(None, (task.starts_at, task.test_starts_at)), default=None)
    if task.published and opens_at:
        return f"Final submission opens at {instant(opens_at)}."
    return "Final submission opens once the task is published."


def save_run(run: Run, predictions: Collection) -> Run:
    """Store a run that needs no check."""
    run.summary = run.summary or summarize_run(predictions, run.dataset.task.kind)
    return save_packed_run(run, RunContent(data=pack_predictions(predictions)))


def save_packed_run(run: Run, content: RunContent, *, replaces: int | None = None, mail: bool = False) -> Run:
    """Store an unsaved run and queue its scoring. A final one must be in time and within its team's limit."""
    run.digest = run.digest or hashlib.sha256(content.data).hexdigest()
    with transaction.atomic():
        if run.final:
            _enforce_final_run_limits(run, replaces)
        run.save()
        RunContent.objects.create(run=run, data=content.data, files=content.files)
        ScoringJob.objects.create(run=run, mail_due_at=timezone.now() if mail else None)
        create_ranking(run.dataset)
    return run


def save_queue_run(
    dataset: Dataset, entry: Entry, predictions: Collection, *, is_test: bool = True, at: datetime | None = None
) -> Run:
    """Save a server's answers as a run. A final run replaces that server's earlier one."""
    run = Run(dataset=dataset, source=Run.Source.QUEUE, name=entry.server.name[:120], entry=entry)
    run.team, run.submitted_at = entry.server.team, at or timezone.now()
    run.final = is_test and dataset.blinded
    return save_run(run, predictions)


def _enforce_final_run_limits(run: Run, replaces: int | None) -> None:
    task = run.dataset.task
    # Publishing the results closes a queue, so its answers came in time even if its run is made afterwards.
    if not (run.entry and task.results_published) and (reason := explain_closed(task, run.submitted_at)):
        raise ValidationError(reason)
    # The team's own row is the lock, so two of its uploads cannot both take its last place.
    admitted = Participation.objects.filter(challenge=task.challenge_id, team=run.team_id, approved_at__isnull=False)
    if not admitted.select_for_update(no_key=True).first():
        raise ValidationError("Only a team that takes part can submit a final run.")
    current = get_final_runs(run.dataset).filter(team=run.team, source=run.source)
    if run.entry:
        _withdraw(current.filter(entry=run.entry), run.dataset)
        if current.count() >= MAX_TEST_SERVERS:
            raise ValidationError(
                f"A team may enter {MAX_TEST_SERVERS} servers on this dataset. Withdraw the run of one of them."
            )
        return
    if duplicate := current.filter(digest=run.digest).first():
        message = (
            f"You have submitted these predictions already, as {duplicate.name}. They do not count as another run."
        )
        raise ValidationError(message)
    if replaces is not None and not _withdraw(current.filter(pk=replaces), run.dataset):
        raise ValidationError({"replaces": "This is not one of the team's current uploads on this dataset."})
    if replaces is None and current.count() >= task.run_limit:
        runs = f"{task.run_limit} final runs" if task.run_limit > 1 else f"{task.run_limit} final run"
        raise ValidationError(f"A team may submit {runs} on this dataset. Replace or withdraw one.")


def _withdraw(runs: QuerySet[Run], dataset: Dataset) -> bool:
    if withdrawn := bool(runs.filter(withdrawn_at=None).update(withdrawn_at=timezone.now())):
        mark_ranking_outdated(dataset)
    return withdrawn


def explain_no_withdrawal(run: Run, is_organizer: bool, at: datetime | None = None) -> str:
    """Return why the run cannot be withdrawn, or an empty string if it can."""
    if run.withdrawn_at:
        return "This run is withdrawn already."
    if run.source == Run.Source.IMPORTED:
        return "" if is_organizer else "Only an organizer can withdraw an imported run."
    if not run.final:
        return "This run is in no table, so there is nothing to withdraw."
    return "" if is_organizer else explain_closed(run.dataset.task, at or timezone.now())


@transaction.atomic
def withdraw_run(run: Run, by: Actor, reason: str = "", at: datetime | None = None) -> None:
    """A team can withdraw its run until the deadline, and an organizer can at any time."""
    challenge = run.dataset.task.challenge
    if refusal := explain_no_withdrawal(run, by.user is None or is_organizer_of(by.user, challenge), at):
        raise ValidationError(refusal)
    with guard_published_results(challenge, by):
        is_withdrawn = _withdraw(Run.objects.filter(pk=run.pk), run.dataset)
    if is_withdrawn:
        record(challenge, by, "withdrew", "run", describe_for_audit(run), reason=reason)
    run.refresh_from_db()


def explain_no_marking(run: Run, user: User, at: datetime | None = None) -> str:
    """Return why the user cannot mark this run as the one that ranks, or an empty string if they can."""
    task = run.dataset.task
    if task.ranked_run != Task.RankedRun.MARKED:
        return f"In this task, each team's {task.ranked_run} run ranks."
    if not run.final or run.withdrawn_at:
        return "Only a final run that is not withdrawn can be marked."
    if not user.teams.filter(runs=run).exists():
        return "Only the run's team can mark it."
    return explain_closed(task, at or timezone.now())


@transaction.atomic
def mark_run(run: Run, by: Actor, at: datetime | None = None) -> None:
    assert by.user
    if refusal := explain_no_marking(run, by.user, at):
        raise ValidationError(refusal)
    run.dataset.runs.filter(team=run.team_id, final=True).update(marked=Q(pk=run.pk))
    mark_ranking_outdated(run.dataset)
    record(run.dataset.task.challenge, by, "marked", "run", describe_for_audit(run))
    run.refresh_from_db()


def describe_for_audit(run: Run) -> str:
    owner = run.team.name if run.team else run.origin
    return f"{run.name}{f' ({owner})' if owner else ''} on {run.dataset.slug}"
