"""Writes the next batch of one entry's requests for an occurrence."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import islice, takewhile

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from documents.models import CorpusMember
from scheduler.locks import yield_write_lock
from scheduler.models import Canary, Occurrence, PlanCursor, Request
from scheduler.results.canaries import get_or_create_canary_documents
from servers.models import Entry, ServerVersion
from textmining.measurement import load_plan
from textmining.measurement.canaries import revise_text
from textmining.measurement.load_plan import Load, PlanPosition, Slot

HORIZON = timedelta(seconds=60)
# Requests that were due longer ago than this, while the planner was down, are not written at all.
FORGOTTEN_AFTER = timedelta(minutes=10)
# Requests are written in small batches, earliest first, so that no entry waits long for another's.
ROWS_PER_TRANSACTION = 100

Pools = dict[str, list[tuple[str, int]]]


@lru_cache(maxsize=8)
def read_pools(corpus_ids: tuple[int, ...]) -> Pools:
    """Each provider's served ids and sizes. A document that is in two corpora counts once."""
    pools: dict[str, dict[str, int]] = {}
    for corpus_id in corpus_ids:
        members = CorpusMember.objects.filter(corpus=corpus_id).order_by("position")
        for provider, id, size in members.values_list("document__provider", "document__served_id", "document__size"):
            pools.setdefault(provider, {})[id] = size
    return {provider: list(pool.items()) for provider, pool in pools.items()}


def count_pool_sizes(pools: Pools) -> dict[str, int]:
    return {provider: len(pool) for provider, pool in pools.items()}


def select_if_unchanged(occurrence: Occurrence) -> QuerySet[Occurrence]:
    return Occurrence.objects.filter(pk=occurrence.pk, ends_at=occurrence.ends_at)


class PlannedRate:
    """The total planned request rate of a challenge, which is the sum over its overlapping windows."""

    def __init__(self, challenge_id: int, now: datetime) -> None:
        near = Occurrence.objects.filter(queue=None, opens_at__lt=now + HORIZON, ends_at__gt=now - FORGOTTEN_AFTER)
        self.now = now
        self._loads = [(each, msgspec.convert(each.load, Load)) for each in near.filter(phase__challenge=challenge_id)]

    def mark_at(self, instant: datetime) -> int | None:
        rate = sum(
            load_plan.compute_rate(load, (instant - each.starts_at).total_seconds())
            for each, load in self._loads
            if each.opens_at <= instant < each.ends_at
        )
        return load_plan.encode_rate(rate) if rate else None


class RequestBatch:
    """The next requests of one occurrence to one entry."""

    def __init__(
        self, occurrence: Occurrence, entry: Entry, version: ServerVersion, place: tuple[int, int], traffic: PlannedRate
    ) -> None:
        assert entry.approved_at
        self.occurrence, self.entry, self.version, self.place = occurrence, entry, version, place
        self.load = msgspec.convert(occurrence.load, Load)
        self.pools = read_pools(tuple(occurrence.corpus_ids))
        self.since = max(occurrence.opens_at, entry.approved_at, traffic.now - FORGOTTEN_AFTER)
        self.until = min(occurrence.ends_at, traffic.now + HORIZON)
        self.traffic = traffic
        self.position = msgspec.convert(occurrence.checkpoint, PlanPosition)

    def write(self, cursor: PlanCursor) -> bool:
        if cursor.slot > self.position.slot:
            self.position = msgspec.convert(cursor.position, PlanPosition)
        slots = list(islice(self._slots(), ROWS_PER_TRANSACTION))
        if self.position.slot == cursor.slot:
            return False
        requests = [self._request(slot) for slot in slots]
        canaries = self._add_canaries(slots, requests)
        with transaction.atomic():
            unmoved = PlanCursor.objects.filter(pk=cursor.pk, slot=cursor.slot)
            if select_if_unchanged(self.occurrence).select_for_update(no_key=True).first() and unmoved.update(
                slot=self.position.slot, position=msgspec.to_builtins(self.position)
            ):
                Request.objects.bulk_create(requests)
                Canary.objects.bulk_create(canaries)
        yield_write_lock()
        return len(requests) == ROWS_PER_TRANSACTION

    def _instant(self, slot: Slot) -> datetime:
        return self.occurrence.starts_at + timedelta(seconds=slot.offset)

    def _slots(self) -> Iterator[Slot]:
        slots = load_plan.iterate_slots(self.load, count_pool_sizes(self.pools), self.position)
        for slot in takewhile(lambda slot: self._instant(slot) < self.until, slots):
            self.position = slot.after
            if self._instant(slot) >= self.since:
                yield slot

    def _request(self, slot: Slot) -> Request:
        pool = self.pools[slot.provider]
        documents = dict(pool[index] for index in load_plan.draw_documents(self.load, slot, len(pool)))
        delay = load_plan.compute_stagger(self.load, slot.number, *self.place)
        return Request(
            version=self.version,
            entry=self.entry,
            occurrence=self.occurrence,
            provider=slot.provider,
            documents=list(documents),
            size=sum(documents.values()),
            planned_at=self._instant(slot) + timedelta(seconds=delay),
            load=self.traffic.mark_at(self._instant(slot)),
            allowance=self.occurrence.phase.challenge.deadline,
        )

    def _add_canaries(self, slots: list[Slot], requests: list[Request]) -> list[Canary]:
        turns = [(slot.canary, request) for slot, request in zip(slots, requests, strict=True) if slot.canary]
        sources = {}
        for turn, _ in turns:
            pool = self.pools[turn.provider]
            served_id, _ = pool[int(self.load.chance("canary text", turn.first_slot) * len(pool))]
            sources[turn.first_slot] = turn.provider, served_id
        documents, canaries = get_or_create_canary_documents(self.occurrence, self.entry, sources), []
        for turn, request in turns:
            document = documents[turn.first_slot]
            place = self.load.chance("canary place", turn.first_slot, turn.revision) * (len(request.documents) + 1)
            request.documents.insert(int(place), document.served_id)
            request.size += revise_text(document.served(), turn.revision).size
            canaries.append(Canary(request=request, entry=self.entry, document=document, revision=turn.revision))
        return canaries
