"""Totals over time, from the roll-ups alone. Hours, days, weeks and months are those of UTC."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache

from django.db.models import Max, Min, Q, QuerySet

from evaluation.models import RollUp
from evaluation.performance.metrics import Scope
from evaluation.performance.reliability import ALL_TIME, Span
from evaluation.performance.rollups import Grain, pieces, sum_roll_ups
from evaluation.performance.totals import Totals

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
# The start of the step that holds a whole hour, and a time that always reaches into the next step.
STEPS: dict[str, tuple[Callable[[datetime], datetime], timedelta]] = {
    "hour": (lambda hour: hour, HOUR),
    "day": (lambda hour: hour.replace(hour=0), DAY),
    "week": (lambda hour: hour.replace(hour=0) - hour.weekday() * DAY, 7 * DAY),
    "month": (lambda hour: hour.replace(day=1, hour=0), 31 * DAY),
}


def _roll_ups(entry_ids: Collection[int], scope: Scope) -> QuerySet[RollUp]:
    roll_ups = RollUp.objects.filter(entry__in=entry_ids)
    return roll_ups.filter(phase=scope.phase) if scope.phase else roll_ups


def totals_over_time(
    entry_ids: Collection[int], scope: Scope, step: str, *by: str, distributions: Sequence[str] = ()
) -> dict[tuple, Totals]:
    """By each step's start and the fields `by`. The scope's period must be of whole hours."""
    within = Q(pk__in=[])
    if step == "hour" or scope.period == ALL_TIME:
        parts: list[tuple[Grain | None, Span]] = [(Grain.HOUR if step == "hour" else Grain.DAY, scope.period)]
    else:
        parts = list(pieces(scope.period))
    for grain, (since, until) in parts:
        assert grain
        within |= Q(grain=grain, starts_at__gte=since, starts_at__lt=until)
    start_of = cache(lambda instant: STEPS[step][0](instant.astimezone(UTC)))
    return sum_roll_ups(
        _roll_ups(entry_ids, scope).filter(within),
        "starts_at",
        *by,
        distributions=distributions,
        group=lambda starts_at, *others: (start_of(starts_at), *others),
    )


def days_with_requests(entry_ids: Collection[int], scope: Scope) -> Span | None:
    """From the start of the first such day to the end of the last, cut to the scope's period."""
    since, until = scope.period
    days = _roll_ups(entry_ids, scope).filter(grain=Grain.DAY, starts_at__lt=until)
    days = days.filter(starts_at__gt=scope.since - DAY) if scope.since else days
    found = days.aggregate(first=Min("starts_at"), last=Max("starts_at"))
    return Span(max(found["first"], since), min(found["last"] + DAY, until)) if found["first"] else None


def every_start(starts: Collection[datetime], step: str) -> Iterator[datetime]:
    """From the first to the last, with the empty steps between."""
    start_of, onwards = STEPS[step]
    start, last = min(starts, default=None), max(starts, default=None)
    while start and last and start <= last:
        yield start
        start = start_of(start + onwards)
