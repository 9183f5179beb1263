"""What the gateway keeps in memory: the texts that are about to be asked for, and the API keys."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import Error as DatabaseError
from django.db.models import F, Q
from django.utils import timezone

from documents.providers import SAMPLES, ServedText
from documents.queries import served_texts
from scheduler.database_thread import DatabaseThread
from scheduler.limits import MAX_LATENESS, REPLAN_MARGIN
from scheduler.models import Ping, Request
from servers.models import Server

logger = logging.getLogger(__name__)
REFRESH_EVERY = 0.5
# Strangers can cause misses, so they cannot cause more queries than this.
MIN_REFRESH_SPACING = 0.02
# Only a request this near releases its documents: a further one may still be withdrawn.
_CERTAIN_WITHIN = REPLAN_MARGIN * 0.75

Key = tuple[str, str]


@dataclass
class _Holding:
    text: ServedText
    last_deadline: datetime
    first_due: datetime | None = None


@dataclass
class _Update:
    read_at: datetime
    requests: list[tuple[str, list[str], datetime, datetime]]  # provider, ids, due, deadline
    texts: dict[Key, ServedText]
    keys: set[str]


class Catalogue:
    def __init__(self, database: DatabaseThread) -> None:
        self._database = database
        self._held: dict[Key, _Holding] = {}
        self._keys: set[str] = set()
        self._read_at: datetime | None = None
        self._planned_until: datetime | None = None
        self._samples_fetched: dict[str, datetime] = {}
        self._next_refresh: asyncio.Task[None] | None = None
        self._refreshing = asyncio.Lock()

    async def run(self) -> None:
        while True:
            try:
                await self.refresh()
            except DatabaseError as error:
                logger.warning("The database failed: %s", error)
            await asyncio.sleep(REFRESH_EVERY)

    async def texts(self, provider: str, ids: Sequence[str]) -> list[ServedText]:
        """In the order asked for. A private document exists only from its first request to its last deadline."""
        if not all(self._text(provider, id) for id in ids):
            await self.refresh()
        if SAMPLES[provider].id in ids:
            self._samples_fetched[provider] = timezone.now()
        return [text for id in ids if (text := self._text(provider, id))]

    async def knows_key(self, key: str) -> bool:
        if key not in self._keys:
            await self.refresh()
        return key in self._keys

    async def refresh(self) -> None:
        """Wait for a reading of the database that starts after this call."""
        if self._next_refresh is None:
            self._next_refresh = asyncio.create_task(self._refresh())
        await asyncio.shield(self._next_refresh)

    def take_sample_fetches(self) -> dict[str, datetime]:
        fetched, self._samples_fetched = self._samples_fetched, {}
        return fetched

    def _text(self, provider: str, id: str) -> ServedText | None:
        if id == SAMPLES[provider].id:
            return SAMPLES[provider]
        holding = self._held.get((provider, id))
        if holding and holding.first_due and holding.first_due <= timezone.now() <= holding.last_deadline:
            return holding.text
        return None

    async def _refresh(self) -> None:
        async with self._refreshing:
            if self._read_at and (timezone.now() - self._read_at).total_seconds() < MIN_REFRESH_SPACING:
                await asyncio.sleep(MIN_REFRESH_SPACING)
            self._next_refresh = None
            self._apply(await self._database.run(_read, self._read_at, self._planned_until, self._held.keys()))

    def _apply(self, update: _Update) -> None:
        now = self._read_at = update.read_at
        self._keys = update.keys
        for key, text in update.texts.items():
            self._held[key] = _Holding(text, now)
        for provider, ids, planned_at, deadline in update.requests:
            self._planned_until = max(planned_at, self._planned_until or planned_at)
            for id in ids:
                holding = self._held[provider, id]
                holding.last_deadline = max(holding.last_deadline, deadline)
                if planned_at <= now + _CERTAIN_WITHIN:
                    holding.first_due = min(holding.first_due or planned_at, planned_at)
        self._held = {key: holding for key, holding in self._held.items() if holding.last_deadline > now}


def _read(read_at: datetime | None, planned_until: datetime | None, held: Collection[Key]) -> _Update:
    """Each request is read once when it is planned, and again when it is near."""
    now, requests = timezone.now(), Request.unsettled()
    if read_at and planned_until:
        near = Q(planned_at__range=(min(read_at, now) - REPLAN_MARGIN, now + _CERTAIN_WITHIN))
        requests = requests.filter(near | Q(planned_at__gt=planned_until))
    columns = ("provider", "documents", "planned_at")
    rows = [
        (provider, ids, planned_at, planned_at + timedelta(seconds=allowance) + MAX_LATENESS)
        for provider, ids, planned_at, allowance in requests.values_list(*columns, "allowance")
    ]
    # A slow look-up or a dead first address puts off the start, and with it the deadline.
    put_off = Request.unsettled().filter(planned_at__lt=now, sent_at__gt=F("planned_at") + MAX_LATENESS)
    rows += put_off.filter(deadline_at__gt=now).values_list(*columns, "deadline_at")
    missing: dict[str, set[str]] = defaultdict(set)
    for provider, ids, _, _ in rows:
        missing[provider].update(id for id in ids if (provider, id) not in held)
    texts = {(each, id): text for each, ids in missing.items() for id, text in served_texts(each, ids).items()}
    return _Update(now, rows, texts, set(Server.objects.values_list("api_key", flat=True)))


def record_sample_fetches(fetched: dict[str, datetime]) -> None:
    """Providers have no login, so any fetch of the sample during a Ping is taken for that server's."""
    for provider, at in fetched.items():
        under_way = Request.unsettled().filter(purpose=Request.Purpose.PING, provider=provider, planned_at__lte=at)
        Ping.objects.filter(request__in=under_way, fetched_at=None).update(fetched_at=at)
