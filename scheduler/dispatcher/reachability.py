"""Gathers evidence that our own network works while we wait for a server. Without it, no server is blamed."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple

from django.utils import timezone

from scheduler.models import Gap
from scheduler.runtime.clock import PendingGap
from textmining.http.addresses import is_allowed
from textmining.http.causes import PERHAPS_OUR_NETWORK, Cause, ExchangeFailed
from textmining.http.client import ServerClient
from textmining.measurement.limits import CHECK_EVERY

# While we wait for a server, we probe if there has been no evidence for this long. TCP bridges a shorter interruption.
MAX_QUIET = timedelta(seconds=2)
# A gap lasts this long after a failed check, since a call may still meet the end of the same failure.
GAP_MARGIN = timedelta(seconds=2)
PROBE_TIMEOUT = 2.0
PAUSE_BETWEEN_CHECKS = 1.0
_POLL_EVERY = 0.1
_NEVER = datetime.fromtimestamp(0, UTC)


class NetworkScope(IntEnum):
    """Reaching a host shows that the network works for its own scope, and for the nearer ones."""

    LOOPBACK = 0
    LAN = 1
    INTERNET = 2


class NetworkNeed(NamedTuple):
    """What a call needs of our network."""

    scope: NetworkScope
    dns: bool = False
    inbound: bool = False  # the server connects to us, so another one that does so is evidence too


@lru_cache(maxsize=4096)
def _classify(*addresses: str) -> NetworkScope:
    if any(is_allowed(address, allowed=()) for address in addresses):
        return NetworkScope.INTERNET
    return NetworkScope.LOOPBACK if all(ip_address(each).is_loopback for each in addresses) else NetworkScope.LAN


def _get_scope(client: ServerClient) -> NetworkScope:
    """A name that was never resolved is taken to be on the Internet."""
    return _classify(*client.addresses) if client.addresses else NetworkScope.INTERNET


def _get_need(client: ServerClient, failure: Cause | None = None) -> NetworkNeed:
    if failure == Cause.DNS or (client.is_looking_up and client.has_name):
        return NetworkNeed(max(_get_scope(client), NetworkScope.LAN), dns=True)
    return NetworkNeed(_get_scope(client), inbound=not client.host)


def _is_evidence(client: ServerClient, need: NetworkNeed) -> bool:
    return _get_scope(client) >= need.scope and (client.has_name or not need.dns) and bool(client.host or need.inbound)


@dataclass(slots=True)
class _Wait:
    """Our wait for one server."""

    server_id: int
    since: datetime  # up to then, we have evidence or a gap
    open_calls: int = 0
    failure: Cause | None = None
    failed_at: datetime = _NEVER


class Reachability:
    def __init__(self) -> None:
        # The hosts that may be probed, each with the id of its server. The operator's own host has none.
        self.probe_hosts: Mapping[ServerClient, int | None] = {}
        self.probe_connected: Callable[[ServerClient], Awaitable[bool]] | None = None
        self._waits: dict[ServerClient, _Wait] = {}
        self._awaited: Mapping[ServerClient, int] = {}
        self._has_waits = asyncio.Event()
        self._heard_at: dict[ServerClient, datetime] = {}
        self._silent: set[ServerClient] = set()
        self._excused_servers: set[int] = set()
        self._decided_until = timezone.now()

    @contextmanager
    def watching(self, client: ServerClient, server_id: int) -> Iterator[None]:
        wait = self._get_wait(client, server_id)
        wait.open_calls += 1
        try:
            yield
        except ExchangeFailed as failure:
            if failure.cause in PERHAPS_OUR_NETWORK:
                self.note_failure(client, server_id, failure.cause)
            elif failure.cause == Cause.CONNECTION_REFUSED:
                self.note_reply(client)
            raise
        else:
            self.note_reply(client)
        finally:
            wait.open_calls -= 1

    def note_reply(self, client: ServerClient) -> None:
        self._heard_at[client] = datetime.now(UTC)

    def note_failure(self, client: ServerClient, server_id: int, cause: Cause) -> None:
        wait = self._get_wait(client, server_id)
        if wait.failure != Cause.DNS:  # a look-up needs the most evidence
            wait.failure = cause
        wait.failed_at = timezone.now()

    def is_quiet(self) -> bool:
        """Say whether some server's part of the network has given no evidence just now."""
        needs = {need for host in self.probe_hosts if (need := _get_need(host)).scope > NetworkScope.LOOPBACK}
        return any(self._find_evidence(need) < timezone.now() - CHECK_EVERY / 2 for need in needs)

    def set_awaited(self, servers: Mapping[ServerClient, int]) -> None:
        """Name the servers that may owe us a response, even if no call to them is open."""
        called = {client: id for client, id in servers.items() if client.addresses}
        self._awaited = {client: id for client, id in called.items() if _get_scope(client) > NetworkScope.LOOPBACK}
        for client, server_id in self._awaited.items():
            self._get_wait(client, server_id, already=CHECK_EVERY)

    def report(self, now: datetime) -> tuple[datetime, list[PendingGap]]:
        """Return the time up to which every wait is decided, and the gaps that were found."""
        starts_at, ends_at = min(self._decided_until, now), now + GAP_MARGIN
        gaps = [PendingGap(starts_at, ends_at, Gap.Reason.NETWORK, id) for id in self._excused_servers]
        self._excused_servers = set()
        undecided = [wait.since for waits in self._update_waits().values() for wait in waits.values()]
        self._decided_until = max(starts_at, min([now, *undecided]))
        return self._decided_until, gaps

    async def run(self) -> None:
        while await self._has_waits.wait():
            await asyncio.sleep(PAUSE_BETWEEN_CHECKS if await self.check() else _POLL_EVERY)
            if not self._waits:
                self._has_waits.clear()

    async def check(self) -> bool:
        """Probe hosts for the waits that lack evidence. Return whether there were such waits."""
        quiet_since = timezone.now() - MAX_QUIET
        checks = [
            self._check(need, waits)
            for need, waits in self._update_waits().items()
            if any(wait.failure or wait.since < quiet_since for wait in waits.values())
        ]
        await asyncio.gather(*checks)
        return bool(checks)

    def _get_wait(self, client: ServerClient, server_id: int, already: timedelta = timedelta()) -> _Wait:
        if client not in self._waits:
            self._waits[client] = _Wait(server_id, timezone.now() - already)
            self._has_waits.set()
        return self._waits[client]

    def _update_waits(self) -> dict[NetworkNeed, dict[ServerClient, _Wait]]:
        """Apply the evidence of ordinary traffic, and return the waits that go on and need our network."""
        by_need: dict[NetworkNeed, dict[ServerClient, _Wait]] = defaultdict(dict)
        evidence, now = lru_cache(self._find_evidence), timezone.now()
        for client, wait in list(self._waits.items()):
            need = _get_need(client, wait.failure)
            # We keep look-ups for a while, so traffic does not show that they still work.
            if not need.dns:
                self._decide(wait, until=evidence(need) if need.scope > NetworkScope.LOOPBACK else now)
            if not (wait.open_calls or wait.failure or client in self._awaited):
                del self._waits[client]
            elif need.scope > NetworkScope.LOOPBACK:
                by_need[need][client] = wait
        return by_need

    def _find_evidence(self, need: NetworkNeed) -> datetime:
        now = timezone.now()  # a later time is from before the clock was set back
        times = (at for host, at in self._heard_at.items() if at <= now and _is_evidence(host, need))
        return max(times, default=_NEVER)

    @staticmethod
    def _decide(wait: _Wait, until: datetime) -> None:
        """A failure is decided only by what comes after it, because a short interruption can cause one at once."""
        wait.since = max(wait.since, until)
        if wait.failed_at <= until:
            wait.failure = None

    async def _check(self, need: NetworkNeed, waits: Mapping[ServerClient, _Wait]) -> None:
        waiting = {client: wait.server_id for client, wait in waits.items()}
        hosts = {host: id for host, id in {**self.probe_hosts, **waiting}.items() if _is_evidence(host, need)}
        # One host is usually enough. It is picked at random, so that no server gets all the probes.
        order, busy = random.sample(list(hosts), len(hosts)), {client.url for client in waits}
        order.sort(key=lambda host: (host in self._silent, not host.host, host.url in busy))
        decided_until = timezone.now()
        if not (await self._reaches_any(order[:1], need) or await self._reaches_any(order[1:], need)):
            decided_until = timezone.now()
            self._excused_servers.update(waiting.values())
            if not need.dns:  # a failure of our DNS harms only the calls whose look-up fails
                tried = (id for host, id in hosts.items() if id is not None and _is_evidence(host, need))
                self._excused_servers.update(tried)
        for wait in waits.values():
            self._decide(wait, decided_until)

    async def _reaches_any(self, hosts: list[ServerClient], need: NetworkNeed) -> bool:
        return any(await asyncio.gather(*(self._reaches(each, need) for each in hosts)))

    async def _reaches(self, host: ServerClient, need: NetworkNeed) -> bool:
        if need.dns:
            host.expire_addresses()
        if await self._probe(host):
            self._silent.discard(host)
            self.note_reply(host)
            return _is_evidence(host, need)  # the probe may have changed its scope
        self._silent.add(host)
        return False

    async def _probe(self, host: ServerClient) -> bool:
        if not host.host:
            return self.probe_connected is not None and await self.probe_connected(host)
        try:
            await asyncio.wait_for(host.probe_tcp(PROBE_TIMEOUT, is_half_open=True), PROBE_TIMEOUT)
        except ExchangeFailed as failure:
            return failure.cause == Cause.CONNECTION_REFUSED
        except TimeoutError:
            return False
        return True
