"""Checks whether our own network worked when a call could not connect. If it cannot tell, no server is blamed."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum
from ipaddress import ip_address
from typing import NamedTuple

from django.utils import timezone

from scheduler.models import Gap
from scheduler.runtime.clock import PendingGap
from textmining.http.addresses import is_allowed
from textmining.http.causes import PERHAPS_OUR_NETWORK, Cause, ExchangeFailed
from textmining.http.client import ServerClient

# A call that has not connected by then is checked at once, since the network may be back by the time that it fails.
SLOW_AFTER = timedelta(seconds=1)
# A call that began this soon after a failed check may have met the end of the same failure.
DOUBTED_FOR = timedelta(seconds=2)
PROBE_TIMEOUT = 2.0
REST_BETWEEN_CHECKS = 1.0
_LOOK_EVERY = 0.1


class NetworkScope(IntEnum):
    """Reaching a host shows that the network works for its own scope, and for the nearer ones."""

    LOOPBACK = 0
    LAN = 1
    INTERNET = 2


class NetworkNeed(NamedTuple):
    """What a call needs of our network."""

    scope: NetworkScope
    dns: bool


def get_scope(client: ServerClient) -> NetworkScope:
    """A name that has never been resolved is taken to be on the Internet."""
    if not client.addresses or any(is_allowed(address, allowed=()) for address in client.addresses):
        return NetworkScope.INTERNET
    return (
        NetworkScope.LOOPBACK
        if all(ip_address(address).is_loopback for address in client.addresses)
        else NetworkScope.LAN
    )


def _is_evidence(client: ServerClient, need: NetworkNeed) -> bool:
    return get_scope(client) >= need.scope and (client.has_name or not need.dns)


@dataclass(eq=False)
class _WatchedCall:
    client: ServerClient
    server_id: int
    has_connected: Callable[[], bool]
    began: datetime
    failure: Cause | None = None
    lacks_evidence: bool = False

    def need(self) -> NetworkNeed:
        if self.failure == Cause.DNS or self.client.is_looking_up:
            return NetworkNeed(max(get_scope(self.client), NetworkScope.LAN), dns=True)
        return NetworkNeed(get_scope(self.client), dns=False)

    def is_in_doubt(self) -> bool:
        return (self.failure is not None or not self.has_connected()) and self.need().scope > NetworkScope.LOOPBACK


class Reachability:
    def __init__(self) -> None:
        self.probe_hosts: Collection[ServerClient] = ()  # the hosts that may be probed
        self._calls: set[_WatchedCall] = set()
        self._silent: set[ServerClient] = set()
        self._failed_at: dict[NetworkNeed, datetime] = {}

    @contextmanager
    def watching(self, client: ServerClient, server_id: int, has_connected: Callable[[], bool]) -> Iterator[None]:
        call = _WatchedCall(client, server_id, has_connected, timezone.now())
        self._calls.add(call)
        try:
            yield
        except ExchangeFailed as failure:
            if failure.cause in PERHAPS_OUR_NETWORK:
                if call not in self._calls:  # the network worked at its start, which is already reported
                    call.began = timezone.now()
                call.failure = failure.cause
                self._calls.add(call)
            raise
        finally:
            if call.failure is None:
                self._calls.discard(call)

    def report(self, now: datetime) -> tuple[datetime, list[PendingGap]]:
        """Return the time up to which every call is decided, and the gaps that were found."""
        excused = {call for call in self._calls if call.failure and call.lacks_evidence}
        self._calls = {call for call in self._calls - excused if call.is_in_doubt()}
        gaps = [PendingGap(call.began, now, Gap.Reason.NETWORK, call.server_id) for call in excused]
        return min((call.began for call in self._calls), default=now), gaps

    async def run(self) -> None:
        while True:
            await asyncio.sleep(REST_BETWEEN_CHECKS if await self.check() else _LOOK_EVERY)

    async def check(self) -> bool:
        """Probe other hosts on behalf of the calls that failed or are slow. Return whether there were such calls."""
        slow_since, by_need = timezone.now() - SLOW_AFTER, defaultdict(list)
        for call in self._calls:
            if call.is_in_doubt() and not call.lacks_evidence and (call.failure or call.began < slow_since):
                by_need[call.need()].append(call)
        await asyncio.gather(*(self._check(need, calls) for need, calls in by_need.items()))
        return bool(by_need)

    async def _check(self, need: NetworkNeed, calls: list[_WatchedCall]) -> None:
        failing = {call.client.url for call in calls}
        probe_hosts = [each for each in self.probe_hosts if each.url not in failing and _is_evidence(each, need)]
        # One host is usually enough. It is picked at random, so that no server gets all the probes.
        random.shuffle(probe_hosts)
        probe_hosts.sort(key=lambda each: each in self._silent)
        if not (await self._reaches_any(probe_hosts[:1], need) or await self._reaches_any(probe_hosts[1:], need)):
            self._failed_at[need] = timezone.now()
        for call in calls:
            if need in self._failed_at and call.began < self._failed_at[need] + DOUBTED_FOR:
                call.lacks_evidence = True
            else:
                self._calls.discard(call)

    async def _reaches_any(self, probe_hosts: list[ServerClient], need: NetworkNeed) -> bool:
        return any(await asyncio.gather(*(self._reaches(each, need) for each in probe_hosts)))

    async def _reaches(self, host: ServerClient, need: NetworkNeed) -> bool:
        if need.dns:
            host.expire_addresses()
        try:
            await asyncio.wait_for(host.probe_tcp(PROBE_TIMEOUT), PROBE_TIMEOUT)
            reached = True
        except ExchangeFailed as failure:
            reached = failure.cause == Cause.CONNECTION_REFUSED
        except TimeoutError:
            reached = False
        if reached:
            self._silent.discard(host)
        else:
            self._silent.add(host)
        return reached and _is_evidence(host, need)  # the look-up may have changed its scope
