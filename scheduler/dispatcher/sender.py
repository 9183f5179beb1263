"""Sends each claimed request at its planned time, whether or not earlier ones were answered."""

import asyncio
import dataclasses
import time
from collections import defaultdict
from datetime import datetime, timedelta

from django.db import Error as DatabaseError
from django.utils import timezone

from scheduler.dispatcher import store
from scheduler.dispatcher.caller import ServerClients
from scheduler.dispatcher.store import Claim, Recipient, WriteBuffer
from scheduler.models import Request
from scheduler.runtime.clock import TIMER_RESOLUTION, LoopMonitor, sleep_until
from scheduler.runtime.database_thread import DatabaseThread
from scheduler.transports.base import TRANSPORTS, Channel, get_transport
from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.measurement.limits import MAX_LATENESS

# A Ping's request waits this many seconds at most for its health check to finish.
PING_STATE_HEAD_START = 2.0
# Seconds between the starts of two requests. It is about the processor time that one takes.
START_SPACING = 0.002


def _is_too_late(claim: Claim) -> bool:
    return timezone.now() - claim.planned_at > MAX_LATENESS


class Sender:
    def __init__(
        self, caller: ServerClients, writes: WriteBuffer, database: DatabaseThread, watch: LoopMonitor
    ) -> None:
        self._writes, self._database = writes, database
        self.channels = {name: each.channel_class(caller, writes, database, watch) for name, each in TRANSPORTS.items()}
        # By entry, the deadline of each request that is not known to be closed.
        self._open: dict[int, dict[int, datetime]] = defaultdict(dict)
        self._recounts: dict[int, asyncio.Task[None]] = {}
        self._turn, self._next_turn_at = asyncio.Lock(), 0.0

    def get_channel(self, recipient: Recipient) -> Channel:
        return self.channels[get_transport(recipient.target.protocol).name]

    async def send(self, claim: Claim) -> None:
        channel, transport = self.get_channel(claim.recipient), get_transport(claim.recipient.target.protocol)
        await sleep_until(claim.planned_at)
        if claim.purpose == Request.Purpose.PING:
            state = asyncio.create_task(self._ping_state(claim))
            await asyncio.wait([state], timeout=PING_STATE_HEAD_START)
            await channel.send(claim)
            await state
        elif claim.purpose not in Request.MEASURED and claim.recipient.stopped != Cause.DAILY_LIMIT:
            await channel.send(claim)
        elif obstacle := await self._find_obstacle(claim):
            self._writes.note(claim.id, failure=obstacle, exchange_ended_at=timezone.now())
        else:
            still_open = self._open[claim.recipient.entry_id]
            still_open[claim.id] = timezone.now() + timedelta(seconds=claim.recipient.allowance)
            await self._wait_for_turn(claim)
            if _is_too_late(claim):
                self._writes.note(claim.id, failure=Cause.NOT_SENT, exchange_ended_at=timezone.now())
            elif await channel.send(claim) is None and transport.takes_callbacks:
                return  # it stays open until its callback
            still_open.pop(claim.id, None)

    async def _wait_for_turn(self, claim: Claim) -> None:
        """Start the requests of a burst one by one.

        If they started together they would slow each other down, and that delay would count as the servers' time.
        """
        async with self._turn:
            while (remaining := self._next_turn_at - time.monotonic()) > 0 and not _is_too_late(claim):
                await asyncio.sleep(max(remaining, TIMER_RESOLUTION))
            self._next_turn_at = time.monotonic() + START_SPACING

    async def _find_obstacle(self, claim: Claim) -> Cause | None:
        try:
            obstacle = claim.recipient.stopped or (Cause.AT_CAP if await self._is_at_cap(claim.recipient) else None)
        except DatabaseError:
            return Cause.PLATFORM_ERROR
        return Cause.NOT_SENT if _is_too_late(claim) else obstacle

    async def _is_at_cap(self, recipient: Recipient) -> bool:
        """Callbacks go to the gateway, so our count of open requests may be too high until we ask the database."""
        entry_id = recipient.entry_id
        if len(self._open[entry_id]) >= recipient.max_open_requests:
            if entry_id not in self._recounts or self._recounts[entry_id].done():
                self._recounts[entry_id] = asyncio.create_task(self._recount(self._open[entry_id]))
            await self._recounts[entry_id]
        return len(self._open[entry_id]) >= recipient.max_open_requests

    async def _recount(self, still_open: dict[int, datetime]) -> None:
        answered = await self._database.run(store.find_answered, list(still_open))
        now = timezone.now()
        for id in [*answered, *(id for id, deadline in still_open.items() if deadline < now)]:
            still_open.pop(id, None)

    async def _ping_state(self, claim: Claim) -> None:
        result = await self.get_channel(claim.recipient).get_state(claim.recipient)
        self._writes.pings[claim.id] = (
            {"state_failure": result.cause, "state_detail": make_printable(result.detail)}
            if isinstance(result, ExchangeFailed)
            else {"state": dataclasses.asdict(result)}
        )
