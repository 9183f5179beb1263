"""Runs one asyncio task for each queue that can send."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial

from django.db import Error as DatabaseError

from scheduler.dispatcher.queue_runner import QueueRunner, QueueStep
from scheduler.dispatcher.sender import Sender

logger = logging.getLogger(__name__)
LOOK_EVERY = 0.5
REST_FOR_EACH_SECOND, LONGEST_REST = 0.5, 0.01


class QueueTasks:
    def __init__(
        self,
        sender: Sender,
        commit_with: Callable[[Callable[[], QueueStep]], Awaitable[QueueStep]],
        observing: Callable[[], bool],
    ) -> None:
        self._sender = sender
        self._commit_with, self._observing = commit_with, observing
        self._stepping, self._rested_at = asyncio.Lock(), 0.0
        self._drivers: dict[int, asyncio.Task[None]] = {}

    def drive(self, queue_ids: Collection[int]) -> None:
        self._drivers = {id: task for id, task in self._drivers.items() if not task.done()}
        for id in set(queue_ids) - set(self._drivers):
            self._drivers[id] = asyncio.create_task(self._drive(id))

    async def stop(self) -> None:
        for task in self._drivers.values():
            task.cancel()
        await asyncio.gather(*self._drivers.values(), return_exceptions=True)

    async def _drive(self, queue_id: int) -> None:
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
                    await asyncio.sleep(LOOK_EVERY)
                elif (await asyncio.wait([call], timeout=LOOK_EVERY))[0]:
                    call = None
        finally:
            if call:
                call.cancel()

    async def _advance(self, runner: QueueRunner) -> QueueStep:
        while True:
            try:
                async with self._turn():
                    return await self._commit_with(partial(runner.advance, self._observing()))
            except DatabaseError as error:
                logger.warning("The database failed: %s", error)
            except Exception:
                logger.exception("A queue could not go on, and will be tried again.")
            await asyncio.sleep(1)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Rest between steps. Otherwise fast queues would keep SQLite's write lock from all other writers."""
        async with self._stepping:
            if (rest := self._rested_at - time.monotonic()) > 0:
                await asyncio.sleep(rest)
            began = time.monotonic()
            yield
            self._rested_at = time.monotonic() + min(LONGEST_REST, (time.monotonic() - began) * REST_FOR_EACH_SECOND)
