"""Chooses the step of a chart from its period, and sums requests by that step.

Steps of an hour or more come from the roll-ups. Shorter ones are summed by the database, over a limited number of rows.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple

from django.core.cache import cache
from django.db.models import Avg, BigIntegerField, Count, F, Func, Max, Min, Q, QuerySet
from django.db.models.functions import Ceil, Greatest, Ln
from django.utils import timezone

from evaluation.models import RollUp
from evaluation.performance.metrics import DAY, HOUR, STEPS, Scope, count_requests, sum_over_time
from scheduler.models import Outcome, Request
from textmining.measurement.histogram import GROWTH, SMALLEST, Histogram
from textmining.measurement.reliability import TimeSpan

MAX_STEPS = 100
MAX_ROWS = 400_000  # ten minutes at the highest load
MAX_LIVE_ROWS = 12_000
_ROWS_PER_SECOND_KEPT = 2500
LONGEST_FROM_ROWS = 12 * HOUR
_SHORT_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600)
_LIVE_PERIODS = ((300, 5), (120, 2), (60, 1), (20, 1))  # seconds of the period and of its step


class Step(NamedTuple):
    name: str
    length: timedelta

    @classmethod
    def of_seconds(cls, seconds: int) -> "Step":
        number, unit = (seconds, "second") if seconds < 60 else (seconds // 60, "minute")
        return cls(unit if number == 1 else f"{number} {unit}s", timedelta(seconds=seconds))

    @classmethod
    def named(cls, name: str) -> "Step":
        return cls(name, STEPS[name][1])


class _StepStart(Func):
    """The Unix time at which a request's step begins. Django's own date functions call Python for each SQLite row."""

    template = "FLOOR(EXTRACT(EPOCH FROM %(expressions)s))::bigint / %(seconds)d * %(seconds)d"
    output_field = BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        # The fraction is cut off, since SQLite would round it.
        template = "CAST(strftime('%%%%s', substr(%(expressions)s, 1, 19)) AS INTEGER) / %(seconds)d * %(seconds)d"
        return self.as_sql(compiler, connection, template=template, **extra)


def _sum_by_step(requests: QuerySet[Request], step: Step, *by: str, **sums: Any) -> Iterator[tuple[Any, ...]]:
    """Yield the start of each step that has requests, followed by the values of `by` and of `sums`."""
    stepped = requests.annotate(step=_StepStart("planned_at", seconds=int(step.length.total_seconds())))
    for start, *values in stepped.values("step", *by).annotate(**sums).values_list("step", *by, *sums):
        yield datetime.fromtimestamp(start, UTC), *values


def _filter_requests(entry_ids: Collection[int], period: TimeSpan) -> QuerySet[Request]:
    return Request.objects.filter(entry__in=entry_ids, planned_at__gte=period.starts_at, planned_at__lt=period.ends_at)


def _find_period_with_requests(entry_ids: Collection[int], scope: Scope) -> TimeSpan | None:
    """Narrow the scope to the days that have requests, and then, if they are few, to the hours."""
    since, until = scope.period
    roll_ups = RollUp.objects.filter(entry__in=entry_ids, **({"phase": scope.phase} if scope.phase else {}))
    for grain, length in ((RollUp.Grain.DAY, DAY), (RollUp.Grain.HOUR, HOUR)):
        overlapping = roll_ups.filter(grain=grain, starts_at__lt=until)
        if scope.since or grain == RollUp.Grain.HOUR:
            overlapping = overlapping.filter(starts_at__gt=since - length)
        found = overlapping.aggregate(first=Min("starts_at"), last=Max("starts_at"))
        if found["first"] is None:
            return None
        since, until = max(since, found["first"]), min(until, found["last"] + length)
        if until - since > MAX_STEPS * HOUR + 2 * DAY:
            break
    return TimeSpan(since, until)


def _choose_step(entry_ids: Collection[int], scope: Scope) -> tuple[Step, QuerySet[Request] | None]:
    """Return the shortest step that covers the requests in `MAX_STEPS`, and their rows if it is under an hour."""
    if (period := _find_period_with_requests(entry_ids, scope)) is None:
        return Step.named("hour"), None
    length = period.ends_at - period.starts_at
    if length <= LONGEST_FROM_ROWS:
        requests = _filter_requests(entry_ids, period).filter(purpose__in=Request.MEASURED).exclude(outcome="")
        if scope.phase:
            # As a join, this would let the database start from the phase, and read all of its requests.
            requests = requests.alias(own=F("occurrence") + 0).filter(own__in=scope.phase.occurrences.values("pk"))
        found = requests[: MAX_ROWS + 1].aggregate(first=Min("planned_at"), last=Max("planned_at"), rows=Count("pk"))
        if 0 < found["rows"] <= MAX_ROWS:
            seconds = (found["last"] - found["first"]).total_seconds()
            return Step.of_seconds(next(each for each in _SHORT_STEPS if seconds <= MAX_STEPS * each)), requests
    long_enough = (step for step in map(Step.named, STEPS) if length <= MAX_STEPS * step.length)
    return next(long_enough, Step.named("month")), None


def count_requests_by_step(entry_ids: Collection[int], scope: Scope) -> tuple[Step, Counter[tuple[datetime, str]]]:
    """Count the final requests by the start of their step and their provider.

    Pages ask again every 20 s, so the result for a short period with very many requests is kept for a while.
    """
    key = sha256(repr((sorted(entry_ids), scope.phase and scope.phase.pk, scope.period)).encode()).hexdigest()
    if kept := cache.get(f"requests-by-step:{key}"):
        return Step(*kept[0]), kept[1]
    step, requests = _choose_step(entry_ids, scope)
    counts = Counter[tuple[datetime, str]]()
    if requests is None:
        for (start, provider, _), number in count_requests(entry_ids, scope, step.name).items():
            counts[start, provider] += number
    else:
        for start, provider, number in _sum_by_step(requests, step, "provider", number=Count("pk")):
            counts[start, provider] = number
    if step.length <= HOUR and counts.total() > MAX_LIVE_ROWS:
        cache.set(f"requests-by-step:{key}", (step, counts), min(counts.total(), MAX_ROWS) / _ROWS_PER_SECOND_KEPT)
    return step, counts


def read_response_times_by_step(entry_id: int) -> tuple[Step, dict[datetime, Histogram]]:
    step, requests = _choose_step([entry_id], Scope())
    if requests is None:
        return step, {start: each.times for (start,), each in sum_over_time([entry_id], Scope(), step.name).items()}
    bucket = Ceil(Ln(Greatest("response_time", SMALLEST)) / math.log(GROWTH))
    answered = requests.filter(outcome=Outcome.ANSWERED).annotate(bucket=bucket)
    sums = {"number": Count("pk"), "least": Min("response_time"), "most": Max("response_time")}
    times: dict[datetime, Histogram] = defaultdict(Histogram)
    for start, index, number, least, most in _sum_by_step(answered, step, "bucket", **sums):
        times[start].merge(Histogram({int(index): number}, least, most))
    return step, times


class Activity(NamedTuple):
    """The requests that were due in one step. The times are those of the answered ones."""

    due: int = 0
    failed: int = 0
    mean: float | None = None
    slowest: float | None = None


def read_recent_activity(entry_ids: Collection[int]) -> tuple[Step, dict[datetime, Activity]]:
    """Sum every whole step of the last minutes. Under high load the period is shorter, so the work stays the same."""
    for seconds, step_seconds in _LIVE_PERIODS:
        until = datetime.fromtimestamp(timezone.now().timestamp() // step_seconds * step_seconds, UTC)
        since = until - timedelta(seconds=seconds)
        requests = _filter_requests(entry_ids, TimeSpan(since, until))
        if requests.values("entry")[: MAX_LIVE_ROWS + 1].count() <= MAX_LIVE_ROWS:
            break
    step, answered = Step.of_seconds(step_seconds), Q(outcome=Outcome.ANSWERED)
    found = _sum_by_step(
        requests.filter(purpose__in=Request.MEASURED),
        step,
        due=Count("pk"),
        failed=Count("pk", filter=~Q(outcome__in=["", Outcome.ANSWERED, Outcome.VOID])),
        mean=Avg("response_time", filter=answered),
        slowest=Max("response_time", filter=answered),
    )
    idle = {since + index * step.length: Activity() for index in range(seconds // step_seconds)}
    return step, idle | {start: Activity(*values) for start, *values in found}
