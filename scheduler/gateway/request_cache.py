"""What the gateway keeps in memory: the open requests, their texts, and the API keys."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from django.db import Error as DatabaseError

from scheduler.gateway.canaries import CanaryTexts
from scheduler.gateway.connection import CallTimes
from scheduler.gateway.fetches import FetchTracer, FetchWait, OpenRequest
from scheduler.gateway.plan_reader import CERTAIN_WITHIN, CacheUpdate, DocumentKey, PlanReader
from scheduler.models import Gap
from scheduler.runtime.clock import LoopMonitor, PendingGap
from scheduler.runtime.database_thread import DatabaseThread
from scheduler.runtime.messages import LongPollMessage
from servers.credentials import decrypt
from textmining.measurement.limits import LOST_AFTER, MAX_STALL
from textmining.protocols.base import Target
from textmining.providers import PING_TEXT_PREFIX, ServedText, find_sample

logger = logging.getLogger(__name__)
REFRESH_EVERY = 0.5
# Anybody can cause a cache miss, so the database reads that misses force get only a small share of our time.
MIN_REFRESH_SPACING = 0.02
PAUSE_PER_BUSY_SECOND = 10
# Each request entitles its server to this many callbacks, and to as many fetches of each document.
TRIES = 4
# A callback may wait this many seconds for others to share its commit.
MAX_COMMIT_DELAY = 0.02
_FORGET_EVERY = timedelta(seconds=5)


@dataclass(slots=True)
class _CachedText:
    text: ServedText
    kept_until: datetime
    served: tuple[datetime, datetime] | None = None
    requests: int = 0
    fetches: Counter[str] = field(default_factory=Counter)


class RequestCache:
    def __init__(self, database: DatabaseThread, monitor: LoopMonitor) -> None:
        self._monitor = monitor
        self._database, self._reader = database, PlanReader()
        self.canaries = CanaryTexts()
        self._texts: dict[DocumentKey, _CachedText] = {}
        self._open_requests: dict[int, OpenRequest] = {}
        self._unanswered: dict[int | None, set[OpenRequest]] = defaultdict(set)  # by team
        self._tracer = FetchTracer()
        # The texts of queued requests, which come from the dispatcher's long polls.
        self._queued_texts: dict[DocumentKey, _CachedText] = {}
        self._answers: dict[int, asyncio.Future[None]] = {}
        self._servers: dict[str, set[int]] = {}
        self._credentials: dict[int, str] = {}
        self._samples_fetched: dict[DocumentKey, datetime] = {}
        self._next_refresh: asyncio.Task[None] | None = None
        self._refreshing, self._next_read_at = asyncio.Lock(), 0.0
        self._missed, self._read_at = False, datetime.now(UTC)
        self._forgot_at = datetime.now(UTC)

    async def run(self) -> None:
        while True:
            try:
                await self.refresh(after_miss=False)
            except DatabaseError as error:
                logger.warning("The database failed: %s", error)
            await asyncio.sleep(REFRESH_EVERY)

    def expects_fetch(self, provider: str, ids: Sequence[str], caller: str) -> bool:
        """Count the fetch, and say whether an open request explains it."""
        entries = [cached for id in ids if (cached := self._find_served(provider, id))]
        for cached in entries:
            cached.fetches[caller] += 1
        return self._is_behind() or any(cached.fetches[caller] <= TRIES * cached.requests for cached in entries)

    def note_fetch(self, provider: str, texts: Sequence[ServedText], caller: str, times: CallTimes) -> None:
        self._tracer.note_fetch(provider, [text.id for text in texts], caller, times)

    def measure_fetch_wait(self, request_id: int, until: datetime) -> FetchWait | None:
        request = self._open_requests.get(request_id)
        return self._tracer.measure_wait(request, until.timestamp()) if request else None

    def compute_commit_delay(self, request_id: int) -> float:
        """Return how long a callback's commit may be put off without slowing any other request.

        A server may do nothing until we acknowledge, so that must happen well before its team has other work.
        """
        request = self._open_requests.get(request_id)
        if request is None or self._answers or self._is_behind():  # a queue's next request is in no plan
            return 0
        now, delay = datetime.now(UTC), MAX_COMMIT_DELAY
        for other in self._unanswered[request.team_id]:
            if other is not request:
                delay = min(delay, (other.planned_at - now).total_seconds() / 2)
                if delay <= 0:
                    return 0
        return delay

    def note_refusal(self, provider: str, ids: Sequence[str], caller: str, began: datetime) -> None:
        self._tracer.note_refusal([(provider, id) for id in ids if self._find_served(provider, id)], caller, began)

    def report_refusals(self) -> None:
        """A request whose document we refused to serve is our fault, so the time of the refusal becomes a gap."""
        self._monitor.add(*self._tracer.take_gaps(self._open_requests.values()))

    def expects_callback(self, request_id: int, key: str, caller: str) -> bool:
        """Count the callback, and say whether an open request explains it."""
        open_request = self._open_requests.get(request_id)
        if open_request is None or open_request.server_id not in self.servers_with(key):
            return self._is_behind()
        open_request.callbacks += 1
        self._tracer.note_callback(open_request.server_id, caller)
        return open_request.callbacks <= TRIES

    async def texts(self, provider: str, ids: Sequence[str]) -> list[ServedText]:
        """Return the texts in order. A private document is served only from its first request to its last deadline."""
        texts = [self._find_text(provider, id) for id in ids]
        if not all(texts):
            asked_at = datetime.now(UTC)
            await self.refresh()
            self._record_slow_read(provider, [id for id, text in zip(ids, texts, strict=True) if not text], asked_at)
            texts = [self._find_text(provider, id) for id in ids]
        for text in texts:
            if text and (text.id.startswith(PING_TEXT_PREFIX) or find_sample(provider, text.id)):
                self._samples_fetched[provider, text.id] = datetime.now(UTC)
        return [self.canaries.served(provider, text) for text in texts if text]

    @contextmanager
    def serve_queued(self, poll: LongPollMessage) -> Iterator[asyncio.Future[None]]:
        """Serve a queued request's texts during the block. Yield a future that is done once it is answered."""
        deadline = datetime.now(UTC) + timedelta(seconds=poll.allowance) + LOST_AFTER
        ids = [text.id for text in poll.texts]
        request = OpenRequest(poll.server_id, poll.provider, ids, datetime.now(UTC), deadline)
        self._open(poll.request_id, request)
        for text in poll.texts:
            self._queued_texts.setdefault((poll.provider, text.id), _CachedText(text, deadline)).requests += 1
        answered = self._answers[poll.request_id] = asyncio.get_running_loop().create_future()
        try:
            yield answered
        finally:
            self.report_refusals()
            self._answers.pop(poll.request_id, None)
            self._forget(poll.request_id)
            for text in poll.texts:
                cached = self._queued_texts[poll.provider, text.id]
                cached.requests -= 1
                if not cached.requests:
                    del self._queued_texts[poll.provider, text.id]

    def note_answer(self, request_id: int) -> None:
        if open_request := self._open_requests.get(request_id):
            open_request.answered_at = datetime.now(UTC)
            self._stop_expecting(open_request)
        if answered := self._answers.pop(request_id, None):
            answered.set_result(None)

    def servers_with(self, key: str) -> Collection[int]:
        return self._servers.get(key, ())

    def list_credentials(self, key: str) -> list[Target]:
        """Return the token and the headers of each server that has this key, so that they can be masked."""
        stored = [decrypt(self._credentials[id]) for id in self.servers_with(key) if id in self._credentials]
        return [Target("", "", [], token=each.token, headers=each.headers) for each in stored if each]

    async def refresh(self, *, after_miss: bool = True) -> None:
        """Wait for a reading of the database that starts after this call."""
        self._missed |= after_miss
        if self._next_refresh is None:
            self._next_refresh = asyncio.create_task(self._refresh())
        await asyncio.shield(self._next_refresh)

    def take_sample_fetches(self) -> dict[DocumentKey, datetime]:
        fetched, self._samples_fetched = self._samples_fetched, {}
        return fetched

    def _open(self, request_id: int, request: OpenRequest) -> None:
        if request_id not in self._open_requests:
            self._open_requests[request_id] = request
            self._unanswered[request.team_id].add(request)
            self._tracer.add(request)

    def _stop_expecting(self, request: OpenRequest) -> None:
        if request in self._unanswered[request.team_id]:
            self._unanswered[request.team_id].remove(request)
            self._tracer.remove(request)

    def _forget(self, request_id: int) -> None:
        if request := self._open_requests.pop(request_id, None):
            self._stop_expecting(request)

    def _is_behind(self) -> bool:
        """Say whether a request that we have not read yet may have been sent. No call is rate-limited then."""
        return datetime.now(UTC) - self._read_at > CERTAIN_WITHIN

    def _record_slow_read(self, provider: str, missed: list[str], asked_at: datetime) -> None:
        """Make a gap if a server had to wait for our slow read of a text, since the wait would count as its time."""
        served = (cached.served for id in missed if (cached := self._texts.get((provider, id))))
        now = datetime.now(UTC)
        if now - asked_at > MAX_STALL and any(each and each[0] <= asked_at <= each[1] for each in served):
            self._monitor.add(PendingGap(asked_at, now, Gap.Reason.STALL))

    def _find_served(self, provider: str, id: str) -> _CachedText | None:
        cached = self._texts.get((provider, id))
        if cached and cached.served and cached.served[0] <= datetime.now(UTC) <= cached.served[1]:
            return cached
        return self._queued_texts.get((provider, id))

    def _find_text(self, provider: str, id: str) -> ServedText | None:
        return cached.text if (cached := self._find_served(provider, id)) else find_sample(provider, id)

    async def _refresh(self) -> None:
        async with self._refreshing:
            await asyncio.sleep(self._next_read_at - time.monotonic())
            self._next_refresh, missed, self._missed = None, self._missed, False
            began = time.monotonic()
            self._apply(await self._database.run(self._reader.read, self._texts.keys(), missed))
            pause = max(MIN_REFRESH_SPACING, (time.monotonic() - began) * PAUSE_PER_BUSY_SECOND)
            self._next_read_at = time.monotonic() + min(pause, REFRESH_EVERY)

    def _apply(self, update: CacheUpdate) -> None:
        now = self._read_at = update.read_at
        self._servers, self._credentials = update.servers, update.credentials
        self.canaries.update(update.canaries)
        for key, text in update.texts.items():
            self._texts[key] = _CachedText(text, now)
        for key in update.upcoming:
            self._texts[key].kept_until = max(self._texts[key].kept_until, update.upcoming_until)
        for request in update.due:
            is_new = request.id not in self._open_requests
            opened = OpenRequest(
                request.server_id, request.provider, request.to_fetch, request.planned_at, now, request.team_id
            )
            self._open(request.id, opened)
            self._open_requests[request.id].deadline = request.deadline
            for id in request.documents:
                cached = self._texts[request.provider, id]
                first, last = request.planned_at, request.deadline
                if cached.served and cached.served[1] >= now:
                    first, last = min(first, cached.served[0]), max(last, cached.served[1])
                cached.served, cached.kept_until = (first, last), max(cached.kept_until, last)
                cached.requests += is_new
        if abs(now - self._forgot_at) > _FORGET_EVERY:
            self.report_refusals()
            self._texts = {key: cached for key, cached in self._texts.items() if cached.kept_until > now}
            for request_id in [id for id, each in self._open_requests.items() if each.deadline <= now]:
                self._forget(request_id)
            self._forgot_at = now
