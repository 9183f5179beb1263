"""Giving each document its one result. Callers hold the queue's row, and save it."""

from datetime import datetime
from typing import NamedTuple

from scheduler.bulk import insert_rows
from scheduler.models import Occurrence, Response
from scheduler.queues.models import Queue, QueueResult
from scheduler.queues.rules import RELATED


class Answer(NamedTuple):
    planned_at: datetime
    received_at: datetime


def locked(queue_id: int) -> Queue:
    return Queue.objects.select_related(*RELATED).select_for_update(no_key=True, of=("self",)).get(pk=queue_id)


def answer_to(request_id: int) -> Answer | None:
    """A readable one that came in time. It counts even if its timing turns out void."""
    answers = Response.objects.filter(request=request_id, verdict=Response.Verdict.ACCEPTED)
    columns = ("request__planned_at", "received_at", "request__deadline_at")
    for planned_at, received_at, deadline_at in answers.values_list(*columns):
        # Our restart can lose the stamp, and with it the deadline.
        if deadline_at is None or received_at <= deadline_at:
            return Answer(planned_at, received_at)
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
