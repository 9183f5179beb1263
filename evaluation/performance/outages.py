"""The periodic job that finds outages, by marking each heartbeat's interval as up, down or not monitored."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import zip_longest

import msgspec
from django.db import transaction
from django.db.models import Min, QuerySet

from evaluation.models import ObservedSpan, Outage, OutageCursor
from evaluation.performance.query_load import UsersLoad
from scheduler.locks import breathe
from scheduler.models import Heartbeat, Occurrence, Outcome, Request, Watch
from scheduler.results.gaps import gap_touching, gaps_since
from servers.models import Entry
from textmining.http.causes import NEVER_DELIVERED, OUR_FAULTS, Cause
from textmining.measurement.limits import LONGEST_OPEN, LOST_AFTER
from textmining.measurement.reliability import EVER, FOREVER, Downtime, Span, Tracker

PER_SWEEP = 500
# Between a window's requests, an error in reply to a heartbeat does not count for this long after an answer.
ANSWER_OUTWEIGHS_REPLY_FOR = timedelta(minutes=1)
# IDLE means that the heartbeat passed, in a window or queue, while no request was due.
UNDECIDED, UNOBSERVED, UP, LULL = "undecided", "unobserved", "up", "idle"


def track_outages() -> None:
    if (watermark := Watch.watermark()) is None:
        return
    cursors = {cursor.entry_id: cursor for cursor in OutageCursor.objects.all()}
    for entry in Entry.objects.filter(approved_at__isnull=False).select_related("challenge"):
        cursor = cursors.get(entry.pk) or OutageCursor.objects.get_or_create(entry=entry)[0]
        if not cursor.judged_until or (watermark - cursor.judged_until).total_seconds() >= entry.challenge.heartbeat:
            _track(entry, cursor, watermark)


def _track(entry: Entry, cursor: OutageCursor, watermark: datetime) -> None:
    if not (intervals := _next_intervals(entry, cursor.judged_until, watermark)):
        return
    last = entry.observed_spans.order_by("starts_at").values_list("starts_at", "ends_at").last()
    run = msgspec.convert(cursor.run, Downtime) if cursor.run else None
    tracker = Tracker(Span(*last) if last else None, run, cursor.awaits_answer)
    if judged_until := _judge(entry, tracker, intervals, watermark):
        _commit(cursor, judged_until, tracker)
        breathe()


def follow(
    entry: Entry, tracker: Tracker, since: datetime | None, watermark: datetime, until: datetime = FOREVER
) -> tuple[datetime | None, bool]:
    """Give the tracker one batch of intervals. Return the time reached, and whether nothing more can be judged."""
    intervals = [each for each in _next_intervals(entry, since, watermark) if each[1].starts_at < until]
    reached = _judge(entry, tracker, intervals, watermark) if intervals else None
    return reached or since, len(intervals) < PER_SWEEP or reached != intervals[-1][1].ends_at


def _next_intervals(entry: Entry, since: datetime | None, watermark: datetime) -> list[tuple[Heartbeat, Span]]:
    unjudged = entry.heartbeats.filter(starts_at__gte=since or EVER).order_by("starts_at")
    return list(_ended_intervals(list(unjudged[: PER_SWEEP + 1]), watermark))[:PER_SWEEP]


def _judge(
    entry: Entry, tracker: Tracker, intervals: list[tuple[Heartbeat, Span]], watermark: datetime
) -> datetime | None:
    """Judge intervals until one is undecided. Return the end of the last one that was judged."""
    evidence = _Evidence(entry, Span(intervals[0][1].starts_at, intervals[-1][1].ends_at), watermark)
    judged_until = None
    for heartbeat, interval in intervals:
        counted = evidence.cut_to_counted_time(heartbeat, interval)
        verdict = evidence.judge(heartbeat, counted) if counted.starts_at < counted.ends_at else UNOBSERVED
        if verdict == UNDECIDED:
            break
        if verdict == UP:
            tracker.add_up(counted)
        elif verdict == LULL:
            tracker.add_idle(counted)
        elif verdict != UNOBSERVED:
            tracker.add_down(counted, verdict, by_requests=not heartbeat.failure)
        if tracker.run and evidence.ends_unanswered_window(interval):
            tracker.count_as_outage()
        judged_until = interval.ends_at
    return judged_until


def _ended_intervals(heartbeats: list[Heartbeat], watermark: datetime) -> Iterator[tuple[Heartbeat, Span]]:
    for heartbeat, following in zip_longest(heartbeats, heartbeats[1:]):
        ends_at = heartbeat.starts_at + timedelta(seconds=heartbeat.interval)
        if (ends_at := min(ends_at, following.starts_at if following else FOREVER)) > watermark:
            return
        yield heartbeat, Span(heartbeat.starts_at, ends_at)


class _Evidence:
    """The requests, windows, queues and gaps that help to judge an entry's heartbeats in one period."""

    def __init__(self, entry: Entry, span: Span, watermark: datetime) -> None:
        self._entry, self._watermark, self._users_load = entry, watermark, UsersLoad(entry.server_id, span)
        self._gaps = gaps_since(span.starts_at, until=span.ends_at + LONGEST_OPEN)
        occurrences = Occurrence.objects.filter(phase__challenge=entry.challenge_id, ends_at__gt=entry.approved_at)
        running = occurrences.filter(queue__entry=entry, opens_at__lt=span.ends_at, ends_at__gt=span.starts_at)
        self._queues = [Span(*each) for each in running.values_list("opens_at", "ends_at")]
        occurrences = occurrences.filter(queue=None)
        closes = [end or FOREVER for end in entry.challenge.phases.values_list("ends_at", flat=True)]
        opens = occurrences.aggregate(first=Min("opens_at"))["first"]
        self._counted = Span(opens or FOREVER, max(closes, default=EVER))
        during = occurrences.filter(opens_at__lt=span.ends_at, ends_at__gt=span.starts_at)
        self._windows = [Span(*each) for each in during.values_list("opens_at", "ends_at")]
        requests = counted_requests(entry).filter(planned_at__range=span)
        self._requests = list(requests.values_list("planned_at", "outcome", "reason"))

    def cut_to_counted_time(self, heartbeat: Heartbeat, interval: Span) -> Span:
        """Cut the interval to the time from the first window to the end of the last phase, or to a running queue."""
        counted = self._counted
        if not interval.overlap(counted):
            asked = Span(heartbeat.starts_at, heartbeat.finished_at or heartbeat.starts_at)
            around = (run for run in self._queues if run.starts_at <= asked.starts_at and asked.ends_at < run.ends_at)
            counted = next(around, counted)
        return Span(max(interval.starts_at, counted.starts_at), min(interval.ends_at, counted.ends_at))

    def judge(self, heartbeat: Heartbeat, interval: Span) -> str:
        """Return UNDECIDED, UNOBSERVED, UP or IDLE, or else the cause for which the server was down."""
        known_at = max(interval.ends_at, heartbeat.finished_at or interval.ends_at)
        if (
            gap_touching(self._gaps, heartbeat.starts_at, known_at, heartbeat.entry_id)
            or heartbeat.failure in OUR_FAULTS
        ):
            return UNOBSERVED
        if heartbeat.finished_at is None:
            lost_at = heartbeat.starts_at + timedelta(seconds=heartbeat.allowance) + LOST_AFTER
            return UNOBSERVED if lost_at < self._watermark else UNDECIDED
        if known_at > self._watermark:
            return UNDECIDED
        first, last = (bisect_left(self._requests, edge, key=lambda request: request[0]) for edge in interval)
        if due := self._requests[first:last]:
            outcomes = {outcome for _, outcome, _ in due}
            if Outcome.ANSWERED in outcomes:
                return UP
            return UNDECIDED if "" in outcomes else heartbeat.failure or due[0][2]
        if heartbeat.failure in (Cause.HALTED, Cause.SUSPENDED):
            return heartbeat.failure if self._is_in_window(interval) else UNOBSERVED
        if heartbeat.failure:
            return self._judge_failed_heartbeat(heartbeat, interval)
        return LULL if self._is_in_window(interval) or any(map(interval.overlap, self._queues)) else UP

    def ends_unanswered_window(self, interval: Span) -> bool:
        """Return whether a window in which every request failed ends within the interval."""
        for window in self._windows:
            if interval.starts_at < window.ends_at <= interval.ends_at:
                sent = counted_requests(self._entry).filter(planned_at__range=window).exclude(outcome="")
                if sent.exists() and not sent.filter(outcome=Outcome.ANSWERED).exists():
                    return True
        return False

    def _judge_failed_heartbeat(self, heartbeat: Heartbeat, interval: Span) -> str:
        """Judge a failed heartbeat in whose interval no request was due."""
        before = counted_requests(self._entry).filter(
            planned_at__range=(interval.starts_at - LONGEST_OPEN, interval.starts_at)
        )
        if latest := before.only("outcome", "received_at").last():
            if not latest.outcome:
                return UNDECIDED
            if overrules(latest, heartbeat, in_window=self._is_in_window(interval)):
                return UP
        if (explained := self._users_load.explains(heartbeat)) is None:
            return UNDECIDED
        return UNOBSERVED if explained else heartbeat.failure

    def _is_in_window(self, interval: Span) -> bool:
        return any(interval.overlap(window) for window in self._windows)


