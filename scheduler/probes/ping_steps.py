"""The steps and the one-sentence diagnosis of a Ping, and those of them that all transports share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from scheduler.models import Ping, Request, Response
from scheduler.results.annotations import find_doubts, read_checked_annotations
from scheduler.results.sent_texts import read_sent_texts
from servers import connection_details
from textmining.http.causes import OUR_FAULTS, Cause
from textmining.measurement.outcomes import Outcome
from textmining.model import Mention
from textmining.protocols.base import LISTENING, ServerState
from textmining.providers import find_sample

_MAX_LISTED = 12
_PERHAPS_A_FIREWALL = (Cause.CONNECTION_REFUSED, Cause.UNREACHABLE, Cause.CONNECT_TIMEOUT)


class PingStep(NamedTuple):
    name: str
    result: Literal["waiting", "passed", "warning", "failed", "skipped"]
    detail: str = ""
    advice: str = ""


class PingDiagnosis(NamedTuple):
    code: str
    tone: str
    headline: str
    advice: str = ""


def is_under_way(steps: Sequence[PingStep]) -> bool:
    return any(step.result == "waiting" for step in steps)


def describe_failure(name: str, failure: str, detail: str) -> PingStep:
    cause = Cause(failure)
    detail = f"{cause.label}. {detail}".strip()
    return PingStep(name, "skipped" if cause in OUR_FAULTS else "failed", detail, cause.advice)


def check_state(name: str, ping: Ping) -> PingStep:
    if ping.state_failure:
        return describe_failure(name, ping.state_failure, ping.state_detail)
    if ping.state is None:
        return PingStep(name, "waiting")
    state = ServerState(**ping.state)
    if state.state == LISTENING:
        return PingStep(name, "passed")
    detail = f"{state.state}, version {state.version}." if state.version else f"{state.state}."
    if state.key_matches is False:
        return PingStep(name, "warning", detail, "The key in the reply is not this server's API key.")
    return PingStep(name, "passed", detail)


def check_result(name: str, request: Request, *, needs_declared_type: bool = False) -> PingStep:
    if request.outcome != Outcome.ANSWERED:
        return PingStep(name, "skipped" if request.outcome else "waiting")
    answer = request.responses.get(verdict=Response.Verdict.ACCEPTED)
    mask = request.version.build_target().mask
    annotations = read_checked_annotations(request, answer, read_sent_texts([request])[request.pk])
    if not annotations:
        advice = "The sample names drugs, diseases and a gene. If your server finds other things, enter a text."
        is_sample = find_sample(request.provider, request.documents[0])
        return PingStep(name, "warning", "The response is valid, but empty.", advice if is_sample else "")
    if doubts := find_doubts(request, annotations):
        cause = max(doubts)
        return PingStep(name, "warning", f"{cause.label}. {mask(doubts[cause])}", cause.advice)
    listed = ", ".join(f"{each.text or each.sent.identifier} ({each.sent.type})" for each in annotations[:_MAX_LISTED])
    found = {each.sent.type for each in annotations if isinstance(each.sent.source, Mention)}
    if needs_declared_type and found and not found & set(request.version.mapped_types):
        advice = f"Only its declared types are scored: {', '.join(request.version.mapped_types)}."
        return PingStep(name, "warning", f"None has a declared type: {mask(listed)}.", advice)
    ending = "…" if len(annotations) > _MAX_LISTED else "."
    return PingStep(name, "passed", f"{len(annotations)} found: {mask(listed)}{ending}")


def diagnose_failure(code: str, headline: str, failure: str) -> PingDiagnosis:
    cause = Cause(failure)
    return PingDiagnosis(code, "bad", headline, f"{cause.label}. {cause.advice}")


def diagnose_unreachable(request: Request) -> PingDiagnosis:
    cause = Cause(request.failure)
    advice = f"{cause.label}. {cause.advice}"
    if cause in _PERHAPS_A_FIREWALL:
        inbound = connection_details.list_firewall_rules(request.version)[0]
        advice += f" Your firewall must let us in to {inbound.host} port {inbound.port}."
    return PingDiagnosis("unreachable", "bad", "We cannot reach you.", advice)


def diagnose_answered(steps: Sequence[PingStep]) -> PingDiagnosis:
    results = {step.result for step in steps}
    if "waiting" in results:
        return PingDiagnosis("waiting", "info", "The request was answered. Waiting for the heartbeat…")
    if "failed" in results:
        advice = "A server that fails its heartbeat counts as down while it is answering no request."
        return PingDiagnosis("step_failed", "bad", "The request was answered, but a step failed.", advice)
    if "warning" in results:
        return PingDiagnosis("passed_with_warnings", "warning", "Your server works, with a warning below.")
    return PingDiagnosis("passed", "good", "Your server works.")
