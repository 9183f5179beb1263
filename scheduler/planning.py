"""The sweep that turns windows into occurrences, and occurrences into request rows, ahead of time."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice, takewhile

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from documents.models import CorpusMember
from scheduler import load_plan, recurrence
from scheduler.limits import REPLAN_MARGIN
from scheduler.load_plan import Load, Position, Slot
from scheduler.models import Occurrence, PlanCursor, Request, Window
from scheduler.sweeps import breathe
from servers.models import Entry, ServerVersion
from servers.registry import current_versions

HORIZON = timedelta(seconds=60)
# What fell due longer ago than this, while the planner was down, gets no rows: they could only be void.
FORGOTTEN_AFTER = timedelta(minutes=10)
# Rows come in instalments, nearest first, so that no entry waits while another's whole horizon is written.
ROWS_PER_TRANSACTION = 100
ROUNDS_PER_SWEEP = 20
SLOTS_WALKED_AT_ONCE = 10_000

Pools = dict[str, list[tuple[str, int]]]


def plan_windows() -> None:
    for window in Window.objects.select_related("phase__challenge").prefetch_related("datasets"):
        _expand(window)
    unfinished = Occurrence.objects.filter(fully_planned=False).select_related("phase__challenge")
    for _ in range(ROUNDS_PER_SWEEP):
        if not sum(_plan(occurrence) for occurrence in unfinished.order_by("opens_at")):
            return


def load_of(window: Window, starts_at: datetime) -> Load:
    seed = f"{window.seed} {starts_at.timestamp():.0f}" if window.repeat else str(window.seed)
    shape = (window.batch_min, window.batch_max, window.burst_size, window.ramp_from)
    return Load(window.pattern, window.rate, window.duration, seed, *shape)


def _expand(window: Window) -> None:
    """Make the occurrences that start within the horizon, first withdrawing what a change has outdated."""
    now, phase = timezone.now(), window.phase
    corpus_ids = [dataset.corpus_id for dataset in sorted(window.datasets.all(), key=lambda dataset: dataset.slug)]
    timing = [window.starts_at, window.repeat, window.paused, phase.pk, phase.starts_at, phase.ends_at]
    zone = phase.challenge.timezone if window.repeat else ""
    digest = hashlib.sha256(
        msgspec.json.encode([load_of(window, window.starts_at), corpus_ids, timing, zone])
    ).hexdigest()
    if changed := digest != window.plan_digest:
        effective_from = now + REPLAN_MARGIN if window.plan_digest else window.created_at
        since = effective_from - timedelta(seconds=window.duration)
    else:
        assert window.effective_from and window.expanded_until
        effective_from, since = window.effective_from, window.expanded_until
        if since > now + HORIZON:
            return
    until = now + 2 * HORIZON
    occurrences = []
    for starts_at in [] if window.paused or not corpus_ids else _starts(window, since, until):
        opens_at = max(starts_at, effective_from, phase.starts_at)
        ends_at = min(filter(None, (starts_at + timedelta(seconds=window.duration), phase.ends_at)))
        if opens_at < ends_at:
            load = load_of(window, starts_at)
            times = {"starts_at": starts_at, "opens_at": opens_at, "ends_at": ends_at}
            new = Occurrence(window=window, phase=phase, load=msgspec.to_builtins(load), corpus_ids=corpus_ids, **times)
            new.checkpoint = msgspec.to_builtins(load_plan.opening(load, _offset(new, opens_at), _drawn_before(new)))
            occurrences.append(new)
    with transaction.atomic():
        unmoved = Window.objects.filter(
            pk=window.pk, plan_digest=window.plan_digest, expanded_until=window.expanded_until
        )
        if unmoved.update(plan_digest=digest, effective_from=effective_from, expanded_until=until):
            if changed:
                _withdraw(window, effective_from)
            Occurrence.objects.bulk_create(occurrences)


def _offset(occurrence: Occurrence, instant: datetime) -> float:
    return (instant - occurrence.starts_at).total_seconds()


def _drawn_before(new: Occurrence) -> dict[str, int]:
    """What the occurrence that it takes over from has drawn, so that a change repeats no document."""
    earlier = new.window.occurrences.filter(starts_at=new.starts_at, opens_at__lt=new.opens_at)
    if (last := earlier.order_by("opens_at").last()) is None or last.corpus_ids != new.corpus_ids:
        return {}
    return _position_at(last, new.opens_at).drawn


def _position_at(occurrence: Occurrence, instant: datetime, at_most: int | None = None) -> Position:
    load, checkpoint = msgspec.convert(occurrence.load, Load), msgspec.convert(occurrence.checkpoint, Position)
    offset = _offset(occurrence, min(instant, occurrence.ends_at))
    return load_plan.advanced(load, _sizes(_pools(tuple(occurrence.corpus_ids))), checkpoint, offset, at_most)


def _starts(window: Window, since: datetime, until: datetime) -> list[datetime]:
    if window.repeat:
        zone = window.phase.challenge.zone
        return recurrence.starts_between(window.repeat, zone, max(since, window.starts_at), until)
    return [window.starts_at] if since <= window.starts_at < until else []


def _withdraw(window: Window, instant: datetime) -> None:
    outdated = window.occurrences.filter(ends_at__gt=instant)
    ids = list(outdated.select_for_update().values_list("pk", flat=True))
    Request.unsettled().filter(occurrence__in=ids, state=Request.State.PLANNED, planned_at__gte=instant).delete()
    outdated.filter(opens_at__gte=instant, requests=None).delete()
    outdated.update(ends_at=instant)


@lru_cache(maxsize=8)
def _pools(corpus_ids: tuple[int, ...]) -> Pools:
    """Each provider's served ids and sizes. A document that is in two corpora counts once."""
    pools: dict[str, dict[str, int]] = {}
    for corpus_id in corpus_ids:
        members = CorpusMember.objects.filter(corpus=corpus_id).order_by("position")
        for provider, id, size in members.values_list("document__provider", "document__served_id", "document__size"):
            pools.setdefault(provider, {})[id] = size
    return {provider: list(pool.items()) for provider, pool in pools.items()}


