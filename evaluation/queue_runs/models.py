from django.db import models

from common.long_jobs import LongJob
from scheduler.queues.models import Queue


class QueueRunJob(LongJob):
    """Reads a queue's answers into a run. The row goes once the queue has the run, or the error."""

    queue = models.OneToOneField(Queue, models.CASCADE, related_name="+")
    ended_at = models.DateTimeField(help_text="Tells this end of the queue from one after a reset.")
