"""Predicts the load that a window will send from now on, using the same code as the planner."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from itertools import islice, pairwise
from typing import NamedTuple

from django.conf import settings
from django.db.models import Count, Sum
from django.utils import timezone
from django.utils.text import capfirst

from challenges.models import Challenge, Phase
from documents.models import CorpusMember, Dataset, Document
from organizer.windows import get_windows
from scheduler.models import Window
from scheduler.planning.planner import build_load
from scheduler.results.canaries import explain_missing_canaries
from servers.models import Entry
from textmining.measurement import load_plan, recurrence
from textmining.measurement.limits import MAX_LATENESS
from textmining.measurement.load_plan import Load

OPEN_ENDED_LOOK_AHEAD = timedelta(days=28)
MAX_LOOK_AHEAD = timedelta(days=366)
MAX_REPEATS = 5000
CHART_BARS = 30
MAX_SIMULATED_REQUESTS = 20_000
STARTS_LISTED = 5


@dataclass(frozen=True)
class Repeat:
    """The part of one repeat that is still to come. `opens` and `ends` are seconds from its start."""

    starts_at: datetime
    opens: float
    ends: float

    @property
    def opens_at(self) -> datetime:
        return self.starts_at + timedelta(seconds=self.opens)

    @property
    def ends_at(self) -> datetime:
        return self.starts_at + timedelta(seconds=self.ends)


class _RateEdge(NamedTuple):
    """What the start or the end of a repeat adds to the installation's total rate, so many seconds from now."""

    seconds: float
    rate: float
    slope: float
    running: int  # what it adds to the number of running repeats of the window that is being checked


class Bar(NamedTuple):
    offset: float
    requests: int


class DayLoad(NamedTuple):
    day: date
    requests: int


@dataclass
class LoadPreview:
    """Counts are for each server, except `requests_to_all`."""

    runs: int = 0
    starts: list[datetime] = field(default_factory=list)
    until: datetime | None = None
    complete: bool = True  # false if the window goes on after `until`
    exact: bool = True  # false if `requests` is an expected value
    requests: int = 0
    documents: int = 0
    text_bytes: int = 0
    corpus_documents: int = 0
    peak_rate: float = 0
    servers: int = 0
    requests_to_all: int = 0
    bar_seconds: float = 0
    first_run: list[Bar] = field(default_factory=list)
    days: list[DayLoad] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def preview_load(challenge: Challenge, window: Window, datasets: Sequence[Dataset]) -> LoadPreview:
    now = timezone.now()
    repeats, cut_at = _find_repeats(window, now)
    if not repeats:
        return LoadPreview(warnings=["It is in the past or outside its phase, so it sends nothing."])
    load, sources = build_load(window, repeats[0].starts_at), _count_documents(datasets)
    by_day = defaultdict[date, float](float)
    for repeat in repeats:
        for day, opens, ends in _split_by_day(repeat, challenge):
            by_day[day] += _count_requests(load, opens, ends)
    requests, size = round(sum(by_day.values())), sum(documents for documents, _ in sources.values())
    # Document sources are drawn in proportion to their documents, and a batch takes no document twice.
    batches = range(load.batch_min, load.batch_max + 1)
    counts = [count for count, _ in sources.values()]
    batch = sum(count / size * sum(min(each, count) for each in batches) / len(batches) for count in counts)
    servers = Entry.taking_part().filter(challenge=challenge).count()
    width = (repeats[0].ends - repeats[0].opens) / CHART_BARS
    first_day, last_day = min(by_day), max(by_day)
    days = [first_day + timedelta(days=number) for number in range((last_day - first_day).days + 1)]
    result = LoadPreview(
        runs=len(repeats),
        starts=[repeat.opens_at for repeat in repeats[:STARTS_LISTED]],
        until=cut_at or repeats[-1].ends_at,
        complete=cut_at is None,
        exact=load.pattern != "irregular",
        requests=requests,
        documents=round(requests * batch),
        text_bytes=round(requests * batch * sum(total for _, total in sources.values()) / size),
        corpus_documents=size,
        peak_rate=max(load.rate, load.ramp_from if load.pattern == "ramp" else 0),
        servers=servers,
        requests_to_all=requests * servers,
        bar_seconds=width,
        first_run=_build_bars(load, repeats[0], width),
        days=[DayLoad(day, round(by_day[day])) for day in days],
    )
    per_repeat = max(_count_requests(load, repeat.opens, repeat.ends) for repeat in repeats[:2]) * batch
    if reason := explain_overload(window):
        result.warnings.append(capfirst(reason))
    result.warnings += _find_warnings(window, repeats, result, per_repeat, now)
    if reason := explain_missing_canaries(window, sources):
        result.warnings.append(capfirst(reason))
    return result