def _sizes(pools: Pools) -> dict[str, int]:
    return {provider: len(pool) for provider, pool in pools.items()}


def _move_checkpoint(occurrence: Occurrence, now: datetime) -> bool:
    """Keep it just behind what can still get rows, so that no entry walks the plan from its start.

    Returns whether it got there.
    """
    before = msgspec.convert(occurrence.checkpoint, Position)
    if _offset(occurrence, now - FORGOTTEN_AFTER - HORIZON) < before.offset:
        return True
    after = _position_at(occurrence, now - FORGOTTEN_AFTER, SLOTS_WALKED_AT_ONCE)
    if after != before:
        occurrence.checkpoint = msgspec.to_builtins(after)
        _unchanged(occurrence).update(checkpoint=occurrence.checkpoint)
    return after.slot - before.slot < SLOTS_WALKED_AT_ONCE


def _plan(occurrence: Occurrence) -> bool:
    """One instalment for each entry. Returns whether there may be more to do."""
    now = timezone.now()
    if occurrence.opens_at > now + HORIZON:
        return False
    if not _move_checkpoint(occurrence, now):
        return True
    entries = list(Entry.objects.filter(challenge=occurrence.phase.challenge, approved_at__isnull=False).order_by("pk"))
    versions = current_versions([entry.server_id for entry in entries])
    cursors = {cursor.entry_id: cursor for cursor in occurrence.cursors.all()}
    more = False
    for rank, entry in enumerate(entries):
        cursor = cursors.get(entry.pk) or occurrence.cursors.get_or_create(entry=entry)[0]
        instalment = _Instalment(occurrence, entry, versions[entry.server_id], (rank, len(entries)), now)
        more |= instalment.write(cursor)
    # Until it ends, a late joiner may still get the remainder.
    if not more and occurrence.ends_at < now:
        _unchanged(occurrence).update(fully_planned=True)
    return more


def _unchanged(occurrence: Occurrence) -> QuerySet[Occurrence]:
    return Occurrence.objects.filter(pk=occurrence.pk, ends_at=occurrence.ends_at)


class _Instalment:
    """The next requests of one occurrence to one entry."""

    def __init__(
        self, occurrence: Occurrence, entry: Entry, version: ServerVersion, place: tuple[int, int], now: datetime
    ) -> None:
        assert entry.approved_at
        self.occurrence, self.entry, self.version, self.place = occurrence, entry, version, place
        self.load = msgspec.convert(occurrence.load, Load)
        self.pools = _pools(tuple(occurrence.corpus_ids))
        self.since = max(occurrence.opens_at, entry.approved_at, now - FORGOTTEN_AFTER)
        self.until = min(occurrence.ends_at, now + HORIZON)
        self.position = msgspec.convert(occurrence.checkpoint, Position)

    def write(self, cursor: PlanCursor) -> bool:
        if cursor.slot > self.position.slot:
            self.position = msgspec.convert(cursor.position, Position)
        requests = list(islice(self._requests(), ROWS_PER_TRANSACTION))
        if self.position.slot == cursor.slot:
            return False
        with transaction.atomic():
            unmoved = PlanCursor.objects.filter(pk=cursor.pk, slot=cursor.slot)
            if _unchanged(self.occurrence).select_for_update(no_key=True).first() and unmoved.update(
                slot=self.position.slot, position=msgspec.to_builtins(self.position)
            ):
                Request.objects.bulk_create(requests)
        breathe()
        return len(requests) == ROWS_PER_TRANSACTION

    def _instant(self, slot: Slot) -> datetime:
        return self.occurrence.starts_at + timedelta(seconds=slot.offset)

    def _requests(self) -> Iterator[Request]:
        slots = load_plan.slots(self.load, _sizes(self.pools), self.position)
        for slot in takewhile(lambda slot: self._instant(slot) < self.until, slots):
            self.position = slot.after
            if self._instant(slot) < self.since:
                continue
            pool = self.pools[slot.provider]
            documents = dict(pool[index] for index in load_plan.documents_of(self.load, slot, len(pool)))
            delay = load_plan.stagger(self.load, slot.number, *self.place)
            yield Request(
                version=self.version,
                entry=self.entry,
                occurrence=self.occurrence,
                provider=slot.provider,
                documents=list(documents),
                size=sum(documents.values()),
                planned_at=self._instant(slot) + timedelta(seconds=delay),
                allowance=self.occurrence.phase.challenge.deadline,
            )
