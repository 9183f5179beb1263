"""Finds the requests that may have suffered when the rate limit refused a fetch, so that they are excluded."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from scheduler.gateway.plan_reader import DocumentKey
from scheduler.models import Gap
from scheduler.runtime.clock import PendingGap


@dataclass(slots=True)
class OpenRequest:
    """An open request, for which the gateway expects fetches and a callback."""

    server_id: int
    provider: str
    to_fetch: list[str]
    planned_at: datetime
    deadline: datetime
    callbacks: int = 0
    answered_at: datetime | None = None


class RefusedFetches:
    def __init__(self) -> None:
        self._addresses: dict[int, set[str]] = defaultdict(set)  # from which each server has called back
        # By document and address, when the first refusal began and the last ended.
        self._refused: dict[DocumentKey, dict[str, tuple[datetime, datetime]]] = defaultdict(dict)

    def note_callback(self, server_id: int, caller: str) -> None:
        self._addresses[server_id].add(caller)

    def note_refusal(self, documents: Iterable[DocumentKey], caller: str, began: datetime) -> None:
        for key in documents:
            first, _ = self._refused[key].get(caller, (began, began))
            self._refused[key][caller] = first, timezone.now()

    def take_gaps(self, requests: Iterable[OpenRequest]) -> list[PendingGap]:
        """A fetch carries no key, only an address. Servers that are known to call from another address get no gap."""
        if not self._refused:
            return []
        refused, self._refused = self._refused, defaultdict(dict)
        gaps = {}
        for request in requests:
            addresses, open_until = self._addresses[request.server_id], request.answered_at or request.deadline
            for id in request.to_fetch:
                for caller, (first, last) in refused.get((request.provider, id), {}).items():
                    if (caller in addresses or not addresses) and request.planned_at <= last and first <= open_until:
                        gap = PendingGap(first, last, Gap.Reason.FETCH_REFUSED, request.server_id)
                        gaps[request.server_id, first, last] = gap
        return list(gaps.values())
