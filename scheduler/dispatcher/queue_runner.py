"""Runs the queues. Each step stores the last request's result and claims the next in one transaction."""

import asyncio
import dataclasses
import logging
import time
from collections.abc import Awaitable, Callable, Collection
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import Any, NamedTuple

from django.db import Error as DatabaseError
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from common.bulk_writes import insert_row, select_rows, update_rows
from documents.models import CorpusMember
from scheduler.dispatcher import store
from scheduler.dispatcher.sender import Sender
from scheduler.dispatcher.store import Claim
from scheduler.models import Outcome, Request
from scheduler.queues import rules
from scheduler.queues.models import Queue
from scheduler.queues.results import awaits_result, find_answer, record_result
from scheduler.queues.status import schedule_mail
from scheduler.results.sent_texts import add_mentions_of
from servers.daily_limits import take_request
from servers.models import Entry
from textmining.http.causes import Cause
from textmining.providers import ServedText

FIRST_WAIT, LONGEST_WAIT = 2.0, 300.0
SETTINGS_KEPT_FOR = 1.0
READ_AHEAD = 50
logger = logging.getLogger(__name__)
POLL_EVERY = 0.5
PAUSE_PER_BUSY_SECOND, LONGEST_PAUSE = 0.5, 0.01


class QueueStep(NamedTuple):
    """What the dispatcher does next for a queue. Without a claim, and unless it is `over`, it waits."""

    claim: Claim | None = None
    awaits_response: bool = False
    over: bool = False


def compute_retry_wait(failures: int) -> float:
    return min(LONGEST_WAIT, FIRST_WAIT * 2.0 ** min(failures - 1, 20))


def list_active_queue_ids() -> list[int]:
    query = """
        SELECT id FROM scheduler_queue WHERE request_id IS NOT NULL
        OR (state = %s AND entry_id IN (SELECT id FROM servers_entry WHERE state = %s))
    """
    return [id for (id,) in select_rows(query, Queue.State.RUNNING, Entry.State.ONLINE)]


class _QueueSettings:
    """A queue's settings, cached so that they are not read again for each document."""

    def __init__(self, queue_id: int) -> None:
        queue = Queue.objects.select_related(*rules.RELATED).get(pk=queue_id)
        self.read_at, self.current_occurrence_id = time.monotonic(), queue.current_occurrence_id
        self.provider = queue.corpus.provider
        self.recipient = store.read_recipient(queue.entry_id)
        self.dataset, self.closes_at = queue.dataset, rules.get_closing_time(queue)
        self.is_blocked = bool(self.recipient.stopped or rules.find_obstacle(queue, timezone.now()))
        # A server that answers for several task kinds is asked only for the one that is scored.
        self.types = queue.dataset.task.task_kind.server_types

    def are_current_for(self, queue: Queue) -> bool:
        """The server can be edited during a pause, so a new run of the queue reads the settings again."""
        is_recent = time.monotonic() - self.read_at < SETTINGS_KEPT_FOR
        return is_recent and self.current_occurrence_id == queue.current_occurrence_id

    def is_open_at(self, instant: datetime) -> bool:
        return self.closes_at is None or instant < self.closes_at


