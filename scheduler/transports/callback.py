"""The callback transport: we name the documents, and the server fetches them and posts its response to the gateway."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import cast

import httpx
import msgspec
from django.conf import settings
from django.db.models import Max, Min
from django.utils import timezone

from common.templatetags.figures import format_duration
from scheduler.dispatcher.sender import to_failure
from scheduler.dispatcher.store import Claim, Recipient
from scheduler.models import Canary, Gap, Ping, Request, Response
from scheduler.probes import pings
from scheduler.probes.pings import PingDiagnosis, PingStep
from scheduler.queues.models import Queue
from scheduler.results.canaries import read_canary_annotations
from scheduler.results.timelines import TimelineEvent, describe_response
from scheduler.runtime.clock import PendingGap, Timestamp
from scheduler.runtime.messages import LONG_POLL_PATH, LongPollMessage, get_dispatcher_token
from scheduler.transports.base import Channel, Transport
from servers import connection_details, keys
from textmining.http.causes import NEVER_DELIVERED, Cause, ExchangeFailed
from textmining.http.client import get_ssl_context
from textmining.http.messages import Call, Reply
from textmining.measurement.canaries import CanaryResult, examine_first, examine_second
from textmining.measurement.outcomes import MISDIRECTED, Outcome
from textmining.model import Document
from textmining.protocols import PROTOCOLS
from textmining.protocols.annotations import rename_types
from textmining.protocols.base import ServerState
from textmining.protocols.becalm import BeCalm
from textmining.protocols.becalm.responses import read_body
from textmining.providers import PROVIDERS, PUBMED, ServedText

# A server that calls back before it acknowledges is still busy. A queue waits this many seconds for it.
ACKNOWLEDGED_WITHIN = 1.0
# After a fault of ours, a queue waits this many seconds for a callback, or three times its mean time if that is longer.
MIN_GRACE = 5.0
GATEWAY_TIMEOUT = 5.0
CALLBACK_PROTOCOLS = cast(Mapping[str, BeCalm], PROTOCOLS)  # the same registry, typed for this transport
_CAUSES_AT_DEADLINE = (Cause.NO_CALLBACK, Cause.NO_REPLY, Cause.UNREADABLE, *MISDIRECTED)


@dataclass
class CallbackChannel(Channel):
    def __post_init__(self) -> None:
        self._queued_calls: set[asyncio.Task[object]] = set()
        self._gateway = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {get_dispatcher_token()}"},
            limits=httpx.Limits(max_connections=None),
            timeout=httpx.Timeout(GATEWAY_TIMEOUT, read=None),
            verify=get_ssl_context(),
            trust_env=False,
        )

    async def send(self, claim: Claim) -> ExchangeFailed | None:
        target, allowance = claim.recipient.target, claim.recipient.allowance

        def record_start(seconds_ago: float) -> None:
            self.writes.start_exchange(claim.id, Timestamp.now().earlier(seconds_ago), allowance)

        try:
            protocol, deadline = CALLBACK_PROTOCOLS[target.protocol], timezone.now() + timedelta(seconds=allowance)
            call = protocol.build_call(target, claim.id, claim.provider, claim.documents, deadline)
            protocol.read_acknowledgement(target, await self._post(claim.recipient, call, record_start))
        except Exception as error:
            return self.writes.end_exchange(claim.id, timezone.now(), to_failure(error))
        return self.writes.end_exchange(claim.id, timezone.now(), None)

    async def send_queued(self, claim: Claim) -> asyncio.Task[None]:
        return asyncio.create_task(self._send_and_await_callback(claim))

    async def get_state(self, recipient: Recipient) -> ServerState | ExchangeFailed:
        target = recipient.target
        try:
            protocol = CALLBACK_PROTOCOLS[target.protocol]
            reply = await self._post(recipient, protocol.build_state_call(target), lambda seconds_ago: None)
            return protocol.read_state(target, reply)
        except Exception as error:
            return to_failure(error)

    async def close(self) -> None:
        await self._gateway.aclose()

    async def _post(self, recipient: Recipient, call: Call, on_start: Callable[[float], None]) -> Reply:
        """`on_start` is told how many seconds ago the response time began. A second call corrects the first."""
        client, call = self.clients.get_client(recipient), recipient.target.add_credentials(call)
        with self.clients.reachability.watching(client, recipient.server_id):
            return await client.send(call, recipient.allowance, on_start=lambda: on_start(0), on_delivery=on_start)

    async def _send_and_await_callback(self, claim: Claim) -> None:
        """During our long poll, the gateway serves the request's texts. It ends the poll when the callback is in."""
        recipient, texts = claim.recipient, list((claim.texts or {}).values())
        message = LongPollMessage(claim.id, recipient.server_id, claim.provider, texts, recipient.allowance)
        url = settings.INTERNAL_GATEWAY_URL + LONG_POLL_PATH
        call: asyncio.Task[object] | None = None
        try:
            async with self._gateway.stream("POST", url, content=msgspec.json.encode(message)) as long_poll:
                long_poll.raise_for_status()
                # The call is a task of its own, since hanging up on a server that is about to reply could crash it.
                call = asyncio.create_task(self.send(claim))
                self._queued_calls.add(call)
                call.add_done_callback(self._queued_calls.discard)
                await long_poll.aread()
            await asyncio.wait([call], timeout=ACKNOWLEDGED_WITHIN)
        except httpx.HTTPError:
            if call is None:
                self.writes.note(claim.id, failure=Cause.PLATFORM_ERROR, exchange_ended_at=timezone.now())
            else:  # the gateway no longer serves the text, so a failure could be our fault
                self.monitor.add(PendingGap(timezone.now(), timezone.now(), Gap.Reason.GATEWAY_FAULT))


