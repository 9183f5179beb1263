"""Driving queues. Each has a task for as long as it can send, so an idle dispatcher polls for none."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial

import httpx
from django.db import Error as DatabaseError
from django.utils import timezone

from scheduler.dispatcher.long_poll import Holds
from scheduler.dispatcher.queue_runner import Course, Step
from scheduler.dispatcher.sender import Sender
from scheduler.dispatcher.store import Claim, Facts
from scheduler.models import Gap
from scheduler.runtime.clock import Blindness, LoopWatch
from textmining.http.causes import Cause
from textmining.protocols import is_direct

logger = logging.getLogger(__name__)
LOOK_EVERY = 0.5
REST_FOR_EACH_SECOND, LONGEST_REST = 0.5, 0.01
# A server that calls back before it acknowledges is still busy. The next document waits this long for it.
ACKNOWLEDGED_WITHIN = 1.0


class Queues:
    def __init__(
        self,
        sender: Sender,
        facts: Facts,
        watch: LoopWatch,
        commit_with: Callable[[Callable[[], Step]], Awaitable[Step]],
        observing: Callable[[], bool],
    ) -> None:
        self._sender, self._facts, self._watch = sender, facts, watch
        self._commit_with, self._observing = commit_with, observing
        self._holds = Holds()
        self._stepping, self._rested_at = asyncio.Lock(), 0.0
        self._drivers: dict[int, asyncio.Task[None]] = {}
        self._exchanges: set[asyncio.Task[object]] = set()

    def drive(self, queue_ids: Collection[int]) -> None:
        self._drivers = {id: task for id, task in self._drivers.items() if not task.done()}
        for id in set(queue_ids) - set(self._drivers):
            self._drivers[id] = asyncio.create_task(self._drive(id))

    async def stop(self) -> None:
        for task in self._drivers.values():
            task.cancel()
        await asyncio.gather(*self._drivers.values(), return_exceptions=True)
        await self._holds.close()

    async def _drive(self, queue_id: int) -> None:
        course = Course(queue_id)
        call: asyncio.Task[None] | None = None
        try:
            while not (step := await self._advance(course)).over:
                if call and not step.awaits_callback:
                    call.cancel()
                    call = None
                if step.claim and is_direct(step.claim.recipient.target.protocol):
                    await self._sender.exchange(step.claim)
                    continue
                if step.claim:
                    call = asyncio.create_task(self._call_for_callback(step.claim, step.server_id))
                if call is None:
                    await asyncio.sleep(LOOK_EVERY)
                elif (await asyncio.wait([call], timeout=LOOK_EVERY))[0]:
                    call = None
        finally:
            if call:
                call.cancel()

    async def _advance(self, course: Course) -> Step:
        while True:
            try:
                async with self._turn():
                    return await self._commit_with(partial(course.advance, self._observing()))
            except DatabaseError as error:
                logger.warning("The database failed: %s", error)
            except Exception:
                logger.exception("A queue could not go on, and will be tried again.")
            await asyncio.sleep(1)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Several fast queues would leave no moment free, and SQLite's other writers get its lock only by chance."""
        async with self._stepping:
            if (rest := self._rested_at - time.monotonic()) > 0:
                await asyncio.sleep(rest)
            began = time.monotonic()
            yield
            self._rested_at = time.monotonic() + min(LONGEST_REST, (time.monotonic() - began) * REST_FOR_EACH_SECOND)

    async def _call_for_callback(self, claim: Claim, server_id: int) -> None:
        exchange: asyncio.Task[object] | None = None
        try:
            async with self._holds.hold(claim, server_id) as answer:
                # It outlives this call: hanging up on a server that is about to acknowledge could crash it.
                self._exchanges.add(exchange := asyncio.create_task(self._sender.exchange(claim)))
                exchange.add_done_callback(self._exchanges.discard)
                await answer()
            await asyncio.wait([exchange], timeout=ACKNOWLEDGED_WITHIN)
        except httpx.HTTPError:
            if exchange is None:
                self._facts.note(claim.id, failure=Cause.PLATFORM_ERROR, exchange_ended_at=timezone.now())
            else:  # its text is no longer served, so a failure could be ours
                self._watch.add(Blindness(timezone.now(), timezone.now(), Gap.Reason.GATEWAY_FAULT))