class QueueRunner:
    def __init__(self, queue_id: int) -> None:
        self._id = queue_id
        self._settings: _QueueSettings | None = None
        self._documents: dict[tuple[int, int], ServedText] = {}

    @cached_property
    def _locking_query(self) -> tuple[str, tuple[Any, ...]]:
        """Built once, since the ORM takes longer to build a query than the database to run it."""
        entry_state = Subquery(Entry.objects.filter(pk=OuterRef("entry")).values("state"))
        row = Queue.objects.filter(pk=self._id).annotate(entry_state=entry_state)
        return row.select_for_update(no_key=True).query.sql_with_params()

    def advance(self, is_monitoring: bool) -> QueueStep:
        """Call this in the transaction that commits the buffered writes. We are monitoring if our self-checks pass."""
        rows = list(Queue.objects.raw(*self._locking_query))
        if not rows:
            return QueueStep(over=True)
        queue = rows[0]
        before = dict(vars(queue))
        settings = self._settings
        if not (settings and settings.are_current_for(queue)):
            settings = self._settings = _QueueSettings(self._id)
        # A team may halt its server and switch it off at once.
        settings.is_blocked |= before["entry_state"] != Entry.State.ONLINE
        waiting = self._check_open_request(queue, settings, is_monitoring)
        step = waiting or self._send_next(queue, settings, is_monitoring)
        if changed := {name: value for name, value in vars(queue).items() if value != before[name]}:
            update_rows(Queue, {queue.pk: changed})
        return step

    def _check_open_request(self, queue: Queue, settings: _QueueSettings, is_monitoring: bool) -> QueueStep | None:
        """Check on the queue's open request. Return None if it has none any more."""
        if queue.request_id is None:
            return None
        now = timezone.now()
        if answer := find_answer(queue.request_id):
            if awaits_result(queue) and settings.is_open_at(answer.received_at):
                record_result(queue, queue.request_id)
                queue.answers += 1
                # If we restarted before we saw the response, the time that we were away does not count.
                seen_at = min(now, answer.received_at + timedelta(seconds=1))
                queue.seconds += (seen_at - answer.planned_at).total_seconds()
        elif not (request := Request.objects.select_related("version").get(pk=queue.request_id)).outcome:
            if not (is_monitoring and _give_up_if_lost(request, queue, now)):
                keeps_waiting = request.transport.keep_waiting(request, settings.recipient.allowance, now)
                return QueueStep(awaits_response=keeps_waiting)
        elif request.outcome != Outcome.VOID:
            schedule_mail(queue, now)
            if awaits_result(queue):
                queue.failures += 1
                queue.retry_at = now + timedelta(seconds=compute_retry_wait(queue.failures))
        queue.request_id = None
        return None

    def _send_next(self, queue: Queue, settings: _QueueSettings, is_monitoring: bool) -> QueueStep:
        now, position = timezone.now(), queue.current
        is_running = queue.state == Queue.State.RUNNING and not settings.is_blocked
        if not is_running or position is None or not settings.is_open_at(now):
            return QueueStep(over=True)
        if not is_monitoring or (queue.retry_at and now < queue.retry_at):
            return QueueStep()
        if not take_request(settings.recipient.server_id, settings.recipient.daily_limit, settings.recipient.zone):
            return QueueStep(over=True)
        text = self._read_text(queue.corpus_id, position)
        recipient = dataclasses.replace(settings.recipient, allowance=queue.time_limit)
        row = {
            "version": recipient.version_id,
            "entry": queue.entry_id,
            "occurrence": queue.current_occurrence_id,
            "purpose": Request.Purpose.QUEUE,
            "provider": settings.provider,
            "documents": [text.id],
            "size": text.size,
            "planned_at": now,
            "allowance": queue.time_limit,
            "is_retry": queue.failures > 0,
            "state": Request.State.CLAIMED,
        }
        id = queue.request_id = insert_row(Request, row)
        queue.request_position, queue.retry_at = position, None
        claim = Claim(id, Request.Purpose.QUEUE, settings.provider, [text.id], now, recipient, settings.types)
        return QueueStep(dataclasses.replace(claim, texts=add_mentions_of([settings.dataset], {text.id: text})))

    def _read_text(self, corpus_id: int, position: int) -> ServedText:
        if (corpus_id, position) not in self._documents:
            ahead = CorpusMember.objects.filter(corpus=corpus_id, position__range=(position, position + READ_AHEAD))
            members = ahead.select_related("document")
            self._documents = {(corpus_id, each.position): each.document.served() for each in members}
        return self._documents[corpus_id, position]


def _give_up_if_lost(request: Request, queue: Queue, now: datetime) -> bool:
    """Exclude the request now if we may have lost its response, instead of waiting for its time limit."""
    if not request.transport.is_response_lost(request, queue, now):
        return False
    values = {"failure": Cause.UNOBSERVED, "failure_detail": "We may have lost its answer.", "exchange_ended_at": now}
    return bool(Request.unsettled().filter(pk=request.pk).update(**values))


class QueueTasks:
    """Runs one asyncio task for each queue that can send."""

    def __init__(
        self,
        sender: Sender,
        commit_with: Callable[[Callable[[], QueueStep]], Awaitable[QueueStep]],
        is_monitoring: Callable[[], bool],
    ) -> None:
        self._sender = sender
        self._commit_with, self._is_monitoring = commit_with, is_monitoring
        self._stepping, self._next_step_at = asyncio.Lock(), 0.0
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def start(self, queue_ids: Collection[int]) -> None:
        self._tasks = {id: task for id, task in self._tasks.items() if not task.done()}
        for id in set(queue_ids) - set(self._tasks):
            self._tasks[id] = asyncio.create_task(self._run(id))

    async def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _run(self, queue_id: int) -> None:
        runner = QueueRunner(queue_id)
        call: asyncio.Task[None] | None = None
        try:
            while not (step := await self._advance(runner)).over:
                if call and not step.awaits_response:
                    call.cancel()
                    call = None
                if step.claim:
                    call = await self._sender.get_channel(step.claim.recipient).send_queued(step.claim)
                    if call is None:
                        continue
                if call is None:
                    await asyncio.sleep(POLL_EVERY)
                elif (await asyncio.wait([call], timeout=POLL_EVERY))[0]:
                    call = None
        finally:
            if call:
                call.cancel()

    async def _advance(self, runner: QueueRunner) -> QueueStep:
        while True:
            try:
                return await self._commit_step(runner)
            except DatabaseError as error:
                logger.warning("The database failed: %s", error)
            except Exception:
                logger.exception("A queue could not go on, and will be tried again.")
            await asyncio.sleep(1)

    async def _commit_step(self, runner: QueueRunner) -> QueueStep:
        """Pause between steps. Otherwise fast queues would keep SQLite's write lock from all other writers."""
        async with self._stepping:
            if (pause := self._next_step_at - time.monotonic()) > 0:
                await asyncio.sleep(pause)
            began = time.monotonic()
            step = await self._commit_with(partial(runner.advance, self._is_monitoring()))
            ended = time.monotonic()
            self._next_step_at = ended + min(LONGEST_PAUSE, (ended - began) * PAUSE_PER_BUSY_SECOND)
            return step
