"""Keeping and reading totals by hour, day and phase, so that no page reads the whole request table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime, timedelta

import msgspec

from challenges.models import Phase
from evaluation.models import RollUp
from evaluation.performance.reliability import ALL_TIME, Span
from evaluation.performance.totals import Totals
from scheduler.models import Request

Grain = RollUp.Grain
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END = datetime(9000, 1, 1, tzinfo=UTC)
_LENGTHS = {Grain.DAY: timedelta(days=1), Grain.HOUR: timedelta(hours=1)}
_SUMMED = ("outcome", "planned_at", "sent_at", "response_time", "documents", "size", "annotations", "flagged")


def _floor(instant: datetime, grain: Grain) -> datetime:
    return _EPOCH if grain == Grain.WHOLE else instant - (instant - _EPOCH) % _LENGTHS[grain]


def _decoded(stored: object) -> Totals:
    return msgspec.convert(stored, Totals, str_keys=True)


def add_to_roll_ups(requests: Iterable[Request]) -> None:
    """Call within the transaction that settles them, with their entries locked."""
    additions: dict[tuple[object, ...], Totals] = defaultdict(Totals)
    for request in requests:
        assert request.occurrence
        for grain in Grain:
            bucket = grain.value, _floor(request.planned_at, grain)
            additions[request.entry_id, *bucket, request.occurrence.phase_id, request.provider].add(request)
    if not additions:
        return
    key = ("entry_id", "grain", "starts_at", "phase_id", "provider")
    near = RollUp.objects.filter(**{f"{name}__in": {each[at] for each in additions} for at, name in enumerate(key[:3])})
    for *found, stored in near.values_list(*key, "totals"):
        if addition := additions.get(tuple(found)):
            addition.merge(_decoded(stored))
    rows = [
        RollUp(**dict(zip(key, values, strict=True)), totals=msgspec.to_builtins(totals, str_keys=True))
        for values, totals in additions.items()
    ]
    unique = [name.removesuffix("_id") for name in key]
    RollUp.objects.bulk_create(rows, update_conflicts=True, unique_fields=unique, update_fields=["totals"])


def totals_by_provider(entry_ids: Collection[int], phase: Phase | None, period: Span) -> dict[int, dict[str, Totals]]:
    """Of the requests planned within the period."""
    found: dict[int, dict[str, Totals]] = {id: defaultdict(Totals) for id in entry_ids}
    roll_ups = RollUp.objects.filter(entry__in=entry_ids)
    requests = Request.objects.filter(entry__in=entry_ids, purpose__in=Request.MEASURED).exclude(outcome="")
    if phase:
        roll_ups, requests = roll_ups.filter(phase=phase), requests.filter(occurrence__phase=phase)
    for grain, (since, until) in _pieces(period):
        if grain:
            within = roll_ups.filter(grain=grain, starts_at__gte=since, starts_at__lt=until)
            for entry_id, provider, stored in within.values_list("entry", "provider", "totals"):
                found[entry_id][provider].merge(_decoded(stored))
        else:
            edge = requests.filter(planned_at__gte=since, planned_at__lt=until)
            for request in edge.only("entry", "provider", *_SUMMED).iterator():
                assert request.entry_id
                found[request.entry_id][request.provider].add(request)
    return found


def _pieces(period: Span) -> Iterator[tuple[Grain | None, Span]]:
    """The period as whole days, whole hours, and edges that only the requests themselves can give."""
    if period == ALL_TIME:
        return iter([(Grain.WHOLE, Span(_EPOCH, _END))])
    return _split(max(period.starts_at, _EPOCH), min(period.ends_at, _END), list(_LENGTHS))


def _split(since: datetime, until: datetime, grains: list[Grain]) -> Iterator[tuple[Grain | None, Span]]:
    if since >= until:
        return
    if not grains:
        yield None, Span(since, until)
        return
    grain, *finer = grains
    since, until = since.astimezone(UTC), until.astimezone(UTC)
    first, last = _floor(since + _LENGTHS[grain] - timedelta.resolution, grain), _floor(until, grain)
    if first < last:
        yield grain, Span(first, last)
        yield from _split(since, first, finer)
        yield from _split(last, until, finer)
    else:
        yield from _split(since, until, finer)
