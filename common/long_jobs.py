"""Long jobs, such as imports and scoring. `metaserver.long_jobs` runs each in a process of its own.

A job waits as a database row until a worker claims it. Its process renews a lease on the row. If that process dies or
hangs, the job is started again, and after `MAX_ATTEMPTS` it fails.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db import Error as DatabaseError
from django.db import connection, models, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import import_string

logger = logging.getLogger(__name__)
LEASE = timedelta(seconds=30)
MAX_ATTEMPTS = 3
RENEW_EVERY = 3.0
REPORT_EVERY = 0.3


class LongJob(models.Model):
    """The abstract model of a long job."""

    class State(models.TextChoices):
        RECEIVING = "receiving"  # its input is still being stored
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    UNFINISHED = (State.RECEIVING, State.WAITING, State.RUNNING)

    state = models.CharField(max_length=16, choices=State, default=State.WAITING, db_index=True)
    attempts = models.PositiveSmallIntegerField(default=0)
    alive_at = models.DateTimeField(null=True, blank=True, help_text="When its lease was last renewed.")
    stage = models.CharField(max_length=40, blank=True)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    finished_at = models.DateTimeField(null=True, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        abstract = True

    @property
    def unfinished(self) -> bool:
        return self.state in self.UNFINISHED

    @property
    def is_alive(self) -> bool:
        """Whether a process is working on it, as far as its lease tells."""
        return self.state == State.RUNNING and self.alive_at is not None and self.alive_at > timezone.now() - LEASE

    def on_failure(self, error: str) -> None:
        """Called in the transaction in which an attempt fails the job for good."""


State = LongJob.State
J = TypeVar("J", bound=LongJob)


class LeaseLost(Exception):
    """The job was cancelled, or given to another attempt."""


class JobFailed(Exception):
    """Fails a job with no further attempt. The user reads the message."""


def describe_error(error: Exception, what: str) -> str:
    """Return an error message for the user. An unexpected error is also logged."""
    if isinstance(error, JobFailed):
        return str(error)
    if isinstance(error, ValidationError):
        return " ".join(error.messages)
    logger.error("The %s failed.", what, exc_info=error)
    return f"The metaserver failed ({type(error).__name__}). The worker's log has the details."


def fail(jobs: QuerySet[Any], error: str) -> bool:
    """Mark the jobs as failed, which also cancels them. A job's process stops when it next reports progress."""
    return bool(jobs.update(state=State.FAILED, error=error, finished_at=timezone.now()))


def delete_used_parts(parts: type[models.Model], job_field: str) -> None:
    """Delete the uploads of finished jobs, a few parts at a time, so that SQLite's lock is never held for long."""
    used = parts._default_manager.exclude(**{f"{job_field}__state__in": LongJob.UNFINISHED})
    if ids := list(used.values_list("pk", flat=True)[:8]):
        parts._default_manager.filter(pk__in=ids).delete()


class Lease:
    """Lets one attempt update its job, until the job is cancelled or given to another attempt."""

    def __init__(self, held: QuerySet[Any]) -> None:
        self._held, self._stage, self._reported_at = held, "", 0.0

    def update(self, **fields: Any) -> None:
        """Write to the job's row, or raise LeaseLost. In a transaction, the lease then holds until the commit."""
        if not self._held.update(**fields):
            raise LeaseLost

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        """Store the progress, or raise LeaseLost. It writes seldom, so it can be called for every item."""
        if stage != self._stage or time.monotonic() - self._reported_at > REPORT_EVERY:
            self._stage, self._reported_at = stage, time.monotonic()
            self.update(stage=stage, done=done, total=total)

    @contextmanager
    def finishing(self, **fields: Any) -> Iterator[None]:
        """Mark the job as done, in a transaction.

        Store the result in the block, which only the latest attempt enters.
        """
        with transaction.atomic():
            self.update(state=State.DONE, finished_at=timezone.now(), **fields)
            yield


