"""The long job that closes a round, and stores the remaining suggestions as automatic annotations."""

from collections.abc import Iterator

from django.utils import timezone

from common.long_jobs import Lease
from curation import jobs
from curation.annotations.store import DocumentChange, write_in_batches
from curation.annotations.suggestions import find_all_suggestions
from curation.models import ProjectJob, Round, Workspace
from curation.rounds.disputes import count_disputes, describe_disputes


def accept_suggestions(job: ProjectJob, lease: Lease) -> None:
    """An accepted suggestion is not suggested again, so a second attempt resumes where the first stopped."""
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