class CallbackTransport(Transport):
    name = "callback"
    channel_class = CallbackChannel
    fetches_texts = True
    takes_callbacks = True
    sent_call_template = "scheduler/transports/callback.html"

    def read_documents(self, response: Response, texts: Mapping[str, ServedText] | None) -> list[Document]:
        documents = read_body(response.body(), response.format).build_documents()
        return rename_types(documents, response.request.version.type_map)

    def is_response_lost(self, request: Request, queue: Queue, now: datetime) -> bool:
        if request.deadline_at and request.deadline_at < now:
            return False
        gaps = Gap.objects.filter(challenge=None, server=None, ends_at__gte=request.planned_at, starts_at__lte=now)
        back_at = gaps.aggregate(at=Max("ends_at"))["at"]
        grace = timedelta(seconds=max(MIN_GRACE, 3 * queue.seconds / max(queue.answers, 1)))
        return back_at is not None and back_at + grace < now

    def keep_waiting(self, request: Request, time_to_correct: float, now: datetime) -> bool:
        """Also bring the deadline forward if the server has refused the request or sent something unreadable."""
        if request.failure in (*NEVER_DELIVERED, Cause.PLATFORM_ERROR):
            return False
        if request.deadline_at is None:
            return True
        unreadable = request.responses.filter(verdict=Response.Verdict.UNREADABLE)
        failed_at = request.exchange_ended_at if request.failure else unreadable.aggregate(at=Min("received_at"))["at"]
        if failed_at:
            sooner = max(failed_at + timedelta(seconds=time_to_correct), now)
            Request.unsettled().filter(pk=request.pk, deadline_at__gt=sooner).update(deadline_at=sooner)
        return now < request.deadline_at

    def list_events(
        self, request: Request, responses: Sequence[Response], mask: Callable[[str], str]
    ) -> Iterator[TimelineEvent]:
        if request.exchange_ended_at and not request.failure:
            yield TimelineEvent(request.exchange_ended_at, "acknowledged", "Acknowledged", "good")
        if fetched_at := Ping.objects.filter(request=request).values_list("fetched_at", flat=True).first():
            yield TimelineEvent(fetched_at, "fetched", "The document was fetched", "good")
        if request.deadline_at and request.reason in _CAUSES_AT_DEADLINE:
            yield TimelineEvent(request.deadline_at, "deadline", "The deadline passed with no readable response", "bad")
        for response in responses:
            yield describe_response(request, response, mask)

    def rebuild_call(self, request: Request, texts: Mapping[str, ServedText], *, with_secrets: bool) -> Call:
        assert request.sent_at
        secret = keys.find_secret_at(request.version.server, request.sent_at)
        target = replace(request.version.build_target(), secret=secret)
        if not with_secrets:
            hidden = {"[custom parameters]": "hidden"} if target.custom_parameters else {}
            target = replace(target, api_key="[API key]", secret="[request secret]", custom_parameters=hidden)
        deadline = request.sent_at + timedelta(seconds=request.allowance)
        protocol = CALLBACK_PROTOCOLS[target.protocol]
        return protocol.build_call(target, request.pk, request.provider, request.documents, deadline)

    def list_ping_steps(self, ping: Ping) -> list[PingStep]:
        return [
            pings.check_state("getState", ping),
            _check_acknowledgement(ping.request),
            _check_fetch(ping),
            _check_callback(ping.request),
            pings.check_result("The annotations match the text", ping.request),
        ]

    def diagnose_ping(self, ping: Ping, steps: Sequence[PingStep]) -> PingDiagnosis:
        request = ping.request
        if request.failure in NEVER_DELIVERED:
            return pings.diagnose_unreachable(request)
        if request.outcome == Outcome.ANSWERED:
            return pings.diagnose_answered(steps)
        verdicts = list(request.responses.order_by("pk").values_list("verdict", flat=True))
        if verdicts and Response.Verdict.ACCEPTED not in verdicts:
            headline = f"You called back, but {'too late' if verdicts[-1] == Cause.LATE else 'we had to refuse it'}."
            return pings.diagnose_failure("callback_refused", headline, verdicts[-1])
        if request.failure and not verdicts and not ping.fetched_at:
            headline = "We reached you, but the request was not acknowledged."
            return pings.diagnose_failure("not_acknowledged", headline, request.failure)
        if not request.outcome:
            return PingDiagnosis("waiting", "info", _describe_wait(ping, called_back=bool(verdicts)))
        return _diagnose_silence(ping)

    def examine_canary(self, canary: Canary) -> CanaryResult:
        first, fetched = read_canary_annotations(canary, 0), canary.fetched_at is not None
        if canary.revision == 0:
            return examine_first(first, fetched=fetched)
        second = read_canary_annotations(canary, canary.revision)
        return examine_second(canary.document.served(), first, second, fetched=fetched)