def explain_overload(window: Window) -> str:
    """Return a warning if, while this window runs, all challenges together plan more than we can send."""
    now = timezone.now()
    servers = dict(Entry.taking_part().values_list("challenge").annotate(Count("pk")))
    others = Window.objects.filter(paused=False, phase__in=Phase.unclosed(now)).exclude(pk=window.pk)
    edges: list[_RateEdge] = []
    for each in (window, *others.select_related("phase__challenge")):
        if count := servers.get(each.phase.challenge_id):
            edges += _list_rate_edges(each, count, now, is_own=each is window)
    rate = slope = previous = peak = peak_at = running = 0.0
    for edge in sorted(edges):
        # Only a stretch of time counts, so that a window may start at the moment when another ends.
        before, rate = rate, rate + slope * (edge.seconds - previous)
        if running and edge.seconds > previous and round(max(before, rate), 3) > peak:
            peak, peak_at = round(max(before, rate), 3), edge.seconds if rate > before else previous
        rate, slope, running, previous = rate + edge.rate, slope + edge.slope, running + edge.running, edge.seconds
    if peak <= settings.MAX_RATE:
        return ""
    at = (now + timedelta(seconds=peak_at)).astimezone(window.phase.challenge.zone)
    return (
        f"at {at:%Y-%m-%d %H:%M %Z}, the windows of all challenges together plan {math.ceil(peak):,} requests a "
        f"second, and this installation can send about {settings.MAX_RATE:,} (METASERVER_MAX_RATE). Those that it "
        "cannot send are excluded, and count against no server."
    )


def _list_rate_edges(window: Window, servers: int, now: datetime, *, is_own: bool) -> Iterator[_RateEdge]:
    first = last = window.rate * servers
    if window.pattern == "ramp":
        first = window.ramp_from * servers
    burst_seconds = window.burst_size * servers * load_plan.MAX_STAGGER
    if window.pattern == "burst" and burst_seconds > MAX_LATENESS.total_seconds():  # too long for its requests to wait
        first = last = max(last, 1 / load_plan.MAX_STAGGER)
    slope = (last - first) / window.duration
    for repeat in _find_repeats(window, now)[0]:
        yield _RateEdge((repeat.opens_at - now).total_seconds(), first + slope * repeat.opens, slope, is_own)
        yield _RateEdge((repeat.ends_at - now).total_seconds(), -first - slope * repeat.ends, -slope, -is_own)


def _find_repeats(window: Window, now: datetime) -> tuple[list[Repeat], datetime | None]:
    """Return the repeats still to come, and the time at which the preview was cut off, if it was."""
    phase, length = window.phase, timedelta(seconds=window.duration)
    opens_at, starts, cut_at = max(now, phase.starts_at), [window.starts_at], None
    if window.awaits_dispatcher:
        starts = [max(window.starts_at, now)]
    if window.repeat:
        zone, since = phase.challenge.zone, max(window.starts_at, opens_at - length)
        first = recurrence.find_next_start(window.repeat, zone, max(since, opens_at)) or opens_at
        until = first + (MAX_LOOK_AHEAD if phase.ends_at else OPEN_ENDED_LOOK_AHEAD)
        until, starts = min(until, phase.ends_at or until), []
        most = MAX_REPEATS // (length.days + 1)  # each repeat is counted day by day
        while len(starts) <= most and (day := recurrence.find_next_start(window.repeat, zone, since) or until) < until:
            since = min(day + timedelta(days=1), until)
            starts += recurrence.list_starts_between(window.repeat, zone, day, since)
        if len(starts) > most:
            starts, until = starts[:most], starts[most]
        cut_at = None if until == phase.ends_at else until
    repeats = [
        Repeat(
            start,
            max(0, (opens_at - start).total_seconds()),
            min(window.duration, (phase.ends_at - start).total_seconds() if phase.ends_at else math.inf),
        )
        for start in starts
    ]
    return [repeat for repeat in repeats if repeat.opens < repeat.ends], cut_at


