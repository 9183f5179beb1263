"""Sends each request and health check at its planned time, whether or not earlier ones were answered."""

import asyncio
import dataclasses
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import Error as DatabaseError
from django.utils import timezone

from scheduler.dispatcher import store
from scheduler.dispatcher.pacer import Pacer
from scheduler.dispatcher.reachability import Reachability
from scheduler.dispatcher.store import Claim, Recipient, WriteBuffer
from scheduler.models import Request
from scheduler.runtime.clock import LoopMonitor, sleep_until
from scheduler.runtime.database_thread import DatabaseThread
from scheduler.transports.base import TRANSPORTS, Channel, get_transport
from textmining.http.addresses import EVERY_NETWORK, Network
from textmining.http.causes import OUR_FAULTS, Cause, ExchangeFailed, make_printable
from textmining.http.client import ServerClient
from textmining.http.messages import Call
from textmining.measurement.limits import MAX_LATENESS

logger = logging.getLogger(__name__)
# A Ping's request waits this many seconds at most for its health check to finish.
PING_STATE_HEAD_START = 2.0
HEALTH_CHECKS_TAKEN_EVERY = 0.4
_LOOK_AHEAD = timedelta(seconds=HEALTH_CHECKS_TAKEN_EVERY + 0.1)
_GOLDEN_RATIO = 0.618034


class ServerClients:
    """Keeps one HTTP client for each server."""

    def __init__(self, allowed: Sequence[Network], probe_url: str = "") -> None:
        self.reachability = Reachability()
        self._allowed = allowed
        self._probes = {ServerClient(probe_url, allowed): None} if probe_url else {}
        self._clients: dict[tuple[int, str], ServerClient] = {}
        self.connected: dict[ServerClient, Recipient] = {}  # the servers without a URL that may be probed

    def set_probe_hosts(self, monitored: Collection[Recipient]) -> None:
        running = {self.get_client(each): each for each in monitored if not each.stopped}
        server_ids = {client: each.server_id for client, each in running.items()}
        self.reachability.probe_hosts = {**self._probes, **server_ids}
        self.connected = {client: each for client, each in running.items() if not client.host}

    def get_client(self, recipient: Recipient) -> ServerClient:
        key = recipient.entry_id, recipient.target.url
        if key not in self._clients:
            self._clients[key] = ServerClient(recipient.target.url, self._allowed)
        return self._clients[key]


def to_failure(error: Exception) -> ExchangeFailed:
    if isinstance(error, ExchangeFailed):
        return error
    logger.error("A call failed through our own fault.", exc_info=error)
    return ExchangeFailed(Cause.PLATFORM_ERROR, type(error).__name__)