class Runner(Generic[J]):
    """Runs one kind of job, oldest first. `work` is the dotted name of a function of the job and its `Lease`.

    Only the job's process imports that function. An attempt may follow one that was killed at any point.
    A worker runs `at_once` of these jobs, which limits its memory. A job waits until it matches `ready`. Jobs with the
    same value of the field `one_per` run one after another, across all workers.
    """

    def __init__(
        self, model: type[J], work: str, *, at_once: int = 2, ready: Q | None = None, one_per: str = "pk"
    ) -> None:
        self.model, self.work, self.at_once = model, work, at_once
        self._ready, self._one_per = ready or Q(), one_per

    def claim(self) -> tuple[int, int] | None:
        """Claim the oldest job that may start. Return its id and the attempt's number."""
        jobs = self.model._default_manager
        expired = jobs.filter(state__in=(State.RECEIVING, State.RUNNING), alive_at__lt=timezone.now() - LEASE)
        if expired.exists():
            fail(expired.filter(state=State.RECEIVING), "The upload was cut off. Send the files again.")
            _release(expired.filter(state=State.RUNNING))
        waiting, busy = jobs.filter(state=State.WAITING), jobs.filter(state=State.RUNNING).values(self._one_per)
        startable = waiting.filter(self._ready).exclude(**{f"{self._one_per}__in": busy})
        while oldest := startable.order_by("pk").values_list("pk", "attempts").first():
            job_id, attempts = oldest
            started = {"alive_at": timezone.now(), "stage": "Starting", "done": 0, "total": 0, "attempts": attempts + 1}
            if waiting.filter(pk=job_id, attempts=attempts).update(state=State.RUNNING, **started):
                return job_id, attempts + 1
        return None

    def release(self, job_id: int, attempt: int) -> None:
        """Call this when an attempt's process has ended. If it left the job unfinished, another attempt may start."""
        if (held := self._held(job_id, attempt)).exists():
            _release(held)

    def run(self, job_id: int, attempt: int) -> None:
        """Run one attempt. After a database error the job is tried again, and any other error fails it."""
        held = self._held(job_id, attempt)
        if (job := held.first()) is None:
            return
        # Another connection could not see a row whose transaction is still open.
        with nullcontext() if connection.in_atomic_block else _keep_lease_alive(held):
            try:
                import_string(self.work)(job, Lease(held))
                held.update(state=State.DONE, finished_at=timezone.now())
            except LeaseLost:
                return
            except DatabaseError:
                raise
            except Exception as error:
                _fail_for_good(job, held, describe_error(error, f"{self.model._meta.verbose_name} {job_id}"))

    def run_waiting(self) -> list[J]:
        """Run every waiting job in this process, and return the finished rows."""
        ended: list[J] = []
        while claimed := self.claim():
            self.run(*claimed)
            ended += self.model._default_manager.filter(pk=claimed[0])
        return ended

    def _held(self, job_id: int, attempt: int) -> QuerySet[J]:
        """Return a query that matches the job only while this attempt may work on it."""
        return self.model._default_manager.filter(pk=job_id, state=State.RUNNING, attempts=attempt)


def _release(abandoned: QuerySet[Any]) -> None:
    error = f"It was interrupted {MAX_ATTEMPTS} times. The worker may lack the memory for it: try a smaller file."
    fail(abandoned.filter(attempts__gte=MAX_ATTEMPTS), error)
    abandoned.update(state=State.WAITING)


@transaction.atomic
def _fail_for_good(job: LongJob, held: QuerySet[Any], error: str) -> None:
    if fail(held, error):
        job.on_failure(error)


@contextmanager
def _keep_lease_alive(held: QuerySet[Any]) -> Iterator[None]:
    """Renew the lease from a thread, because parsing a large file or waiting for another host reports no progress."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(RENEW_EVERY):
            try:
                held.update(alive_at=timezone.now())
            except DatabaseError:
                connection.close()
        connection.close()

    thread = threading.Thread(target=renew)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
