"""Runs the periodic jobs and the long jobs as Celery tasks.

A message only tells a worker to look for work in the database, so losing a message, or Redis, loses no work.
"""

import logging
import ssl
import time
from typing import Any

import billiard.pool
from celery import Celery, signals
from celery.beat import Scheduler
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import close_old_connections, connection

from metaserver import jobs
from metaserver.long_jobs import run_long_job
from scheduler.runtime.health import record_pulse

logger = logging.getLogger(__name__)
STALE_MESSAGE_AFTER = 5
JOBS_PER_CONNECTION = 10_000
QUEUE = "metaserver"
MAX_QUEUED_MESSAGES = 500  # several times what beat sends before a message is stale

# A process whose task ends during shutdown would wait 30 s for its result to be read. We use no results.
billiard.pool.GUARANTEE_MESSAGE_CONSUMPTION_RETRY_LIMIT = 10  # tenths of a second

app = Celery("metaserver", broker=settings.REDIS_URL)
app.conf.update(
    task_default_queue=QUEUE,
    task_ignore_result=True,
    # Celery would open a database connection for each job, twenty a second, which costs more than the jobs do.
    CELERY_DB_REUSE_MAX=JOBS_PER_CONNECTION,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_scheduler="metaserver.celery:MonitoredScheduler",
    beat_schedule={
        job.name: {"task": job.name, "schedule": job.every, "options": {"expires": STALE_MESSAGE_AFTER}}
        for job in (jobs.PLANNING, *jobs.EVALUATION, jobs.LONG_JOBS)
    },
)
if settings.REDIS_URL.lower().startswith("rediss:"):  # Celery's default is to accept any certificate
    app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
for job in (jobs.PLANNING, *jobs.EVALUATION):
    app.task(name=job.name)(jobs.skip_if_running(job.run))
app.task(name=jobs.LONG_JOBS.name)(run_long_job)


@signals.task_prerun.connect
def _replace_broken_connection(**details: Any) -> None:
    close_old_connections()


@signals.setup_logging.connect
def _keep_our_logging(**details: Any) -> None:
    """While this signal has a receiver, Celery adds no handler or format of its own."""


class MonitoredScheduler(Scheduler):
    """Celery's scheduler, which also records in the database that beat is alive."""

    _pulsed_at = 0.0

    def tick(self, *args: Any, **kwargs: Any) -> float:
        if time.monotonic() - self._pulsed_at > 1:
            self._pulsed_at = time.monotonic()
            try:
                record_pulse("beat")
            except DatabaseError as error:
                logger.warning("The database failed: %s", error)
                connection.close()
        return super().tick(*args, **kwargs)

    def apply_async(self, entry: Any, *args: Any, **kwargs: Any) -> Any:
        result = super().apply_async(entry, *args, **kwargs)
        # Only a worker discards stale messages, so without one the queue would grow for ever. Keep the newest.
        self.producer.channel.client.ltrim(QUEUE, 0, MAX_QUEUED_MESSAGES - 1)
        return result