class Sender:
    def __init__(
        self, clients: ServerClients, writes: WriteBuffer, database: DatabaseThread, monitor: LoopMonitor
    ) -> None:
        self._writes, self._database = writes, database
        self.channels = {
            name: each.channel_class(clients, writes, database, monitor) for name, each in TRANSPORTS.items()
        }
        # By entry, the deadline of each request that is not known to be closed.
        self._open: dict[int, dict[int, datetime]] = defaultdict(dict)
        self._refreshes: dict[int, asyncio.Task[None]] = {}
        self._gateway = ServerClient(settings.INTERNAL_GATEWAY_URL, EVERY_NETWORK)
        self._pacer = Pacer(self._time_gateway)

    def get_channel(self, recipient: Recipient) -> Channel:
        return self.channels[get_transport(recipient.target.protocol).name]

    async def send(self, claim: Claim) -> None:
        channel, transport = self.get_channel(claim.recipient), get_transport(claim.recipient.target.protocol)
        await sleep_until(claim.planned_at)
        if claim.purpose == Request.Purpose.PING:
            state = asyncio.create_task(self._check_for_ping(claim))
            await asyncio.wait([state], timeout=PING_STATE_HEAD_START)
            await channel.send(claim)
            await state
        elif claim.purpose not in Request.MEASURED and claim.recipient.stopped != Cause.DAILY_LIMIT:
            await channel.send(claim)
        elif obstacle := await self._wait_to_start(claim):
            self._writes.note(claim.id, failure=obstacle, exchange_ended_at=timezone.now())
        else:
            still_open = self._open[claim.recipient.entry_id]
            still_open[claim.id] = timezone.now() + timedelta(seconds=claim.recipient.allowance)
            if await channel.send(claim) or not transport.takes_callbacks:  # otherwise it is open until its callback
                still_open.pop(claim.id, None)

    async def _time_gateway(self) -> float:
        """Return how long the gateway takes to answer a call, as a server that fetches a document would find."""
        call, starts = Call("GET", f"{settings.INTERNAL_GATEWAY_URL}/healthz"), [time.monotonic()]
        try:
            reply = await self._gateway.send(
                call, MAX_LATENESS.total_seconds(), on_delivery=lambda _: starts.append(time.monotonic())
            )
        except ExchangeFailed:  # the self-checks deal with a gateway that is down
            return time.monotonic() - starts[-1]
        return reply.arrived - starts[-1]

    async def _wait_to_start(self, claim: Claim) -> Cause | None:
        """Return why the request is not to be sent, if it is not. While it waits for us, it does not count as open."""
        obstacle = claim.recipient.stopped
        if not obstacle:
            if not await self._pacer.wait_for_turn(claim.recipient.server_id, claim.planned_at):
                return Cause.NOT_SENT
            try:
                obstacle = Cause.AT_CAP if await self._has_too_many_open(claim.recipient) else None
            except DatabaseError:
                return Cause.PLATFORM_ERROR
        return Cause.NOT_SENT if timezone.now() - claim.planned_at > MAX_LATENESS else obstacle

    async def _has_too_many_open(self, recipient: Recipient) -> bool:
        """Callbacks go to the gateway, so our count of open requests may be too high until we ask the database."""
        entry_id = recipient.entry_id
        if len(self._open[entry_id]) >= recipient.max_open_requests:
            if entry_id not in self._refreshes or self._refreshes[entry_id].done():
                self._refreshes[entry_id] = asyncio.create_task(self._forget_closed(self._open[entry_id]))
            await self._refreshes[entry_id]
        return len(self._open[entry_id]) >= recipient.max_open_requests

    async def _forget_closed(self, still_open: dict[int, datetime]) -> None:
        answered = await self._database.run(store.find_answered, list(still_open))
        now = timezone.now()
        for id in [*answered, *(id for id, deadline in still_open.items() if deadline < now)]:
            still_open.pop(id, None)

    async def _check_for_ping(self, claim: Claim) -> None:
        result = await self.get_channel(claim.recipient).get_state(claim.recipient)
        self._writes.pings[claim.id] = (
            {"state_failure": result.cause, "state_detail": make_printable(result.detail)}
            if isinstance(result, ExchangeFailed)
            else {"state": dataclasses.asdict(result)}
        )


class HealthChecker:
    """Checks every approved server at a fixed interval, however slowly it replies."""

    def __init__(self, sender: Sender, writes: WriteBuffer) -> None:
        self._sender, self._writes = sender, writes
        self._last: dict[int, datetime] = {}

    def take_due(self, monitored: Mapping[int, Recipient]) -> Iterator[tuple[Recipient, datetime]]:
        now = timezone.now()
        for id, recipient in monitored.items():
            instant = self._last[id] + timedelta(seconds=recipient.heartbeat) if id in self._last else None
            if instant is None or now - instant > MAX_LATENESS:
                instant = now + timedelta(seconds=id * _GOLDEN_RATIO % 1)  # spreads them over a second
            elif instant > now + _LOOK_AHEAD:
                continue
            self._last[id] = instant
            yield recipient, instant

    async def check(self, recipient: Recipient, instant: datetime) -> None:
        await sleep_until(instant)
        key = recipient.entry_id, instant
        started: dict[str, Any] = {"interval": recipient.heartbeat, "allowance": recipient.allowance}
        self._writes.heartbeats[key] = started
        result: dict[str, Any] = {"failure": recipient.stopped}
        if not recipient.stopped:
            state = await self._sender.get_channel(recipient).check_health(recipient)
            if isinstance(state, ExchangeFailed):
                is_ours = state.cause in OUR_FAULTS
                result = {"failure": state.cause, "detail": make_printable(state.detail), "reviewed": is_ours}
            else:
                result = {"detail": state.state}
        self._writes.heartbeats[key] = started | result | {"finished_at": timezone.now()}
