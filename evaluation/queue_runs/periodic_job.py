"""The periodic job that starts a long job for each finished queue."""

from django.db import transaction

from common.long_jobs import Runner, State
from evaluation.queue_runs.models import QueueRunJob
from scheduler.queues.models import Queue

RUNNER = Runner(QueueRunJob, "evaluation.queue_runs.long_job.make_run")


def make_queue_runs() -> None:
    if queue_jobs():
        RUNNER.start_pending()


def queue_jobs() -> bool:
    """Create the missing jobs and delete the finished ones. Return whether there was any job."""
    for queue_id, ended_at in Queue.objects.filter(awaits_run=True).values_list("pk", "ended_at"):
        QueueRunJob.objects.get_or_create(queue_id=queue_id, defaults={"ended_at": ended_at})
    jobs = list(QueueRunJob.objects.all())
    for job in (job for job in jobs if not job.unfinished):
        with transaction.atomic():
            if job.state == State.FAILED:
                waiting = Queue.objects.filter(pk=job.queue_id, ended_at=job.ended_at, awaits_run=True)
                waiting.update(awaits_run=False, run_error=job.error)
            job.delete()
    return bool(jobs)
