"""Ping: a heartbeat and one real request on a sample document, through the same roles as measured traffic."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from django.db import transaction
from django.utils import timezone

from challenges import rate_limits
from common.templatetags.figures import duration
from documents.models import Document
from scheduler.models import Outcome, Ping, Request, Response
from scheduler.probes.resends import send_unscored
from scheduler.results.annotations import annotations_of, doubts_about
from servers.models import Entry
from textmining.http.causes import NEVER_DELIVERED, OUR_FAULTS, UNUSABLE_RESULTS, Cause
from textmining.measurement.limits import LOST_AFTER
from textmining.protocols import is_direct
from textmining.protocols.base import LISTENING, ServerState
from textmining.providers import PROVIDERS, PUBMED, SAMPLES, own_sample_id

PINGS = rate_limits.Rate("Pings of this server", 10, 60)
_NOT_PICKED_UP = timedelta(seconds=5)

Result = Literal["waiting", "passed", "warning", "failed", "skipped"]


class Step(NamedTuple):
    name: str
    result: Result
    detail: str = ""
    advice: str = ""


OUR_FAILURE = Step("Ping", "failed", "The metaserver could not complete this Ping.", "The fault is ours. Try again.")


def start_ping(entry: Entry, provider: str) -> Ping:
    rate_limits.spend(PINGS, entry.pk)
    sample, id = SAMPLES[provider], own_sample_id(provider, entry.pk)
    if Document.objects.filter(provider=provider, served_id=id).exists():  # a corpus happens to use it
        id = sample.id
    with transaction.atomic():
        return entry.pings.create(request=send_unscored(entry, Request.Purpose.PING, provider, [id], sample.size))


def steps_of(ping: Ping) -> list[Step]:
    request, age = ping.request, timezone.now() - ping.request.planned_at
    if request.failure == Cause.NO_IPV6:
        return [_failure("Ping", request.failure, request.failure_detail)._replace(result="failed")]
    if request.outcome == Outcome.VOID or (request.state == Request.State.PLANNED and age > _NOT_PICKED_UP):
        return [OUR_FAILURE]
    responses = list(request.responses.order_by("pk"))
    accepted = next((each for each in responses if each.verdict == Response.Verdict.ACCEPTED), None)
    answer = accepted if request.outcome == Outcome.ANSWERED else None
    if is_direct(request.version.protocol):
        steps = [_state(ping, "It takes a connection"), _reply(request), _result(request, answer)]
    else:
        called = _acknowledgement(request), _fetch(ping), _callback(request, responses)
        steps = [_state(ping, "getState"), *called, _check("The annotations match the text", request, answer)]
    overdue = age > timedelta(seconds=request.allowance) + 2 * LOST_AFTER
    return [OUR_FAILURE] if overdue and under_way(steps) else steps


def under_way(steps: Sequence[Step]) -> bool:
    return any(step.result == "waiting" for step in steps)


def _failure(name: str, cause: str, detail: str) -> Step:
    known = Cause(cause)
    return Step(name, "skipped" if known in OUR_FAULTS else "failed", f"{known.label}. {detail}".strip(), known.advice)


def _state(ping: Ping, name: str) -> Step:
    if ping.state_failure:
        return _failure(name, ping.state_failure, ping.state_detail)
    if ping.state is None:
        return Step(name, "waiting")
    state = ServerState(**ping.state)
    if state.state == LISTENING:
        return Step(name, "passed")
    detail = f"{state.state}, version {state.version}." if state.version else f"{state.state}."
    if state.key_matches is False:
        return Step(name, "warning", detail, "The key in the reply is not this server's API key.")
    return Step(name, "passed", detail)


def _acknowledgement(request: Request) -> Step:
    name = "getAnnotations is acknowledged"
    if request.failure:
        return _failure(name, request.failure, request.failure_detail)
    if request.exchange_ended_at is None or request.sent_at is None:
        return Step(name, "waiting")
    return Step(name, "passed", f"After {duration((request.exchange_ended_at - request.sent_at).total_seconds())}.")


def _fetch(ping: Ping) -> Step:
    request, name = ping.request, "The sample document is fetched"
    document = f"{request.documents[0]} from {PROVIDERS[request.provider]}"
    if request.failure in NEVER_DELIVERED:
        return Step(name, "skipped")
    if ping.fetched_at:
        return Step(name, "passed", f"{document}.")
    if not request.outcome:
        return Step(name, "waiting")
    if request.failure and request.outcome != Outcome.ANSWERED:
        return Step(name, "skipped")
    advice = "Point the server at the provider URLs on this page, and fetch every time."
    if request.provider == PUBMED:
        advice += " The sample is not at NCBI, so if you fetch from there, Ping with another provider."
    result: Result = "warning" if request.outcome == Outcome.ANSWERED else "failed"
    return Step(name, result, f"Nobody fetched {document}.", advice)


def _callback(request: Request, responses: list[Response]) -> Step:
    name = "saveAnnotations is called"
    if request.outcome == Outcome.ANSWERED:
        return Step(name, "passed", f"After {duration(request.response_time)}.")
    if any(each.verdict == Response.Verdict.ACCEPTED for each in responses) and not request.outcome:
        return Step(name, "waiting")
    if responses and responses[-1].error:
        last = responses[-1]
        return _failure(name, last.verdict, f"Error {last.error_code}: {request.version.target().mask(last.error)}")
    if request.failure:
        return Step(name, "skipped")
    return _failure(name, request.reason, "") if request.reason else Step(name, "waiting")


def is_well_formed_xmlrpc(request: Request) -> bool:
    """Though it is no result. That passes a Ping, whose text is a dummy."""
    return request.version.protocol == "xmlrpc" and request.failure in (Cause.FAULT, Cause.INVALID_RESULT)


def _reply(request: Request) -> Step:
    name = "It replies to a sample text"
    if request.failure and request.failure not in UNUSABLE_RESULTS and not is_well_formed_xmlrpc(request):
        return _failure(name, request.failure, request.failure_detail)
    if not request.outcome:
        return Step(name, "waiting")
    return Step(name, "passed", f"After {duration(request.response_time)}." if request.response_time else "")


def _result(request: Request, answer: Response | None) -> Step:
    name = "The reply holds a valid result"
    if is_well_formed_xmlrpc(request):
        step = _failure(name, request.failure, request.failure_detail)
        return step._replace(result="warning", advice=f"In a challenge this would not be an answer. {step.advice}")
    if request.failure in UNUSABLE_RESULTS:
        return _failure(name, request.failure, request.failure_detail)
    if answer and not request.annotations and request.version.protocol == "xmlrpc":
        return Step(name, "passed", "It is empty, which is valid.")
    return _check(name, request, answer)


def _check(name: str, request: Request, answer: Response | None) -> Step:
    sample = SAMPLES[request.provider]
    if answer is None:
        return Step(name, "skipped" if request.outcome else "waiting")
    annotations = annotations_of(request, answer, {id: sample._replace(id=id) for id in request.documents})
    mask = request.version.target().mask
    if not annotations:
        return Step(
            name, "warning", "The response is valid, but empty.", "The sample names drugs, diseases and a gene."
        )
    for cause, detail in sorted(doubts_about(request, annotations).items(), reverse=True):
        return Step(name, "warning", f"{cause.label}. {mask(detail)}", cause.advice)
    listed = ", ".join(f"{each.text or each.sent.identifier} ({each.sent.type})" for each in annotations[:12])
    if is_direct(request.version.protocol) and not {each.sent.type for each in annotations} & {*request.version.types}:
        advice = f"Only its declared types are scored: {', '.join(request.version.types)}."
        return Step(name, "warning", f"None has a declared type: {mask(listed)}.", advice)
    return Step(name, "passed", f"{len(annotations)} found: {mask(listed)}{'…' if len(annotations) > 12 else '.'}")
