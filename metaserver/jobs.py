"""The list of periodic jobs, a lock for each, and the loop that runs them without Celery.

Every job does whatever work is due, and is safe to run twice or in parallel with itself.
"""

import fcntl
import logging
import math
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NoReturn

from django.db import close_old_connections, connection
from django.db.models import QuerySet

from challenges import mail, webhooks
from challenges.models import QueuedMail, QueuedPost
from common.bulk_writes import select_rows
from common.long_jobs import delete_used_parts
from consensus.models import AnnotationQuery, Silver
from consensus.queries import delete_expired
from consensus.silver.control import advance_silver_corpora, remove_discarded
from curation.editor.operations import finish_abandoned_operations
from curation.models import CorpusPart, Operation
from documents.models import UploadPart
from evaluation.live.periodic_job import update_live_scores
from evaluation.models import Alert, Outage, Recount
from evaluation.performance.alerts import send_alerts
from evaluation.performance.finalizer import finalize_requests
from evaluation.performance.outages import track_outages
from evaluation.performance.recount.periodic_job import run_recounts
from evaluation.runs.models import QueueRunJob, Ranking
from evaluation.runs.periodic_job import follow_runs
from evaluation.runs.queue_runs import make_queue_runs
from metaserver.long_jobs import start_long_jobs
from scheduler.models import Canary, Gap, Heartbeat, Queue, Request, Response
from scheduler.planning.periodic_job import PlanningJob
from scheduler.queues.results import end_queues
from scheduler.queues.status import mail_failures
from scheduler.results.canaries import examine_canaries
from scheduler.results.incidents import review
from scheduler.results.retention import remove_old_bodies
from scheduler.runtime.health import record_pulse
from scheduler.runtime.models import WorkerCall
from scheduler.runtime.worker_calls import delete_expired_calls

logger = logging.getLogger(__name__)
_EARLY_BY, _PULSE_EVERY = 0.1, 3  # seconds


@dataclass(eq=False)
class Job:
    """Without Celery, a job that names its `work` runs only every `idle_every` seconds while there is no such row."""

    name: str
    run: Callable[[], object]
    work: Sequence[QuerySet[Any]] = ()
    every: float = 1  # seconds; the watermark moves no more often
    idle_every: float = 30

    @cached_property
    def _work_queries(self) -> list[tuple[str, Sequence[Any]]]:
        """They are compiled once, since that takes far longer than running them."""
        return [rows.values("pk")[:1].query.sql_with_params() for rows in self.work]

    def has_work(self) -> bool:
        return not self.work or any(select_rows(sql, *values) for sql, values in self._work_queries)


def _finalize() -> None:
    finalize_requests()
    record_pulse("worker")


# The order makes PostgreSQL use the index of these few rows, where it might otherwise scan a large table.
_UNSETTLED = Request.unsettled().order_by("planned_at")
_UNREVIEWED = [model.objects.filter(reviewed=False).order_by("pk") for model in (Heartbeat, Response)]
_UNEXAMINED = Canary.objects.filter(finding="").order_by("pk")

PLANNING = Job("plan-windows", PlanningJob(), every=0.5)
EVALUATION = (
    Job("settle-requests", _finalize, [_UNSETTLED], 0.5, idle_every=_PULSE_EVERY),
    Job("track-outages", track_outages, [Heartbeat.objects.all()], 2),
    Job("review-incidents", review, _UNREVIEWED),
    Job("send-alerts", send_alerts, [Outage.objects.all(), Alert.objects.all()], 2),
    Job("send-mail", mail.send_queued, [QueuedMail.objects.all()]),
    Job("post-alerts", webhooks.post_queued, [QueuedPost.objects.all()], 2),
    Job("tend-imports", partial(delete_used_parts, UploadPart, "corpus_import"), [UploadPart.objects.all()]),
    Job("tend-runs", follow_runs, [Ranking.objects.all()]),
    Job("tend-projects", partial(delete_used_parts, CorpusPart, "job"), [CorpusPart.objects.all()]),
    Job("finish-operations", finish_abandoned_operations, [Operation.objects.filter(state__in=Operation.WRITING)]),
    Job("end-queues", end_queues, [Queue.objects.filter(state__in=Queue.UNFINISHED)]),
    Job("mail-queue-failures", mail_failures, [Queue.objects.exclude(mail_due_at=None)], 2),
    Job("make-queue-runs", make_queue_runs, [Queue.objects.filter(awaits_run=True), QueueRunJob.objects.all()]),
    Job("tend-silver", advance_silver_corpora, [Silver.objects.filter(state__in=Silver.UNFINISHED)]),
    Job("delete-inquiries", delete_expired, [AnnotationQuery.objects.all()], 2),
    Job("remove-silver", remove_discarded, [Silver.objects.exclude(deleted_at=None)], 5),
    Job("examine-canaries", examine_canaries, [_UNEXAMINED]),
    Job("recount", run_recounts, [Recount.objects.all(), Gap.objects.filter(reason=Gap.Reason.CLOCK_STEP)]),
    Job("follow-quality", update_live_scores, [Request.objects.all()], 2),
    Job("remove-old-bodies", remove_old_bodies),
    Job("delete-calls", delete_expired_calls, [WorkerCall.objects.all()], 5),
)
LONG_JOBS = Job("run-long-job", start_long_jobs, every=0.25)


def run_forever(jobs: Sequence[Job], role: str | None = None) -> NoReturn:
    """Run the jobs in a loop, without Celery. While they succeed, record that the process `role` is alive."""
    due_at, ran_at, pulsed_at = dict.fromkeys(jobs, 0.0), dict.fromkeys(jobs, -math.inf), -math.inf
    while True:
        # All the jobs that are due share one round, because waking up costs more than an idle job does.
        time.sleep(max(0, min(due_at.values()) - time.monotonic()))
        now = time.monotonic()
        close_old_connections()
        for job in [job for job in jobs if due_at[job] <= now + _EARLY_BY]:
            due_at[job] = now + job.every
            try:
                if now - ran_at[job] >= job.idle_every or job.has_work():
                    ran_at[job] = now
                    job.run()
                if role and now - pulsed_at >= _PULSE_EVERY:
                    record_pulse(role)
                    pulsed_at = now
            except Exception:
                logger.exception("The job %s failed, and will run again.", job.name)
                connection.close()
                due_at[job] += 1


def skip_if_running(job: Callable[[], object]) -> Callable[[], None]:
    """Wrap a job so that it is skipped while another process runs it. Call this before the worker forks.

    The lock ends with its process, and other workers do not share it, so none waits for a dead or frozen one.
    """
    lock = tempfile.TemporaryFile()  # noqa: SIM115

    def run() -> None:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return
        try:
            job()
        finally:
            fcntl.lockf(lock, fcntl.LOCK_UN)

    return run
