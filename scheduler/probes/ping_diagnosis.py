"""A Ping in one sentence. Behind a firewall three faults look alike, and each needs another rule."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler.models import Outcome, Ping, Request, Response
from scheduler.probes.pings import OUR_FAILURE, Step, is_well_formed_xmlrpc, under_way
from servers import connection_details
from textmining.http.causes import NEVER_DELIVERED, UNUSABLE_RESULTS, Cause
from textmining.protocols import is_direct
from textmining.protocols.sync_exchange import POLLING


class Diagnosis(NamedTuple):
    code: str
    tone: str
    headline: str
    advice: str = ""


def diagnose(ping: Ping, steps: Sequence[Step]) -> Diagnosis:
    request = ping.request
    if list(steps) == [OUR_FAILURE]:
        return Diagnosis("our_fault", "warning", OUR_FAILURE.detail, OUR_FAILURE.advice)
    inward, *ways_out = (f"{each.host} port {each.port}" for each in connection_details.passages(request.version))
    if request.failure in NEVER_DELIVERED and request.failure_detail.startswith(POLLING):
        advice = f"{Cause(request.failure).label}. {Cause(request.failure).advice}"
        return Diagnosis("unreachable", "bad", "We reached you, but not the address that you told us to poll.", advice)
    if request.failure in NEVER_DELIVERED:
        cause = Cause(request.failure)
        firewall = f" Your firewall must let us in to {inward}." if cause in _PERHAPS_A_FIREWALL else ""
        return Diagnosis("unreachable", "bad", "We cannot reach you.", f"{cause.label}. {cause.advice}{firewall}")
    if request.outcome == Outcome.ANSWERED or (request.outcome and is_well_formed_xmlrpc(request)):
        return _answered(steps)
    return _unanswered_directly(request) if is_direct(request.version.protocol) else _not_called_back(ping, ways_out[0])


def _unanswered_directly(request: Request) -> Diagnosis:
    if not (request.failure and request.outcome):
        return Diagnosis("waiting", "info", "Waiting for your reply…" if request.sent_at else "Calling your server…")
    cause = Cause(request.failure)
    advice = f"{cause.label}. {cause.advice}"
    if cause in UNUSABLE_RESULTS:
        return Diagnosis("result_refused", "bad", "You replied, but we cannot use the result.", advice)
    return Diagnosis("no_result", "bad", "We reached you, but got no result.", advice)


def _not_called_back(ping: Ping, outward: str) -> Diagnosis:
    request = ping.request
    verdicts = list(request.responses.order_by("pk").values_list("verdict", flat=True))
    if verdicts and Response.Verdict.ACCEPTED not in verdicts:
        cause = Cause(verdicts[-1])
        headline = f"You called back, but {'too late' if cause == Cause.LATE else 'we had to refuse it'}."
        return Diagnosis("callback_refused", "bad", headline, f"{cause.label}. {cause.advice}")
    if request.failure and not verdicts and not ping.fetched_at:
        cause = Cause(request.failure)
        headline = "We reached you, but the request was not acknowledged."
        return Diagnosis("not_acknowledged", "bad", headline, f"{cause.label}. {cause.advice}")
    if not request.outcome:
        return Diagnosis("waiting", "info", _awaited(ping, called_back=bool(verdicts)))
    if not ping.fetched_at:
        advice = f"Check the provider URLs, and that your firewall lets the server out to {outward}."
        return Diagnosis("never_fetched", "bad", "We reached you, but you never fetched the document.", advice)
    advice = (
        f"Your way out to {outward} is open, so look for an error in your server's log, "
        "and check the callback's host and communicationId."
    )
    return Diagnosis("never_called_back", "bad", "You fetched the document, but never called back.", advice)


_PERHAPS_A_FIREWALL = (Cause.CONNECTION_REFUSED, Cause.UNREACHABLE, Cause.CONNECT_TIMEOUT)


def _answered(steps: Sequence[Step]) -> Diagnosis:
    results = {step.result for step in steps}
    if under_way(steps):
        return Diagnosis("waiting", "info", "The request was answered. Waiting for the heartbeat…")
    if "failed" in results:
        advice = "A server that fails its heartbeat counts as down while it is answering no request."
        return Diagnosis("step_failed", "bad", "The request was answered, but a step failed.", advice)
    if "warning" in results:
        return Diagnosis("passed_with_warnings", "warning", "Your server works, with a warning below.")
    return Diagnosis("passed", "good", "Your server works.")


def _awaited(ping: Ping, *, called_back: bool) -> str:
    if called_back:
        return "Checking your response…"
    if ping.fetched_at:
        return "You fetched the document. Waiting for your callback until the deadline…"
    if ping.request.exchange_ended_at:
        return "We reached you. Waiting for you to fetch the document until the deadline…"
    return "Calling your server…"