def _check_acknowledgement(request: Request) -> PingStep:
    name = "getAnnotations is acknowledged"
    if request.failure:
        return pings.describe_failure(name, request.failure, request.failure_detail)
    if request.exchange_ended_at is None or request.sent_at is None:
        return PingStep(name, "waiting")
    return PingStep(
        name, "passed", f"After {format_duration((request.exchange_ended_at - request.sent_at).total_seconds())}."
    )


def _check_fetch(ping: Ping) -> PingStep:
    request, name = ping.request, "The sample document is fetched"
    document = f"{request.documents[0]} from {PROVIDERS[request.provider]}"
    is_answered = request.outcome == Outcome.ANSWERED
    if request.failure in NEVER_DELIVERED:
        return PingStep(name, "skipped")
    if ping.fetched_at:
        return PingStep(name, "passed", f"{document}.")
    if not request.outcome:
        return PingStep(name, "waiting")
    if request.failure and not is_answered:
        return PingStep(name, "skipped")
    advice = "Point the server at the document URLs on this page, and fetch every time."
    if request.provider == PUBMED:
        advice += " The sample is not at NCBI, so if you fetch from there, Ping with another document source."
    return PingStep(name, "warning" if is_answered else "failed", f"Nobody fetched {document}.", advice)


def _check_callback(request: Request) -> PingStep:
    name = "saveAnnotations is called"
    if request.outcome == Outcome.ANSWERED:
        return PingStep(name, "passed", f"After {format_duration(request.response_time)}.")
    responses = list(request.responses.order_by("pk"))
    if any(each.verdict == Response.Verdict.ACCEPTED for each in responses) and not request.outcome:
        return PingStep(name, "waiting")
    if responses and responses[-1].error:
        last = responses[-1]
        detail = f"Error {last.error_code}: {request.version.build_target().mask(last.error)}"
        return pings.describe_failure(name, last.verdict, detail)
    if request.failure:
        return PingStep(name, "skipped")
    return pings.describe_failure(name, request.reason, "") if request.reason else PingStep(name, "waiting")


def _describe_wait(ping: Ping, *, called_back: bool) -> str:
    if called_back:
        return "Checking your response…"
    if ping.fetched_at:
        return "You fetched the document. Waiting for your callback until the deadline…"
    if ping.request.exchange_ended_at:
        return "We reached you. Waiting for you to fetch the document until the deadline…"
    return "Calling your server…"


def _diagnose_silence(ping: Ping) -> PingDiagnosis:
    outbound = connection_details.list_firewall_rules(ping.request.version)[1]
    gateway = f"{outbound.host} port {outbound.port}"
    if not ping.fetched_at:
        advice = f"Check the document URLs, and that your firewall lets the server out to {gateway}."
        return PingDiagnosis("never_fetched", "bad", "We reached you, but you never fetched the document.", advice)
    advice = (
        f"Your way out to {gateway} is open, so look for an error in your server's log, "
        "and check the callback's host and communicationId."
    )
    return PingDiagnosis("never_called_back", "bad", "You fetched the document, but never called back.", advice)
