"""The direct transport: our call carries the texts, and the server's reply holds the response."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.template.defaultfilters import pluralize
from django.utils import timezone

from common.templatetags.figures import format_duration
from scheduler.dispatcher.sender import to_failure
from scheduler.dispatcher.store import Claim, Recipient, add_texts
from scheduler.models import Canary, Pauses, Ping, Request, Response
from scheduler.probes import pings
from scheduler.probes.pings import PingDiagnosis, PingStep
from scheduler.queues.models import Queue
from scheduler.results.body_compression import unpack
from scheduler.results.canaries import read_canary_annotations
from scheduler.results.sent_texts import Texts, add_given_mentions, read_sent_texts
from scheduler.results.timelines import TimelineEvent, describe_response
from scheduler.runtime.body_parsers import ParsedReply, parse_and_compress_reply
from scheduler.runtime.clock import Timestamp
from scheduler.runtime.database_thread import GroupCommit
from scheduler.runtime.helper_process import MAX_BYTES_PARSED_INLINE, run_in_helper
from scheduler.transports.base import Channel, Transport
from textmining.http.causes import NEVER_DELIVERED, UNUSABLE_RESULTS, Cause, ExchangeFailed, make_printable
from textmining.http.messages import Call
from textmining.measurement.canaries import CanaryResult, Finding, examine_sent
from textmining.measurement.outcomes import Outcome
from textmining.model import Document
from textmining.protocols import DIRECT_PROTOCOLS
from textmining.protocols.base import LISTENING, ServerState, Target
from textmining.protocols.direct import StoredReply, parse_replies, unpack_replies
from textmining.protocols.sync_exchange import POLLING, SyncExchange


@dataclass
class DirectChannel(Channel):
    def __post_init__(self) -> None:
        self._text_reads = GroupCommit(self.database, add_texts)
        self._unrecorded: list[datetime] = []
        self._queued_exchanges: dict[int, SyncExchange] = {}  # by entry
        # Each entry has one large reply parsed at a time, so that its backlog delays no other entry.
        self._parsing_locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(self, claim: Claim) -> ExchangeFailed | None:
        """Record the reply and the end of the exchange together, so that one commit holds both."""
        try:
            texts = claim.texts or (await self._text_reads.submit(claim)).texts or {}
            exchange, parts = await self._call(claim, texts)
        except Exception as error:
            return self.writes.end_exchange(claim.id, timezone.now(), to_failure(error))
        received, noticed_at = _to_timestamp(exchange.arrived), timezone.now()
        self._unrecorded.append(noticed_at)
        try:
            failure = self._record(claim, exchange, received, await self._parse(claim, parts, texts))
        except Exception as error:
            failure = to_failure(error)
        finally:
            self._unrecorded.remove(noticed_at)
        return self.writes.end_exchange(claim.id, received.at, failure)

    async def get_state(self, recipient: Recipient) -> ServerState | ExchangeFailed:
        """These protocols have no call for the state, so a server that accepts a connection is up."""
        try:
            client = self.clients.get_client(recipient)
            with self.clients.reachability.watching(client, recipient.server_id):
                await client.probe_tcp(recipient.allowance)
        except Exception as error:
            return to_failure(error)
        return ServerState(LISTENING)

    async def check_health(self, recipient: Recipient) -> ServerState | ExchangeFailed:
        exchange = self._queued_exchanges.get(recipient.entry_id)
        was_busy = exchange is not None and exchange.delivered
        state = await self.get_state(recipient)
        # A server with one thread accepts no connection while it works, so our own checks fill its backlog.
        if was_busy and isinstance(state, ExchangeFailed) and state.cause == Cause.CONNECT_TIMEOUT:
            return ExchangeFailed(Cause.UNOBSERVED, "It was at work on a document of its queue.")
        return state

    def find_oldest_unrecorded(self) -> datetime | None:
        return min(self._unrecorded, default=None)

    async def _call(self, claim: Claim, texts: Texts) -> tuple[SyncExchange, list[StoredReply]]:
        def record_start() -> None:
            self.writes.start_exchange(claim.id, _to_timestamp(exchange.began), exchange.deadline - exchange.began)

        recipient, is_queued = claim.recipient, claim.purpose == Request.Purpose.QUEUE
        client = self.clients.get_client(recipient)
        exchange = SyncExchange(client, recipient.target, recipient.allowance, record_start)
        if is_queued:
            self._queued_exchanges[recipient.entry_id] = exchange
        try:
            with self.clients.reachability.watching(client, recipient.server_id):
                return exchange, await exchange.ask(claim.provider, [texts[id] for id in claim.documents], claim.types)
        finally:
            if is_queued:
                self._queued_exchanges.pop(recipient.entry_id, None)
            if exchange.began:  # our pauses between its calls have moved the deadline
                record_start()

    async def _parse(self, claim: Claim, parts: list[StoredReply], texts: Texts) -> ParsedReply:
        target = claim.recipient.target
        is_small = sum(len(part.body) for part in parts) <= MAX_BYTES_PARSED_INLINE
        if is_small and not any(part.encoding for part in parts):
            return parse_and_compress_reply(target, parts, texts)
        async with self._parsing_locks[claim.recipient.entry_id]:
            return await run_in_helper(parse_and_compress_reply, target, parts, texts)

    def _record(
        self, claim: Claim, exchange: SyncExchange, received: Timestamp, reply: ParsedReply
    ) -> ExchangeFailed | None:
        failure = ExchangeFailed(reply.cause, reply.detail) if reply.cause else None
        verdict = Response.Verdict.UNREADABLE if failure else Response.Verdict.ACCEPTED
        if exchange.arrived > exchange.deadline:
            verdict, failure = Response.Verdict.LATE, ExchangeFailed(Cause.NO_REPLY, "It came just after the deadline.")
        elif reply.cause and reply.cause not in UNUSABLE_RESULTS:
            return failure  # the server said that it has no result
        self.writes.replies.append(
            {
                "request": claim.id,
                "received_at": received.at,
                "received_clock": received.clock,
                "verdict": verdict,
                "format": claim.recipient.target.protocol,
                "compressed_body": reply.compressed_body,
                "error": make_printable(reply.detail),
                "reviewed": verdict != Response.Verdict.LATE,  # the other verdicts show in the request's outcome
            }
        )
        if exchange.calls + exchange.polls > 1:
            counts = {"calls": exchange.calls, "polls": exchange.polls}
            self.writes.pauses.append(Pauses(request_id=claim.id, ours=exchange.ours, asked=exchange.asked, **counts))
        return failure


class DirectTransport(Transport):
    name = "direct"
    channel_class = DirectChannel
    fetches_texts = False
    takes_callbacks = False
    sent_call_template = "scheduler/transports/direct.html"

    def read_documents(self, response: Response, texts: Texts | None) -> list[Document]:
        parts = unpack_replies(unpack(response.compressed_body))
        if stored := [part.document for part in parts if part.document]:
            return stored
        request = response.request
        texts = texts or read_sent_texts([request])[request.pk]
        target = Target("", response.format, request.version.types, settings=request.version.settings)
        return parse_replies(target, parts, texts)

    def unwrap_body(self, stored: bytes) -> bytes:
        return b"\n".join(part.body for part in unpack_replies(stored))

    def is_response_lost(self, request: Request, queue: Queue, now: datetime) -> bool:
        # The queue waits in `send` until the exchange ends, so one without an end was an earlier dispatcher's.
        return request.exchange_ended_at is None

    def list_events(
        self, request: Request, responses: Sequence[Response], mask: Callable[[str], str]
    ) -> Iterator[TimelineEvent]:
        if not request.failure:  # the failure already says what was wrong with the reply
            for response in responses:
                yield describe_response(request, response, mask, note=_describe_pauses(request))

    def rebuild_call(self, request: Request, texts: Texts, *, with_secrets: bool) -> Call:
        target = request.version.build_target()
        protocol = DIRECT_PROTOCOLS[target.protocol]
        queue = request.occurrence and request.occurrence.queue
        # A queue asks only about its own task.
        topics = protocol.list_topics(queue.dataset.task.task_kind.server_types) if queue else ()
        topics = topics or protocol.list_topics(target.types)
        texts = add_given_mentions({request.pk: texts})[request.pk]
        return protocol.build_call(target, request.provider, texts[request.documents[0]], topics[0])

    def list_ping_steps(self, ping: Ping) -> list[PingStep]:
        state = pings.check_state("It takes a connection", ping)
        return [state, _check_reply(ping.request), _check_result(ping.request)]

    def diagnose_ping(self, ping: Ping, steps: Sequence[PingStep]) -> PingDiagnosis:
        request = ping.request
        if request.failure in NEVER_DELIVERED and request.failure_detail.startswith(POLLING):
            headline = "We reached you, but not the address that you told us to poll."
            return pings.diagnose_failure("unreachable", headline, request.failure)
        if request.failure in NEVER_DELIVERED:
            return pings.diagnose_unreachable(request)
        if request.outcome == Outcome.ANSWERED or (request.outcome and _is_tolerated_by_ping(request)):
            return pings.diagnose_answered(steps)
        if not (request.failure and request.outcome):
            headline = "Waiting for your reply…" if request.sent_at else "Calling your server…"
            return PingDiagnosis("waiting", "info", headline)
        if request.failure in UNUSABLE_RESULTS:
            headline = "You replied, but we cannot use the result."
            return pings.diagnose_failure("result_refused", headline, request.failure)
        return pings.diagnose_failure("no_result", "We reached you, but got no result.", request.failure)

    def examine_canary(self, canary: Canary) -> CanaryResult:
        if canary.revision == 0:
            return CanaryResult(Finding.NOTHING)
        first, second = read_canary_annotations(canary, 0), read_canary_annotations(canary, canary.revision)
        return examine_sent(canary.request.version.protocol, canary.document.served(), first, second)


def _to_timestamp(monotonic_seconds: float) -> Timestamp:
    now = Timestamp.now()
    return now.earlier(now.clock / 1e9 - monotonic_seconds)


def _describe_pauses(request: Request) -> str:
    pauses = Pauses.objects.filter(request=request).first()
    if pauses is None:
        return ""
    text = f"It took {pauses.calls:,} call{pluralize(pauses.calls)}"
    if pauses.polls:
        text += f" and {pauses.polls:,} poll{pluralize(pauses.polls)}"
    text += f". The response time leaves out {format_duration(pauses.ours)} of our own pauses."
    if pauses.polls:
        text += " It is an estimate, since the result came at some point between two of our calls."
    if pauses.asked:
        text += f" It includes {format_duration(pauses.asked)} that Retry-After told us to wait."
    return text


def _is_tolerated_by_ping(request: Request) -> bool:
    """Well-formed XML-RPC without a result passes a Ping, because the Ping's text is not a real article."""
    return request.failure in request.version.get_protocol().failures_that_pass_ping


def _check_reply(request: Request) -> PingStep:
    name = "It replies to a sample text"
    if request.failure and request.failure not in UNUSABLE_RESULTS and not _is_tolerated_by_ping(request):
        return pings.describe_failure(name, request.failure, request.failure_detail)
    if not request.outcome:
        return PingStep(name, "waiting")
    return PingStep(name, "passed", f"After {format_duration(request.response_time)}." if request.response_time else "")


def _check_result(request: Request) -> PingStep:
    name = "The reply holds a valid result"
    if _is_tolerated_by_ping(request):
        step = pings.describe_failure(name, request.failure, request.failure_detail)
        return step._replace(result="warning", advice=f"In a challenge this would not be an answer. {step.advice}")
    if request.failure in UNUSABLE_RESULTS:
        return pings.describe_failure(name, request.failure, request.failure_detail)
    is_empty = request.outcome == Outcome.ANSWERED and not request.annotations
    if is_empty and request.version.get_protocol().empty_result_passes_ping:
        return PingStep(name, "passed", "It is empty, which is valid.")
    return pings.check_result(name, request, needs_declared_type=True)
