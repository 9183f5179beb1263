"""Turns the answers of each finished queue into a run, with a periodic job that queues a long job for each."""

from django.db import transaction

from common.long_jobs import Lease, Runner, State
from evaluation.runs.models import QueueRunJob
from evaluation.runs.submissions import save_queue_run
from scheduler.models import Request
from scheduler.queues.models import Queue
from scheduler.results.annotations import read_predictions
from textmining.model import Collection, Document

RUNNER = Runner(QueueRunJob, "evaluation.runs.queue_runs.make_run")
READ_AT_ONCE = 500


def make_queue_runs() -> None:
    """Create the missing jobs and delete the finished ones."""
    for queue_id, ended_at in Queue.objects.filter(awaits_run=True).values_list("pk", "ended_at"):
        QueueRunJob.objects.get_or_create(queue_id=queue_id, defaults={"ended_at": ended_at})
    for job in QueueRunJob.objects.exclude(state__in=QueueRunJob.UNFINISHED):
        with transaction.atomic():
            if job.state == State.FAILED:
                waiting = Queue.objects.filter(pk=job.queue_id, ended_at=job.ended_at, awaits_run=True)
                waiting.update(awaits_run=False, run_error=job.error)
            job.delete()


def make_run(job: QueueRunJob, lease: Lease) -> None:
    queue = job.queue
    predictions = Collection(_read_answers(queue, lease))
    with lease.finishing():
        # The queue may have been reset or reopened meanwhile.
        unchanged = Queue.objects.filter(pk=queue.pk, ended_at=job.ended_at, awaits_run=True)
        if unchanged.update(awaits_run=False):
            run = save_queue_run(queue.dataset, queue.entry, predictions, is_test=queue.is_test, at=job.ended_at)
            Queue.objects.filter(pk=queue.pk).update(run_id=run.pk)


def _read_answers(queue: Queue, lease: Lease) -> list[Document]:
    """Return the answers in the corpus's order. A document without one is left out, and so scores as empty."""
    ids = list(queue.results.exclude(request=None).order_by("position").values_list("request", flat=True))
    documents: list[Document] = []
    for start in range(0, len(ids), READ_AT_ONCE):
        lease.progress("Reading the answers", start, len(ids))
        part = ids[start : start + READ_AT_ONCE]
        requests = list(Request.objects.filter(pk__in=part).select_related("version"))
        found = read_predictions(requests, queue.dataset.task.kind)
        documents += (document for id in part for document in found[id].values())
    return documents
