"""Traces fetches to their requests. A fetch carries no key, so its address and its documents must identify it."""

from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import attrgetter
from typing import NamedTuple

from scheduler.gateway.connection import CallTimes
from scheduler.gateway.plan_reader import DocumentKey
from scheduler.models import Gap
from scheduler.runtime.clock import PendingGap
from textmining.measurement.limits import MAX_STALL

# Only so many of a server's open requests for one document are traced, since a hung server collects thousands.
MAX_TRACED = 64
# Once a server has a text, it can work while it waits, and would gain by slowing us down. So each further document
# adds at most this many seconds to what is subtracted. That is above our mean wait at the highest rate.
MAX_FURTHER_WAIT = 0.005
_PLANNED_AT = attrgetter("planned_at")


@dataclass(slots=True)
class _FirstFetch:
    """An address's first fetch of a document while a request for it was open."""

    times: CallTimes
    possible_servers: Collection[int]  # those that were asked for the document and may be at the address
    is_repeated: bool = False


@dataclass(slots=True, eq=False)
class OpenRequest:
    """An open request, for which the gateway expects fetches and a callback."""

    server_id: int
    provider: str
    to_fetch: list[str]
    planned_at: datetime
    deadline: datetime
    team_id: int | None = None  # None for a queue's request
    callbacks: int = 0
    answered_at: datetime | None = None
    fetches: dict[str, dict[str, _FirstFetch]] = field(default_factory=dict)  # by document and address


class FetchWait(NamedTuple):
    """When a server began to wait for us to serve a request's documents, and for how long it waited in all."""

    began: datetime
    seconds: float


class FetchTracer:
    def __init__(self) -> None:
        self._addresses: dict[int, set[str]] = defaultdict(set)  # from which each server has called back
        self._unanswered: dict[DocumentKey, dict[int, list[OpenRequest]]] = {}  # by document and server
        # By document and address, when the first refusal began and the last ended.
        self._refused: dict[DocumentKey, dict[str, tuple[datetime, datetime]]] = defaultdict(dict)

    def add(self, request: OpenRequest) -> None:
        for id in request.to_fetch:
            requests = self._unanswered.setdefault((request.provider, id), {}).setdefault(request.server_id, [])
            insort(requests, request, key=_PLANNED_AT)
            del requests[:-MAX_TRACED]

    def remove(self, request: OpenRequest) -> None:
        request.fetches.clear()
        for id in request.to_fetch:
            by_server = self._unanswered.get((request.provider, id), {})
            if others := [each for each in by_server.pop(request.server_id, ()) if each is not request]:
                by_server[request.server_id] = others
            if not by_server:
                self._unanswered.pop((request.provider, id), None)

    def note_callback(self, server_id: int, caller: str) -> None:
        self._addresses[server_id].add(caller)

    def note_fetch(self, provider: str, ids: Sequence[str], caller: str, times: CallTimes) -> None:
        arrived = datetime.fromtimestamp(times.arrived, UTC) if times.arrived else datetime.now(UTC)
        for id in ids:
            by_server = {
                server_id: request
                for server_id, requests in self._unanswered.get((provider, id), {}).items()
                if self._may_call_from(server_id, caller)
                and (request := _choose_request(requests, id, caller, arrived))
            }
            for request in by_server.values():
                by_address = request.fetches.setdefault(id, {})
                if caller in by_address:
                    by_address[caller].is_repeated = True
                else:
                    by_address[caller] = _FirstFetch(times, tuple(by_server))

    def measure_wait(self, request: OpenRequest, until: float) -> FetchWait | None:
        """Add up the waits for each document's first fetch, so that fetching it again gains a server nothing."""
        addresses, waits, first_text_at = self._addresses[request.server_id], [], until
        for by_address in request.fetches.values():
            if callers := addresses.intersection(by_address):
                _, caller = min((by_address[each].times.arrived, each) for each in callers)
                times = by_address[caller].times
                first_text_at = min(first_text_at, times.replied or times.arrived)
                if times.replied and times.replied <= until and self._is_traced(by_address[caller], caller):
                    waits.append((times.arrived, times.replied))
        if not waits:
            return None
        began = min(waits)[0]
        without_text = max(0, first_text_at - began)
        allowed = MAX_FURTHER_WAIT * sum(replied > first_text_at for _, replied in waits)
        seconds = min(without_text, MAX_STALL.total_seconds()) + min(measure_union(waits) - without_text, allowed)
        return FetchWait(datetime.fromtimestamp(began, UTC), round(seconds, 6))

    def note_refusal(self, documents: Iterable[DocumentKey], caller: str, began: datetime) -> None:
        for key in documents:
            first, _ = self._refused[key].get(caller, (began, began))
            self._refused[key][caller] = first, datetime.now(UTC)

    def take_gaps(self, requests: Iterable[OpenRequest]) -> list[PendingGap]:
        """Return a gap for each server that may have suffered when the rate limit refused a fetch."""
        if not self._refused:
            return []
        refused, self._refused = self._refused, defaultdict(dict)
        gaps = {}
        for request in requests:
            server_id, open_until = request.server_id, request.answered_at or request.deadline
            for id in request.to_fetch:
                for caller, (first, last) in refused.get((request.provider, id), {}).items():
                    if self._may_call_from(server_id, caller) and request.planned_at <= last and first <= open_until:
                        gaps[server_id, first, last] = PendingGap(first, last, Gap.Reason.FETCH_REFUSED, server_id)
        return list(gaps.values())

    def _may_call_from(self, server_id: int, caller: str) -> bool:
        addresses = self._addresses[server_id]
        return caller in addresses or not addresses

    def _is_traced(self, fetch: _FirstFetch, caller: str) -> bool:
        """Say whether only one server can have made the fetch.

        A server that has never called back could be at any address. It is suspected if the address fetched twice.
        """
        addresses = [self._addresses[id] for id in fetch.possible_servers]
        return sum(caller in each if each else fetch.is_repeated for each in addresses) == 1


def _choose_request(requests: list[OpenRequest], id: str, caller: str, arrived: datetime) -> OpenRequest | None:
    """A server that has several open requests for one document is taken to fetch for them in order.

    The search starts from the latest, because in an overload the list is full of old requests that were never sent.
    """
    chosen = None
    for request in reversed(requests[: bisect_right(requests, arrived, key=_PLANNED_AT)]):
        if arrived <= request.deadline:
            if caller in request.fetches.get(id, ()):
                return chosen or request
            chosen = request
    return chosen


def measure_union(periods: Iterable[tuple[float, float]]) -> float:
    """Return the time that the periods cover, with overlaps counted once."""
    total = covered_until = 0.0
    for start, end in sorted(periods):
        total += max(0, end - max(start, covered_until))
        covered_until = max(covered_until, end)
    return total