def counted_requests(entry: Entry) -> QuerySet[Request]:
    return (
        entry.requests.filter(purpose__in=Request.MEASURED).exclude(outcome=Outcome.VOID).order_by("planned_at", "pk")
    )


def overrules(latest: Request, heartbeat: Heartbeat, *, in_window: bool) -> bool:
    """Return whether the server's latest request shows that it was up, although this heartbeat failed."""
    if latest.received_at is None:
        return False
    has_replied = heartbeat.failure not in (*NEVER_DELIVERED, Cause.NO_REPLY, Cause.CONNECTION_LOST)
    lasts = ANSWER_OUTWEIGHS_REPLY_FOR if in_window and has_replied else timedelta()
    return heartbeat.starts_at <= latest.received_at + lasts


@transaction.atomic
def _commit(cursor: OutageCursor, judged_until: datetime | None, tracker: Tracker) -> None:
    unmoved = OutageCursor.objects.filter(
        entry=cursor.entry_id, judged_until=cursor.judged_until, recounts=cursor.recounts
    )
    run = msgspec.to_builtins(tracker.run)
    if unmoved.update(judged_until=judged_until, run=run, awaits_answer=tracker.awaits_answer):
        store(cursor.entry_id, tracker)


def store(entry_id: int, tracker: Tracker) -> None:
    ObservedSpan.objects.bulk_create(
        [ObservedSpan(entry_id=entry_id, **span._asdict()) for span in tracker.observed],
        update_conflicts=True,
        unique_fields=["entry", "starts_at"],
        update_fields=["ends_at"],
    )
    Outage.objects.bulk_create(
        [Outage(entry_id=entry_id, **msgspec.structs.asdict(outage)) for outage in tracker.outages()],
        update_conflicts=True,
        unique_fields=["entry", "starts_at"],
        update_fields=["ends_at", "cause", "intervals", "closed"],
    )
