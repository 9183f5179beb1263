"""The dispatcher's main loops, which claim requests, check servers' health, run queues and make self-checks."""

import asyncio
import logging
import math
import signal
import time
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any, TypeVar

from django.conf import settings
from django.db import Error as DatabaseError
from django.utils import timezone

from scheduler.dispatcher import store
from scheduler.dispatcher.queue_runner import QueueTasks, list_active_queue_ids
from scheduler.dispatcher.self_checks import SelfChecker
from scheduler.dispatcher.sender import HEALTH_CHECKS_TAKEN_EVERY, HealthChecker, Sender, ServerClients
from scheduler.dispatcher.store import Recipient, RecipientReader, WriteBuffer
from scheduler.runtime.clock import LoopMonitor, PendingGap, prepare_timed_process
from scheduler.runtime.database_thread import DatabaseThread
from scheduler.runtime.health import STALE_AFTER, record_pulse
from textmining.http.client import get_ssl_context

logger = logging.getLogger(__name__)
Result = TypeVar("Result")
CLAIM_EVERY = 0.2
PULSE_EVERY = STALE_AFTER.total_seconds() / 4


class Dispatcher:
    def __init__(self) -> None:
        self._database, self._writes, self._monitor = DatabaseThread(), WriteBuffer(), LoopMonitor()
        self._clients = ServerClients(settings.ALLOWED_NETWORKS, settings.PROBE_URL)
        self._sender = Sender(self._clients, self._writes, self._database, self._monitor)
        self._health_checks = HealthChecker(self._sender, self._writes)
        self._monitored: dict[int, Recipient] = {}
        self._recipients, self._pulse_at = RecipientReader(), -math.inf
        self._committing = asyncio.Lock()
        self._calls: set[asyncio.Task[None]] = set()
        self._self_checks = SelfChecker(self._commit_for_check)
        self._queues = QueueTasks(self._sender, self._commit_with, lambda: self._self_checks.passing)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as loops:
                for loop in (self._monitor.run(), self._claim(), self._check_health(), self._self_checks.run()):
                    loops.create_task(loop)
                loops.create_task(self._clients.reachability.run())
        finally:
            await self._queues.stop()
            for channel in self._sender.channels.values():
                await channel.close()
            await self._commit()

    def _start(self, call: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(call)
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)

    async def _commit(self) -> None:
        if self._committing.locked() or not self._writes.is_empty:
            await self._flush(store.commit)

    async def _commit_with(self, work: Callable[[], Result]) -> Result:
        return await self._flush(lambda writes: store.commit_with(writes, work))

    async def _flush(self, commit: Callable[[WriteBuffer], Result]) -> Result:
        async with self._committing:
            writes = self._writes.take()
            try:
                return await self._database.run(commit, writes)
            except BaseException:
                self._writes.put_back(writes)
                raise

    async def _claim(self) -> None:
        while True:
            try:
                if self._self_checks.passing:
                    for claim in await self._database.run(store.claim_due, self._recipients):
                        self._start(self._sender.send(claim))
                await self._commit()
            except DatabaseError as error:
                logger.warning("The database failed: %s", error)
                await asyncio.sleep(1)
            await asyncio.sleep(CLAIM_EVERY)

    async def _check_health(self) -> None:
        while True:
            if self._self_checks.passing:
                for recipient, instant in self._health_checks.take_due(self._monitored):
                    self._start(self._health_checks.check(recipient, instant))
            await asyncio.sleep(HEALTH_CHECKS_TAKEN_EVERY)

    async def _commit_for_check(self) -> tuple[datetime, list[PendingGap]]:
        as_of, unreachable = self._clients.reachability.report(timezone.now())
        for channel in self._sender.channels.values():
            as_of = min(as_of, channel.find_oldest_unrecorded() or as_of)
        gaps = [*unreachable, *self._monitor.take()]
        await self._commit()
        quiet_since = as_of if self._clients.reachability.is_quiet() else None
        self._monitored, awaited, queue_ids = await self._database.run(self._read_state, quiet_since)
        self._clients.set_probe_hosts(self._monitored.values())
        self._clients.reachability.set_awaited({self._clients.get_client(each): each.server_id for each in awaited})
        if self._self_checks.passing:
            self._queues.start(queue_ids)
        if time.monotonic() - self._pulse_at > PULSE_EVERY:
            await self._database.run(record_pulse, "dispatcher")
            self._pulse_at = time.monotonic()
        return as_of, gaps

    def _read_state(self, quiet_since: datetime | None) -> tuple[dict[int, Recipient], list[Recipient], list[int]]:
        """While traffic gives evidence, nobody is probed. Every server then counts as awaited, which saves a query."""
        monitored = self._recipients.read_monitored()
        awaited = monitored.keys() & store.find_awaited_entries(quiet_since) if quiet_since else monitored.keys()
        return monitored, [monitored[id] for id in awaited], list_active_queue_ids()


async def run_until_signalled() -> None:
    get_ssl_context()
    prepare_timed_process()
    running = asyncio.create_task(Dispatcher().run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    await asyncio.wait([running])
    if not running.cancelled():
        running.result()