def _count_requests(load: Load, opens: float, ends: float) -> float:
    if load.pattern == "irregular":
        return (ends - opens) * load.rate
    # The same margin as the plan's, so that rounding adds no slot at the very end.
    first, last = (load_plan.find_start_position(load, offset - 1e-9, {}).slot for offset in (opens, ends))
    return last - first


def _split_by_day(repeat: Repeat, challenge: Challenge) -> Iterator[tuple[date, float, float]]:
    day, opens = repeat.opens_at.astimezone(challenge.zone).date(), repeat.opens
    while opens < repeat.ends:
        midnight = datetime.combine(day + timedelta(days=1), datetime.min.time(), challenge.zone)
        ends = min(repeat.ends, midnight.timestamp() - repeat.starts_at.timestamp())
        yield day, opens, ends
        day, opens = day + timedelta(days=1), ends


def _build_bars(load: Load, repeat: Repeat, width: float) -> list[Bar]:
    edges = [repeat.opens + number * width for number in range(CHART_BARS)]
    if load.pattern == "irregular" and (repeat.ends - repeat.opens) * load.rate < MAX_SIMULATED_REQUESTS:
        start = load_plan.find_start_position(load, repeat.opens, {})
        slots = islice(load_plan.iterate_slots(load, {"": 1}, start), 2 * MAX_SIMULATED_REQUESTS)
        counts = Counter(bisect_right(edges, slot.offset) - 1 for slot in slots if slot.offset < repeat.ends)
        return [Bar(edge, counts[number]) for number, edge in enumerate(edges)]
    return [Bar(edge, round(_count_requests(load, edge, edge + width))) for edge in edges]


def _count_documents(datasets: Sequence[Dataset]) -> dict[str, tuple[int, int]]:
    """Return each document source's number of documents and their total bytes."""
    members = CorpusMember.objects.filter(corpus__in=[dataset.corpus_id for dataset in datasets])
    totals = Document.objects.filter(pk__in=members.values("document")).values_list("provider")
    return {provider: (count, size) for provider, count, size in totals.annotate(Count("pk"), Sum("size"))}


def _overlaps(ours: Sequence[Repeat], theirs: Sequence[Repeat]) -> bool:
    ends = [repeat.ends_at for repeat in theirs]
    following = ((repeat, bisect_right(ends, repeat.opens_at)) for repeat in ours)
    return any(index < len(theirs) and theirs[index].opens_at < repeat.ends_at for repeat, index in following)


def _find_warnings(
    window: Window, repeats: Sequence[Repeat], result: LoadPreview, per_repeat: float, now: datetime
) -> Iterator[str]:
    challenge = window.phase.challenge
    if per_repeat > result.corpus_documents:
        yield (
            f"Each time it runs, the window asks for about {per_repeat:,.0f} documents. The corpora hold "
            f"{result.corpus_documents:,}, so documents repeat, which favours a server that caches."
        )
    burst = window.burst_size if window.pattern == "burst" else 0
    open_at_once = max(burst, result.peak_rate * min(challenge.deadline, window.duration))
    if open_at_once > challenge.max_open_requests:
        yield (
            f"A server that takes the whole deadline would have {open_at_once:,.0f} requests open. Past the "
            f"challenge's limit of {challenge.max_open_requests:,}, requests are skipped and count against it."
        )
    if any(later.opens_at < earlier.ends_at for earlier, later in pairwise(repeats)):
        yield "A repeat lasts longer than the time to the next, so repeats overlap and their rates add up."
    others = get_windows(challenge).filter(paused=False).exclude(pk=window.pk).order_by("slug")
    if overlapping := [other.slug for other in others if _overlaps(repeats, _find_repeats(other, now)[0])]:
        yield f"It overlaps {', '.join(overlapping)}. Their load is not counted here."
