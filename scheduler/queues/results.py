"""Giving each document its one result. Callers hold the queue's row, and save it."""

from datetime import datetime
from typing import NamedTuple

from django.db import connection

from common.bulk_writes import aware, insert_rows
from scheduler.models import Occurrence
from scheduler.queues.models import Queue, QueueResult
from scheduler.queues.rules import RELATED

# By hand, since the ORM takes longer to build this than the database to run it.
_ANSWER = """
    SELECT planned_at, deadline_at,
        (SELECT received_at FROM scheduler_response WHERE request_id = request.id AND verdict = 'accepted')
    FROM scheduler_request request WHERE id = %s
"""


class Answer(NamedTuple):
    planned_at: datetime
    received_at: datetime


def locked(queue_id: int) -> Queue:
    return Queue.objects.select_related(*RELATED).select_for_update(no_key=True, of=("self",)).get(pk=queue_id)


def answer_to(request_id: int) -> Answer | None:
    """A readable one that came in time. It counts even if its timing turns out void."""
    with connection.cursor() as cursor:
        cursor.execute(_ANSWER, [request_id])
        planned_at, deadline_at, received_at = cursor.fetchone()
    # Our restart can lose the stamp, and with it the deadline.
    if received_at and (deadline_at is None or received_at <= deadline_at):
        return Answer(aware(planned_at), aware(received_at))
    return None


def awaits_result(queue: Queue) -> bool:
    """Whether the open request can still give one: its document may have been passed, or the queue closed."""
    return queue.state in Queue.UNFINISHED and queue.request_position == queue.current


def give_result(queue: Queue, request_id: int | None) -> None:
    """To the present document. Without a request it is passed."""
    position = queue.current
    if queue.position < queue.size:
        queue.position += 1
    else:
        queue.results.filter(position=queue.again[0]).delete()
        queue.again = queue.again[1:]
    insert_rows(QueueResult, [{"queue": queue.pk, "position": position, "request": request_id}])
    queue.failures, queue.retry_at = 0, None


def stop(queue: Queue, state: Queue.State, at: datetime) -> None:
    if queue.stretch_id:
        Occurrence.objects.filter(pk=queue.stretch_id).update(ends_at=at)
    queue.state, queue.stretch_id = state, None
