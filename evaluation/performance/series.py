"""Adds up requests by hour, day, week or month, in UTC."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import cache

from django.db.models import Max, Min, QuerySet, TextField
from django.db.models.functions import Cast
from msgspec import Struct
from msgspec.json import Decoder

from evaluation.models import RollUp
from evaluation.performance.metrics import Scope
from evaluation.performance.rollups import (
    Grain,
    filter_roll_ups,
    get_bucket_start,
    read_edge_requests,
    split_period,
    sum_roll_ups,
)
from textmining.measurement.reliability import TimeSpan
from textmining.measurement.totals import Totals

NOT_RECOUNTED = "not recounted yet"
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
# For each step: a function that finds its start from a whole hour, and its greatest length.
STEPS: dict[str, tuple[Callable[[datetime], datetime], timedelta]] = {
    "hour": (lambda hour: hour, HOUR),
    "day": (lambda hour: hour.replace(hour=0), DAY),
    "week": (lambda hour: hour.replace(hour=0) - hour.weekday() * DAY, 7 * DAY),
    "month": (lambda hour: hour.replace(day=1, hour=0), 31 * DAY),
}


class _RequestCounts(Struct):
    """The two fields of a stored `Totals` that are needed to count requests."""

    outcomes: dict[str, int] = {}
    patterns: dict[str, int] = {}


def _filter_roll_ups_for_step(entry_ids: Collection[int], scope: Scope, step: str) -> QuerySet[RollUp]:
    grains = [Grain.HOUR] if step == "hour" else [Grain.DAY, Grain.HOUR]
    return filter_roll_ups(entry_ids, scope.phase, split_period(scope.period, grains))


def _build_step_finder(step: str) -> Callable[[datetime], datetime]:
    return cache(lambda instant: STEPS[step][0](instant.astimezone(UTC)))


def sum_over_time(entry_ids: Collection[int], scope: Scope, step: str, *by: str) -> dict[tuple, Totals]:
    """Return totals with response times, keyed by each step's start and the fields `by`."""
    start_of = _build_step_finder(step)
    sums = sum_roll_ups(
        _filter_roll_ups_for_step(entry_ids, scope, step),
        "starts_at",
        *by,
        distributions=["times"],
        group=lambda starts_at, *others: (start_of(starts_at), *others),
    )
    for request, content in read_edge_requests(entry_ids, scope.phase, scope.period):
        start = start_of(get_bucket_start(request.planned_at, Grain.HOUR))
        sums[start, *(getattr(request, name) for name in by)].add(request, content)
    return sums


def count_requests(entry_ids: Collection[int], scope: Scope, step: str) -> Counter[tuple[datetime, str, str]]:
    """Count requests by the step's start, the provider and the load pattern."""
    start_of, decoder, found = _build_step_finder(step), Decoder(_RequestCounts), Counter[tuple[datetime, str, str]]()
    rows = _filter_roll_ups_for_step(entry_ids, scope, step).values_list(
        "starts_at", "provider", Cast("totals", TextField())
    )
    for starts_at, provider, text in rows:
        counts, start = decoder.decode(text), start_of(starts_at)
        if unknown := sum(counts.outcomes.values()) - sum(counts.patterns.values()):
            found[start, provider, NOT_RECOUNTED] += unknown
        for pattern, requests in counts.patterns.items():
            found[start, provider, pattern] += requests
    for request, _ in read_edge_requests(entry_ids, scope.phase, scope.period):
        found[start_of(get_bucket_start(request.planned_at, Grain.HOUR)), request.provider, request.pattern] += 1
    return found


def find_days_with_requests(entry_id: int) -> TimeSpan | None:
    """Return the period from the first day with a request to the end of the last such day."""
    found = _filter_roll_ups_for_step([entry_id], Scope(), "day").aggregate(
        first=Min("starts_at"), last=Max("starts_at")
    )
    return TimeSpan(found["first"], found["last"] + DAY) if found["first"] else None


def list_step_starts(starts: Collection[datetime], step: str) -> Iterator[datetime]:
    """Yield the start of every step from the first to the last, including those without requests."""
    start_of, onwards = STEPS[step]
    start, last = min(starts, default=None), max(starts, default=None)
    while start and last and start <= last:
        yield start
        start = start_of(start + onwards)
