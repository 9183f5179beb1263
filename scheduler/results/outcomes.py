"""From a request's facts to its outcome."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet, prefetch_related_objects

from scheduler.models import Gap, Outcome, Request, Response
from scheduler.results.gaps import gap_touching
from servers.models import ServerVersion
from textmining.http.causes import NEVER_DELIVERED, OUR_FAULTS, UNUSABLE_RESULTS, Cause
from textmining.measurement.limits import LOST_AFTER, MAX_CLOCK_STEP, MAX_LATENESS, QUEUE_TIME_LIMIT
from textmining.protocols import DIRECT_PROTOCOLS, is_direct

Verdict = Response.Verdict
_SKIPS = (Cause.HALTED, Cause.SUSPENDED, Cause.AT_CAP)
_FINAL_FAILURES = {*NEVER_DELIVERED, *_SKIPS, *OUR_FAULTS}
_OUTCOMES: dict[Cause, Outcome] = {
    **dict.fromkeys(OUR_FAULTS, Outcome.VOID),
    **dict.fromkeys(_SKIPS, Outcome.SKIPPED),
    **dict.fromkeys(UNUSABLE_RESULTS, Outcome.INVALID),
    **dict.fromkeys((Cause.NO_REPLY, Cause.STILL_WORKING), Outcome.EXPIRED),
}


@dataclass(frozen=True)
class Judgement:
    outcome: Outcome
    cause: Cause | None = None
    detail: str = ""
    answer: Response | None = None
    response_time: float | None = None


def perhaps_decided(watermark: datetime) -> QuerySet[Request]:
    """Every request that `judge` can decide, without the many that are simply open."""
    answered = Exists(Response.objects.filter(request=OuterRef("pk"), verdict=Verdict.ACCEPTED))
    closed = Q(deadline_at__lte=watermark) | Q(sent_at=None) | Q(failure__in=_FINAL_FAILURES) | answered
    direct = list(filter(is_direct, DIRECT_PROTOCOLS))
    failed_directly = Q(failure__gt="", version__in=ServerVersion.objects.filter(protocol__in=direct))
    return Request.unsettled().filter(closed | failed_directly, planned_at__lte=watermark)


def read_pauses(requests: Sequence[Request]) -> None:
    """Spares `judge` a query for each direct request. Read the responses first: a reply commits with its pauses."""
    prefetch_related_objects([request for request in requests if is_direct(request.version.protocol)], "pauses")


def backlog_of(requests: Sequence[Request], gaps: Sequence[Gap]) -> dict[int | None, list[datetime]]:
    """By entry, when the work that a gap held up came in. A server may have queued later requests behind it."""
    queued = [request for request in requests if request.purpose == Request.Purpose.QUEUE]
    planned = [request for request in requests if request.purpose != Request.Purpose.QUEUE]
    finished = Response.objects.filter(verdict__in=(Verdict.ACCEPTED, Verdict.LATE))
    arrivals: dict[int | None, list[datetime]] = defaultdict(list)
    for gap in (gap for gap in gaps if gap.holds_for_all):
        for open_then, allowance in _perhaps_open_during(gap, planned, queued):
            held_up = finished.filter(request__in=open_then, received_at__range=(gap.ends_at, gap.ends_at + allowance))
            for entry_id, received_at in held_up.values_list("request__entry", "received_at"):
                arrivals[entry_id].append(received_at)
    return arrivals


def _perhaps_open_during(
    gap: Gap, planned: Sequence[Request], queued: Sequence[Request]
) -> Iterator[tuple[QuerySet[Request], timedelta]]:
    def before(entry_ids: set[int | None], allowance: timedelta) -> QuerySet[Request]:
        return Request.objects.filter(entry__in=entry_ids, planned_at__range=(gap.starts_at - allowance, gap.ends_at))

    if planned:
        allowance = timedelta(seconds=max(request.allowance for request in planned))
        yield before({request.entry_id for request in planned}, allowance), allowance
    # A queue has one request open at a time, and within its long time limit may have sent thousands.
    for entry_id in {request.entry_id for request in queued}:
        yield before({entry_id}, QUEUE_TIME_LIMIT).order_by("-planned_at")[:1], QUEUE_TIME_LIMIT


def judge(
    request: Request,
    responses: Sequence[Response],
    gaps: Sequence[Gap],
    backlog: Sequence[datetime],
    watermark: datetime,
) -> Judgement | None:
    """None while a fact that could change the outcome may still be on its way."""
    if request.state == Request.State.PLANNED:
        missed = request.planned_at + MAX_LATENESS < watermark
        return Judgement(Outcome.VOID, Cause.NOT_SENT) if missed else None
    direct = is_direct(request.version.protocol)
    if request.failure in _FINAL_FAILURES or (direct and request.failure):  # no callback can follow
        closed_at, judgement = request.exchange_ended_at, _failed(request)
    elif request.sent_at is None or request.deadline_at is None:
        lost = request.planned_at + LOST_AFTER < watermark or _dispatcher_restarted(request, gaps)
        return Judgement(Outcome.VOID, Cause.STAMP_LOST) if lost else None
    elif direct and request.exchange_ended_at is None and not responses:
        # We end such an exchange ourselves, so without an end its reply may have been lost with us.
        if request.deadline_at > watermark:
            return None
        if gap := gap_touching(gaps, request.planned_at, request.deadline_at):
            return Judgement(Outcome.VOID, Cause.UNOBSERVED, f"{gap.get_reason_display()}.")
        return Judgement(Outcome.VOID, Cause.STAMP_LOST) if request.deadline_at + LOST_AFTER < watermark else None
    else:
        in_time = [response for response in responses if response.received_at <= request.deadline_at]
        if answer := next((response for response in in_time if response.verdict == Verdict.ACCEPTED), None):
            closed_at, judgement = answer.received_at, _answered(request, answer)
        else:
            closed_at, judgement = request.deadline_at, _unanswered(request, in_time)
            still_calling = request.exchange_ended_at is None and watermark < closed_at + LOST_AFTER
            if still_calling and not gap_touching(gaps, request.planned_at, closed_at):
                return None
    if closed_at is None or closed_at > watermark:
        return None
    if judgement.outcome == Outcome.VOID:
        return judgement
    if gap := gap_touching(gaps, request.planned_at, closed_at):
        return Judgement(Outcome.VOID, Cause.UNOBSERVED, f"{gap.get_reason_display()}.")
    if any(request.planned_at <= arrival <= closed_at for arrival in backlog):
        return Judgement(Outcome.VOID, Cause.UNOBSERVED, "The server was still busy with work that we had held up.")
    measured_entry = request.entry_id if request.purpose in Request.MEASURED else None
    if gap := gap_touching(gaps, request.planned_at, closed_at, measured_entry):
        return Judgement(Outcome.VOID, Cause(gap.reason), gap.note)
    return judgement


def _dispatcher_restarted(request: Request, gaps: Sequence[Gap]) -> bool:
    restarts = [gap for gap in gaps if gap.reason == Gap.Reason.RESTART]
    return gap_touching(restarts, request.planned_at, request.planned_at) is not None


def _failed(request: Request) -> Judgement:
    cause = Cause(request.failure)
    return Judgement(_OUTCOMES.get(cause, Outcome.REFUSED), cause, request.failure_detail)


def _answered(request: Request, answer: Response) -> Judgement:
    assert request.sent_at and request.sent_clock is not None
    seconds = (answer.received_clock - request.sent_clock) / 1e9
    if abs(answer.received_at - request.sent_at - timedelta(seconds=seconds)) > MAX_CLOCK_STEP:
        return Judgement(Outcome.VOID, Cause.UNOBSERVED, "The dispatcher's and the gateway's clocks disagree.")
    if answer.is_direct and hasattr(request, "pauses"):
        seconds -= request.pauses.ours
    if seconds <= 0:
        return Judgement(Outcome.INVALID, Cause.PREMATURE)
    return Judgement(Outcome.ANSWERED, answer=answer, response_time=seconds)


def _unanswered(request: Request, in_time: Sequence[Response]) -> Judgement:
    latest = {response.verdict: response for response in sorted(in_time, key=lambda each: each.received_at)}
    if unreadable := latest.get(Verdict.UNREADABLE):
        return Judgement(Outcome.INVALID, Cause.UNREADABLE, unreadable.error)
    if request.failure and request.failure != Cause.NO_REPLY:
        return Judgement(Outcome.REFUSED, Cause(request.failure), request.failure_detail)
    if (
        misdirected := latest.get(Verdict.WRONG_METHOD)
        or latest.get(Verdict.WRONG_PATH)
        or latest.get(Verdict.WRONG_KEY)
    ):
        return Judgement(Outcome.EXPIRED, Cause(misdirected.verdict))
    acknowledged = request.exchange_ended_at and not request.failure
    return Judgement(Outcome.EXPIRED, Cause.NO_CALLBACK if acknowledged else Cause.NO_REPLY)
