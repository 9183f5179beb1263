"""The connected transport: the gateway hands our request to `metaserver connect`, and gives us its result."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from ipaddress import ip_address

import msgspec
from django.conf import settings

from scheduler.dispatcher.reachability import PROBE_TIMEOUT
from scheduler.dispatcher.sender import to_failure
from scheduler.dispatcher.store import Claim, Recipient
from scheduler.models import Ping, Request
from scheduler.probes.pings import PingDiagnosis, PingStep
from scheduler.results.sent_texts import Texts
from scheduler.runtime.clock import Timestamp
from scheduler.runtime.messages import RELAY_PATH, RelayedRequest, RelayedResult, get_dispatcher_token
from scheduler.transports.direct import DirectChannel, DirectTransport
from textmining.http.addresses import EVERY_NETWORK
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.client import ServerClient
from textmining.http.messages import Call
from textmining.protocols.base import LISTENING, ServerState
from textmining.protocols.connected import NETWORK_PROBE, Job, encode_line
from textmining.protocols.direct import StoredReply
from textmining.protocols.limits import MAX_RESULT_BYTES
from textmining.protocols.sync_exchange import SyncExchange
from textmining.providers import ServedText

# Seconds that the gateway may take to answer us, beyond the request's deadline.
_GATEWAY_MARGIN = 5.0
_SILENCES = (Cause.NOT_CONNECTED, Cause.CONNECTION_LOST, Cause.NO_REPLY)


@dataclass
class ConnectedChannel(DirectChannel):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._url = settings.INTERNAL_GATEWAY_URL + RELAY_PATH
        self._gateway = ServerClient(self._url, EVERY_NETWORK)
        self._headers = {"Authorization": f"Bearer {get_dispatcher_token()}"}
        self.clients.reachability.probe_connected = self._probe

    async def get_state(self, recipient: Recipient, *, is_measured: bool = False) -> ServerState | ExchangeFailed:
        """Hand over a request without texts, because a connection can look open long after it has died."""
        try:
            await self._relay(recipient, "", (), (), is_measured)
        except Exception as error:
            return to_failure(error)
        return ServerState(LISTENING)

    async def check_health(self, recipient: Recipient) -> ServerState | ExchangeFailed:
        return await self.get_state(recipient, is_measured=True)

    async def _call(self, claim: Claim, texts: Texts) -> tuple[SyncExchange, list[StoredReply]]:
        recipient, in_order = claim.recipient, [texts[id] for id in claim.documents]
        self.writes.start_exchange(claim.id, Timestamp.now(), recipient.allowance)  # the gateway's time replaces this
        is_measured = claim.purpose != Request.Purpose.PING
        result = await self._relay(recipient, claim.provider, claim.types, in_order, is_measured)
        handed = Timestamp.now().earlier(result.handed_ago)
        self.writes.start_exchange(claim.id, handed, recipient.allowance)
        lines = result.body.removesuffix(b"\n").split(b"\n", len(claim.documents))
        if len(lines) != len(claim.documents):
            raise ExchangeFailed(Cause.INVALID_RESULT, "The result must have one line for each document.")
        exchange = SyncExchange(self._gateway, recipient.target, recipient.allowance)
        exchange.began = handed.clock / 1e9
        exchange.arrived = exchange.began + result.seconds
        return exchange, [StoredReply(id, "", line) for id, line in zip(claim.documents, lines, strict=True)]

    async def _relay(
        self, recipient: Recipient, provider: str, types: Sequence[str], texts: Sequence[ServedText], is_measured: bool
    ) -> RelayedResult:
        result = await self._hand_over(recipient, provider, types, texts, is_measured)
        self.check_our_network(recipient, result)
        if result.cause:
            raise ExchangeFailed(result.cause, recipient.target.mask(result.detail))
        return result

    async def _hand_over(
        self, recipient: Recipient, provider: str, types: Sequence[str], texts: Sequence[ServedText], is_measured: bool
    ) -> RelayedResult:
        target, seconds = recipient.target, recipient.allowance
        job = Job(secrets.token_hex(16), seconds, provider, types or target.types, texts)
        keys = [target.api_key, target.next_keys[0]]
        request = RelayedRequest(job.id, recipient.server_id, keys, seconds, encode_line(job), is_measured)
        call = Call("POST", self._url, msgspec.msgpack.encode(request), "application/msgpack", headers=self._headers)
        try:
            reply = await self._gateway.send(call, seconds + _GATEWAY_MARGIN, 2 * MAX_RESULT_BYTES)
            result = msgspec.msgpack.decode(reply.body, type=RelayedResult)
        except (ExchangeFailed, msgspec.DecodeError):
            raise ExchangeFailed(Cause.PLATFORM_ERROR, "Our gateway did not answer.") from None
        result.handed_ago += time.monotonic() - reply.arrived
        return result

    def check_our_network(self, recipient: Recipient, result: RelayedResult) -> None:
        """A reply shows that our network works. If the server is gone or silent, the fault may be in our network."""
        client = self.clients.get_client(recipient)
        with suppress(ValueError):
            client.addresses = [str(ip_address(result.address))]
        if result.cause in _SILENCES and client.addresses:
            self.clients.reachability.note_failure(client, recipient.server_id, result.cause)
        elif result.address and client.addresses:
            self.clients.reachability.note_reply(client)

    async def _probe(self, client: ServerClient) -> bool:
        if not (recipient := self.clients.connected.get(client)):
            return False
        try:
            result = await self._hand_over(replace(recipient, allowance=PROBE_TIMEOUT), NETWORK_PROBE, (), (), False)
        except ExchangeFailed:
            return False
        if is_reached := result.cause not in _SILENCES:
            self.check_our_network(recipient, result)
        return is_reached


class ConnectedTransport(DirectTransport):
    name = "connected"
    channel_class = ConnectedChannel
    sent_call_template = "scheduler/transports/connected.html"

    def list_ping_steps(self, ping: Ping) -> list[PingStep]:
        state, *later = super().list_ping_steps(ping)
        return [state._replace(name="It is connected"), *later]

    def diagnose_ping(self, ping: Ping, steps: Sequence[PingStep]) -> PingDiagnosis:
        if ping.request.failure == Cause.NOT_CONNECTED:
            return PingDiagnosis("unreachable", "bad", "Your server is not connected.", Cause.NOT_CONNECTED.advice)
        return super().diagnose_ping(ping, steps)
