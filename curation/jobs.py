"""Queues and finishes the long jobs of curation projects. `curation.job_process` runs them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from challenges.audit import Actor
from common.long_jobs import Lease, Runner, fail
from curation.models import Project, ProjectJob, Round
from scheduler.locks import yield_write_lock

RUNNER = Runner(ProjectJob, "curation.job_process.run_job", one_per="project")
MAX_WARNINGS = 100


@contextmanager
def lock_project(project: Project) -> Iterator[None]:
    """Open a transaction that locks the project's setup and rounds, and reload the project."""
    with transaction.atomic():
        project.refresh_from_db(from_queryset=Project.objects.select_for_update(no_key=True))
        yield


def queue_job(project: Project, kind: str, by: Actor, round: Round | None = None, **arguments: Any) -> ProjectJob:
    return project.jobs.create(kind=kind, round=round, arguments=arguments, requested_by=by.user, via=by.via)


def require_idle(project: Project) -> None:
    if job := project.jobs.filter(state__in=ProjectJob.UNFINISHED).first():
        raise ValidationError(f"Wait for this to end: {job.get_kind_display().lower()}.")


def can_retry(job: ProjectJob) -> bool:
    """Only a round's jobs can be retried, since they leave it half changed. Other jobs are simply requested again."""
    resumable = job.kind in (ProjectJob.Kind.SEED, ProjectJob.Kind.CLOSE, ProjectJob.Kind.DISCARD)
    if not (resumable and job.state == ProjectJob.State.FAILED and job.round):
        return False
    return not job.round.jobs.filter(pk__gt=job.pk).exists()


def retry(job: ProjectJob, by: Actor) -> ProjectJob:
    with lock_project(job.project):
        if not can_retry(job):
            raise ValidationError("Only a round's latest job can be tried again, and only if it failed.")
        return queue_job(job.project, job.kind, by, job.round, **job.arguments)


@contextmanager
def job_transaction(lease: Lease) -> Iterator[None]:
    """Run one short transaction of a job. Raise `LeaseLost` if another attempt has taken the job over."""
    with transaction.atomic():
        lease.update(error="")
        yield
    yield_write_lock()


def delete_in_batches(rows: QuerySet[Any], lease: Lease) -> None:
    while ids := list(rows.values_list("pk", flat=True)[:500]):
        with job_transaction(lease):
            rows.model._default_manager.filter(pk__in=ids).delete()


def format_count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def cancel(jobs: QuerySet[ProjectJob], by: Actor) -> None:
    fail(jobs.filter(state__in=ProjectJob.UNFINISHED), f"Cancelled by {by.email}.")


@contextmanager
def finish_job(job: ProjectJob, lease: Lease, summary: str, warnings: Sequence[str] = ()) -> Iterator[None]:
    """Run the job's last transaction. To avoid deadlocks, the project is always locked before the job's row."""
    kept = list(warnings[:MAX_WARNINGS])
    if len(warnings) > MAX_WARNINGS:
        kept.append(f"And {len(warnings) - MAX_WARNINGS:,} more.")
    with lock_project(job.project), lease.finishing(summary=summary, warnings=kept):
        yield
