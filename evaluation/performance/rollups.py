"""Stores and reads the totals of each hour, day and phase, so that no page has to read all requests."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from msgspec.structs import replace

from challenges.models import Phase
from common.chunks import chunks
from evaluation.models import RollUp
from scheduler.models import Outcome, Request, Response
from scheduler.results.annotations import summarize_answer
from scheduler.results.sent_texts import read_sent_texts
from textmining.measurement.histogram import add_counts, pack_counts, unpack_counts
from textmining.measurement.reliability import ALL_TIME, TimeSpan
from textmining.measurement.response_summary import ResponseSummary
from textmining.measurement.totals import Totals

Grain = RollUp.Grain
PeriodPart = tuple[Grain | None, TimeSpan]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END = datetime(9000, 1, 1, tzinfo=UTC)
_LENGTHS = {Grain.DAY: timedelta(days=1), Grain.HOUR: timedelta(hours=1)}
_SUMMED = (
    *("outcome", "planned_at", "sent_at", "response_time", "documents", "size", "annotations", "flagged"),
    *("allowance", "purpose", "occurrence__load", "load", "reason", "is_retry", "content"),
)
_DECODER = msgspec.json.Decoder(Totals)
DISTRIBUTIONS = ("times", "lateness", "yields")
_REQUESTS_PER_QUERY = 200


def get_bucket_start(instant: datetime, grain: Grain) -> datetime:
    return _EPOCH if grain == Grain.WHOLE else instant - (instant - _EPOCH) % _LENGTHS[grain]


def _get_distributions(totals: Totals) -> dict[str, dict[int, int]]:
    """Return the counts that grow with the traffic, by the name of the column that stores them."""
    return {"times": totals.times.counts, "lateness": totals.lateness.counts, "yields": totals.yields}


def build_roll_up_fields(totals: Totals) -> dict[str, object]:
    without_counts = {name: replace(getattr(totals, name), counts={}) for name in ("times", "lateness")}
    rest = msgspec.to_builtins(replace(totals, yields={}, **without_counts), str_keys=True)
    return {"totals": rest} | {name: pack_counts(counts) for name, counts in _get_distributions(totals).items()}


def sum_roll_ups(
    roll_ups: QuerySet[RollUp],
    *by: str,
    distributions: Sequence[str] = DISTRIBUTIONS,
    group: Callable[..., Hashable] = lambda *values: values,
) -> dict[Any, Totals]:
    """Add the roll-ups up for each `group` of the fields `by`. Only the given distributions are filled in."""
    sums: dict[Hashable, Totals] = defaultdict(Totals)
    packed: dict[Hashable, list[list[bytes]]] = defaultdict(list)
    for text, *values in roll_ups.values_list(Cast("totals", TextField()), *by, *distributions):
        sums[key := group(*values[: len(by)])].merge(_DECODER.decode(text))
        packed[key].append(values[len(by) :])
    for key, totals in sums.items():
        columns = dict(zip(distributions, zip(*packed[key], strict=True), strict=True))
        for name, counts in _get_distributions(totals).items():
            if name in columns:
                add_counts(counts, unpack_counts(b"".join(columns[name])))
            else:
                counts.clear()  # the first release kept them in `totals`
    return sums


def add_to_roll_ups(requests: Iterable[tuple[Request, ResponseSummary | None]]) -> None:
    """Add final requests. Call this in the transaction that finalizes them, with their entries locked."""
    by_hour: dict[tuple[int | None, datetime, int, str], Totals] = defaultdict(Totals)
    for request, summary in requests:
        assert request.occurrence
        hour = get_bucket_start(request.planned_at, Grain.HOUR)
        by_hour[request.entry_id, hour, request.occurrence.phase_id, request.provider].add(request, summary)
    additions: dict[tuple[object, ...], Totals] = defaultdict(Totals)
    for (entry_id, hour, phase_id, provider), totals in by_hour.items():
        for grain in Grain:
            additions[entry_id, grain.value, get_bucket_start(hour, grain), phase_id, provider].merge(totals)
    if not additions:
        return
    key = ("entry_id", "grain", "starts_at", "phase_id", "provider")
    lookups = {f"{name}__in": {each[at] for each in additions} for at, name in enumerate(key)}
    candidates = RollUp.objects.filter(**lookups)
    for found, totals in sum_roll_ups(candidates, *key).items():
        if addition := additions.get(found):
            totals.merge(addition)
            additions[found] = totals
    rows = [
        RollUp(**dict(zip(key, values, strict=True)), **build_roll_up_fields(totals))
        for values, totals in additions.items()
    ]
    unique, updated = [name.removesuffix("_id") for name in key], ["totals", *DISTRIBUTIONS]
    RollUp.objects.bulk_create(rows, update_conflicts=True, unique_fields=unique, update_fields=updated)


def filter_roll_ups(entry_ids: Collection[int], phase: Phase | None, parts: Iterable[PeriodPart]) -> QuerySet[RollUp]:
    """Return the roll-ups that cover the whole days and hours among these parts of a period."""
    within = Q(pk__in=[])
    for grain, (since, until) in parts:
        if grain:
            within |= Q(entry__in=entry_ids, grain=grain, starts_at__gte=since, starts_at__lt=until)
    return RollUp.objects.filter(within, phase=phase) if phase else RollUp.objects.filter(within)


def sum_by_provider(
    entry_ids: Collection[int], phase: Phase | None, period: TimeSpan, distributions: Sequence[str] = DISTRIBUTIONS
) -> dict[int, dict[str, Totals]]:
    """Return the totals of the requests planned within the period, by entry and provider."""
    found: dict[int, dict[str, Totals]] = {id: defaultdict(Totals) for id in entry_ids}
    parts = [(Grain.WHOLE, TimeSpan(_EPOCH, _END))] if period == ALL_TIME else split_period(period)
    roll_ups = filter_roll_ups(entry_ids, phase, parts)
    for (id, provider), totals in sum_roll_ups(roll_ups, "entry", "provider", distributions=distributions).items():
        found[id][provider] = totals
    for request, summary in read_edge_requests(entry_ids, phase, period):
        assert request.entry_id
        found[request.entry_id][request.provider].add(request, summary)
    return found


def read_edge_requests(
    entry_ids: Collection[int], phase: Phase | None, period: TimeSpan
) -> Iterator[tuple[Request, ResponseSummary | None]]:
    """Yield the final requests in the partial hours at both ends of the period, which no roll-up covers."""
    requests = Request.objects.filter(entry__in=entry_ids, purpose__in=Request.MEASURED).exclude(outcome="")
    requests = requests.filter(occurrence__phase=phase) if phase else requests
    without_content = []
    for since, until in (span for grain, span in split_period(period) if grain is None):
        edge = requests.filter(planned_at__gte=since, planned_at__lt=until).select_related("occurrence")
        for request in edge.only("entry", "provider", *_SUMMED).iterator():
            if request.outcome == Outcome.ANSWERED and request.content is None:
                without_content.append(request.pk)
            else:
                yield request, msgspec.convert(request.content, ResponseSummary | None)
    # These have no stored summary: an earlier release finalized them, or they were void at that time.
    for ids in chunks(without_content):
        yield from pair_with_summaries(list(Request.objects.filter(pk__in=ids).select_related("version", "occurrence")))


def split_period(period: TimeSpan, grains: Sequence[Grain] = (Grain.DAY, Grain.HOUR)) -> Iterator[PeriodPart]:
    """Split the period into whole days, whole hours, and partial hours, whose grain is None."""
    since, until = max(period.starts_at, _EPOCH), min(period.ends_at, _END)
    if since >= until:
        return
    if not grains:
        yield None, TimeSpan(since, until)
        return
    grain, *finer = grains
    since, until = since.astimezone(UTC), until.astimezone(UTC)
    first = get_bucket_start(since + _LENGTHS[grain] - timedelta.resolution, grain)
    last = get_bucket_start(until, grain)
    if first < last:
        yield grain, TimeSpan(first, last)
        yield from split_period(TimeSpan(since, first), finer)
        yield from split_period(TimeSpan(last, until), finer)
    else:
        yield from split_period(TimeSpan(since, until), finer)


def pair_with_summaries(requests: Sequence[Request]) -> Iterator[tuple[Request, ResponseSummary | None]]:
    """Yield each request with the summary of its response. This parses bodies, so call it outside a transaction."""
    for batch in chunks(requests, _REQUESTS_PER_QUERY):
        answered = {request.pk: request for request in batch if request.outcome == Outcome.ANSWERED}
        texts, summaries = read_sent_texts(answered.values()), {}
        for answer in Response.objects.filter(request__in=answered, verdict=Response.Verdict.ACCEPTED).iterator(20):
            request = answered[answer.request_id]
            _, summaries[request.pk] = summarize_answer(request, answer, texts[request.pk])
        yield from ((request, summaries.get(request.pk)) for request in batch)
