"""Records the result of each document in a queue. The caller locks the queue's row and saves it."""

from datetime import datetime
from typing import NamedTuple

from django.db import connection

from common.bulk_writes import insert_rows, make_aware
from scheduler.models import Occurrence
from scheduler.queues.models import Queue, QueueResult
from scheduler.queues.rules import RELATED

# This is raw SQL, because the ORM takes longer to build it than the database takes to run it.
_ANSWER = """
    SELECT planned_at, deadline_at,
        (SELECT received_at FROM scheduler_response WHERE request_id = request.id AND verdict = 'accepted')
    FROM scheduler_request request WHERE id = %s
"""


class QueueAnswer(NamedTuple):
    planned_at: datetime
    received_at: datetime


def lock_queue(queue_id: int) -> Queue:
    return Queue.objects.select_related(*RELATED).select_for_update(no_key=True, of=("self",)).get(pk=queue_id)


def find_answer(request_id: int) -> QueueAnswer | None:
    """Return the accepted response if it came in time. It counts even if its timing is later excluded."""
    with connection.cursor() as cursor:
        cursor.execute(_ANSWER, [request_id])
        planned_at, deadline_at, received_at = cursor.fetchone()
    # If we restarted, the sending time and the deadline may not have been stored.
    if received_at and (deadline_at is None or received_at <= deadline_at):
        return QueueAnswer(make_aware(planned_at), make_aware(received_at))
    return None


def awaits_result(queue: Queue) -> bool:
    """Say whether the open request still counts. Its document may have been skipped, or the queue closed."""
    return queue.state in Queue.UNFINISHED and queue.request_position == queue.current


def record_result(queue: Queue, request_id: int | None) -> None:
    """Record the current document's result, and move on. Without a request, the document is skipped."""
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
