"""Telling our own network's failure from the servers': no team is blamed when nobody can be reached."""

from collections.abc import Collection
from datetime import datetime, timedelta

from scheduler.models import Gap
from scheduler.timing import Blindness

MIN_WITNESSES = 3
# A host that has failed for longer says nothing about our network.
REMEMBERED_FOR = timedelta(minutes=10)
MAX_HOLD = timedelta(minutes=2)


class Reachability:
    def __init__(self) -> None:
        self._reached_at: dict[str, datetime] = {}
        self._failing: set[str] = set()
        self._suspected_since: datetime | None = None
        self._unheard: set[str] = set()
        self._ended: list[Blindness] = []

    def retain(self, hosts: Collection[str]) -> None:
        """Forget hosts that get no more traffic, and so could never testify."""
        self._reached_at = {host: at for host, at in self._reached_at.items() if host in hosts}
        if self._unheard - set(hosts):
            self._suspected_since, self._unheard = None, set()

    def reached(self, host: str, tried_at: datetime, now: datetime) -> None:
        self._reached_at[host] = max(tried_at, self._reached_at.get(host, tried_at))
        self._failing.discard(host)
        if self._suspected_since and tried_at > self._suspected_since:
            if not self._unheard:
                self._ended.append(Blindness(self._suspected_since, now, Gap.Reason.NETWORK))
            self._suspected_since = None

    def failed(self, host: str, tried_at: datetime) -> None:
        if self._suspected_since is None and all(at <= tried_at for at in self._reached_at.values()):
            witnesses = {
                each
                for each, at in self._reached_at.items()
                if each not in self._failing or tried_at - at < REMEMBERED_FOR
            }
            if host in witnesses and len(witnesses) >= MIN_WITNESSES:
                self._suspected_since, self._unheard = tried_at, witnesses
        if self._suspected_since and tried_at >= self._suspected_since:
            self._unheard.discard(host)
        self._failing.add(host)

    def report(self, now: datetime) -> tuple[datetime, list[Blindness]]:
        """The instant up to which the matter is decided, and the unobserved time found."""
        found, self._ended = self._ended, []
        if self._suspected_since is None:
            return now, found
        if not self._unheard:
            return now, [*found, Blindness(self._suspected_since, now, Gap.Reason.NETWORK)]
        return max(self._suspected_since, now - MAX_HOLD), found
