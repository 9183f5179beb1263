"""The table of the jobs that turn queues into runs."""

from django.db import models

from common.long_jobs import LongJob
from scheduler.queues.models import Queue


class QueueRunJob(LongJob):
    """Reads a queue's answers into a run. The row is deleted once the queue has its run or an error."""

    queue = models.OneToOneField(Queue, models.CASCADE, related_name="+")
    ended_at = models.DateTimeField(help_text="Tells this end of the queue from one after a reset.")
