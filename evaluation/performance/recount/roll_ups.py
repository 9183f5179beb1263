"""The stage of a recount that adds up each hour from its requests, each day from its hours, and then the phase."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

import msgspec
from django.db.models import Min, Q, QuerySet
from django.utils import timezone
from msgspec import Struct, field

from evaluation.models import Recount, RollUp
from evaluation.performance.recount.batches import RecountBatch, StaleBatch
from evaluation.performance.rollups import build_roll_up_fields, get_bucket_start, sum_roll_ups
from evaluation.performance.stored_summaries import pair_with_summaries
from scheduler.models import Request
from servers.models import Entry
from textmining.measurement.totals import Totals

Grain = RollUp.Grain
ADDED_AT_ONCE = 500
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class HourCount(Struct):
    """The running totals of one hour. Its requests may still be finalized while it is being added up."""

    starts_at: datetime
    read_until: datetime
    read: int = 0
    unsettled: list[int] = field(default_factory=list)
    sums: dict[int, dict[str, Totals]] = field(default_factory=dict)  # by phase and provider

    def add(self, requests: Iterable[Request]) -> None:
        measured = [request for request in requests if request.purpose in Request.MEASURED]
        self.unsettled += [request.pk for request in measured if not request.outcome]
        for request, content in pair_with_summaries([request for request in measured if request.outcome]):
            assert request.occurrence
            by_provider = self.sums.setdefault(request.occurrence.phase_id, {})
            by_provider.setdefault(request.provider, Totals()).add(request, content)

    def read_batch(self, entry: Entry, until: datetime) -> None:
        ahead = _get_requests(entry, self.read_until, until)
        for last in ahead.values_list("planned_at", flat=True)[ADDED_AT_ONCE : ADDED_AT_ONCE + 1]:
            until = last + timedelta.resolution
        self.add(requests := list(ahead.filter(planned_at__lt=until)))
        self.read, self.read_until = self.read + len(requests), until

    def totals(self) -> dict[tuple[int, str], Totals]:
        return {(phase, provider): totals for phase, each in self.sums.items() for provider, totals in each.items()}


def find_next_hour(entry: Entry, since: datetime) -> HourCount | None:
    """Return the first hour from `since` on that has a request or a roll-up."""
    planned = entry.requests.filter(planned_at__gte=since).aggregate(at=Min("planned_at"))["at"]
    rolled = entry.roll_ups.filter(grain__in=(Grain.HOUR, Grain.DAY), starts_at__gte=since)
    if not (instants := [at for at in (planned, rolled.aggregate(at=Min("starts_at"))["at"]) if at]):
        return None
    return HourCount(starts_at := get_bucket_start(min(instants), Grain.HOUR), starts_at)


def rebuild(recount: Recount) -> RecountBatch:
    entry = recount.entry
    if recount.bookmark:
        hour = msgspec.convert(recount.bookmark, HourCount, str_keys=True)
    elif first := find_next_hour(entry, get_bucket_start(recount.since, Grain.HOUR)):
        hour = first
    else:
        return RecountBatch()
    if hour.starts_at > recount.until:
        return RecountBatch()
    ends_at = hour.starts_at + HOUR
    hour.read_batch(entry, until := min(ends_at, max(timezone.now(), hour.read_until)))
    if hour.read_until < until:
        return RecountBatch(bookmark=hour)

    def write() -> None:
        # The entry is locked now, so only the requests that were finalized since the reading are left to add.
        if _get_requests(entry, hour.starts_at, until).count() != hour.read:
            raise StaleBatch(HourCount(hour.starts_at, hour.starts_at))
        since_read = Q(pk__in=hour.unsettled) | Q(planned_at__gte=until)
        if hour.unsettled or until < ends_at:
            hour.add(_get_requests(entry, hour.starts_at, ends_at).filter(since_read).exclude(outcome=""))
        _replace_roll_ups(entry, Grain.HOUR, hour.starts_at, hour.totals())
        day = get_bucket_start(hour.starts_at, Grain.DAY)
        hours = entry.roll_ups.filter(grain=Grain.HOUR, starts_at__gte=day, starts_at__lt=day + DAY)
        _replace_roll_ups(entry, Grain.DAY, day, sum_roll_ups(hours, "phase", "provider"))
        days = entry.roll_ups.filter(grain=Grain.DAY)
        _replace_roll_ups(
            entry, Grain.WHOLE, get_bucket_start(day, Grain.WHOLE), sum_roll_ups(days, "phase", "provider")
        )

    return RecountBatch(write, find_next_hour(entry, ends_at))


def _get_requests(entry: Entry, since: datetime, until: datetime) -> QuerySet[Request]:
    planned = entry.requests.filter(planned_at__gte=since, planned_at__lt=until)
    return planned.prefetch_related("version", "occurrence").order_by("planned_at")


def _replace_roll_ups(entry: Entry, grain: Grain, starts_at: datetime, sums: Mapping[tuple[int, str], Totals]) -> None:
    entry.roll_ups.filter(grain=grain, starts_at=starts_at).delete()
    RollUp.objects.bulk_create(
        RollUp(
            entry=entry,
            grain=grain,
            starts_at=starts_at,
            phase_id=phase,
            provider=provider,
            **build_roll_up_fields(totals),
        )
        for (phase, provider), totals in sums.items()
    )
