"""What happened to one request, in order."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from common.templatetags.figures import duration
from scheduler.models import Pauses, Ping, Request, Response
from textmining.http.causes import OUR_FAULTS, Cause
from textmining.protocols import is_direct

Verdict = Response.Verdict


class Moment(NamedTuple):
    at: datetime
    event: str
    title: str
    tone: str = ""
    detail: str = ""
    advice: str = ""
    after: float | None = None  # seconds since the request was sent


def timeline_of(request: Request, responses: Sequence[Response], mask: Callable[[str], str]) -> list[Moment]:
    # What is wrong with a direct reply is the exchange's failure, and is told once.
    told = [each for each in responses if not (each.is_direct and request.failure)]
    arrivals = [_arrival(request, each, mask) for each in told]
    moments = sorted([*_ours(request), *arrivals], key=lambda each: each.at)
    sent_at = request.sent_at
    return [
        each._replace(after=(each.at - sent_at).total_seconds()) if sent_at and each.at > sent_at else each
        for each in moments
    ]


def _ours(request: Request) -> Iterator[Moment]:
    direct = is_direct(request.version.protocol)
    yield Moment(request.planned_at, "planned", "Due")
    if request.sent_at:
        lateness = duration(max(0, (request.sent_at - request.planned_at).total_seconds()))
        yield Moment(request.sent_at, "sent", "Sent", detail=f"{lateness} after it was due. Response time starts here.")
    if request.exchange_ended_at and request.failure:
        cause = Cause(request.failure)
        tone = "warning" if cause in OUR_FAULTS else "bad"
        yield Moment(request.exchange_ended_at, cause.value, cause.label, tone, request.failure_detail, cause.advice)
    elif request.exchange_ended_at and not direct:
        yield Moment(request.exchange_ended_at, "acknowledged", "Acknowledged", "good")
    if fetched_at := Ping.objects.filter(request=request).values_list("fetched_at", flat=True).first():
        yield Moment(fetched_at, "fetched", "The document was fetched", "good")
    if request.deadline_at and (not request.outcome or (request.reason in _AWAITED and not direct)):
        missed = bool(request.outcome)
        title = "The deadline passed with no readable response" if missed else "Deadline"
        yield Moment(request.deadline_at, "deadline", title, "bad" if missed else "")


_AWAITED = (Cause.NO_CALLBACK, Cause.NO_REPLY, Cause.UNREADABLE, Cause.WRONG_KEY, Cause.WRONG_METHOD, Cause.WRONG_PATH)


def _arrival(request: Request, response: Response, mask: Callable[[str], str]) -> Moment:
    verdict = response.verdict
    # The gateway accepts a response that beats its request's stamp to the database, before it knows the deadline.
    if verdict == Verdict.ACCEPTED and request.deadline_at and response.received_at > request.deadline_at:
        verdict = Verdict.LATE
    if verdict == Verdict.ACCEPTED:
        return Moment(response.received_at, "accepted", "Response accepted", "good", _pauses(request, response))
    cause = Cause(verdict)
    tone = "warning" if verdict in (Verdict.LATE, Verdict.REPEATED) else "bad"
    detail = f"We answered with error {response.error_code}: {mask(response.error)}" if response.error else ""
    return Moment(response.received_at, cause.value, cause.label, tone, detail, cause.advice)


def _pauses(request: Request, response: Response) -> str:
    if not (pauses := response.is_direct and Pauses.objects.filter(request=request).first()):
        return ""
    calls = f"{pauses.calls:,} call{'s' * (pauses.calls != 1)}"
    polls = f" and {pauses.polls:,} poll{'s' * (pauses.polls != 1)}" if pauses.polls else ""
    asked = f" It includes {duration(pauses.asked)} that Retry-After told us to wait." if pauses.asked else ""
    left_out = f"The response time leaves out {duration(pauses.ours)} of our own pauses."
    estimate = " It is an estimate, since the result came at some point between two of our calls."
    return f"It took {calls}{polls}. {left_out}{estimate if pauses.polls else ''}{asked}"
