"""Deletes a project or an unclosed round, a few rows at a time."""

from typing import Any

from django.db.models import QuerySet

from challenges.audit import Actor
from challenges.models import Invitation
from common.long_jobs import Lease
from curation import jobs
from curation.models import (
    Annotation,
    DocumentState,
    LexiconEntry,
    OperationStep,
    Project,
    ProjectJob,
    Rejection,
    Workspace,
)


def delete_project(project: Project, by: Actor) -> None:
    """Hide the project at once, and queue a job to delete it. Gold that it published stays."""
    with jobs.lock_project(project):
        jobs.cancel(project.jobs.all(), by)
        Project.objects.filter(pk=project.pk).update(deleted=True)
        Workspace.objects.filter(round__project=project).update(writable=False)
        invited = list(project.annotators.exclude(invitation=None).values_list("invitation", flat=True))
        project.annotators.update(active=False, invitation=None)
        Invitation.objects.filter(pk__in=invited).delete()
        jobs.queue_job(project, ProjectJob.Kind.DELETE, by)


def remove_round(job: ProjectJob, lease: Lease) -> None:
    assert job.round
    _empty_workspaces(job.round.workspaces.all(), lease)
    with jobs.finish_job(job, lease, f"{job.round.name} is discarded."):
        job.round.delete()


def remove_project(job: ProjectJob, lease: Lease) -> None:
    _empty_workspaces(Workspace.objects.filter(round__project=job.project), lease)
    _delete(job.project.documents.all(), lease)
    with jobs.finish_job(job, lease, ""):
        job.project.delete()


def _empty_workspaces(workspaces: QuerySet[Workspace], lease: Lease) -> None:
    for workspace in workspaces:
        for rows in (Annotation.objects, Rejection.objects, LexiconEntry.objects, DocumentState.objects):
            _delete(rows.filter(workspace=workspace), lease)
        _delete(OperationStep.objects.filter(operation__workspace=workspace), lease)


def _delete(rows: QuerySet[Any], lease: Lease) -> None:
    lease.progress("Deleting")
    while ids := list(rows.values_list("pk", flat=True)[:500]):
        with jobs.job_transaction(lease):
            rows.model._default_manager.filter(pk__in=ids).delete()
