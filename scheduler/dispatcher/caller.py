"""The calls that we make to a server, each ending in a result or a cause."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import timedelta

from django.utils import timezone

from scheduler.dispatcher.reachability import Reachability
from scheduler.dispatcher.store import Claim, Recipient
from scheduler.models import Request
from textmining.http.addresses import Network
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.client import ServerClient
from textmining.http.connection import Reply
from textmining.protocols import CALLBACK_PROTOCOLS
from textmining.protocols.base import LISTENING, ServerState
from textmining.protocols.direct import Part
from textmining.protocols.sync_exchange import Conversation
from textmining.providers import ServedText

logger = logging.getLogger(__name__)

# Takes how many seconds ago the response time began. A later call corrects an earlier one.
OnStart = Callable[[float], None]


class Caller:
    def __init__(self, allowed: Sequence[Network], probe_url: str = "") -> None:
        self.reachability = Reachability()
        self._allowed = allowed
        self._probes = [ServerClient(probe_url, allowed)] if probe_url else []
        self._clients: dict[tuple[int, str], ServerClient] = {}
        self._queued: dict[int, Conversation] = {}  # by entry

    async def get_state(self, recipient: Recipient) -> ServerState | ExchangeFailed:
        """Where the protocol has no such call, taking a connection must do."""
        target = recipient.target
        try:
            if (protocol := CALLBACK_PROTOCOLS[target.protocol]).transport == "callback":
                reply = await self._post(recipient, protocol.state_request(target), lambda ago: None)
                return protocol.read_state(target, reply)
            client = self._client(recipient)
            with self.reachability.watching(client, recipient.server_id, lambda: False):
                await client.knock(recipient.allowance)
        except Exception as error:
            return as_failure(error)
        return ServerState(LISTENING)

    async def request_annotations(self, claim: Claim, on_start: OnStart) -> ExchangeFailed | None:
        target = claim.recipient.target
        try:
            protocol = CALLBACK_PROTOCOLS[target.protocol]
            deadline = timezone.now() + timedelta(seconds=claim.recipient.allowance)
            body = protocol.annotation_request(target, claim.id, claim.provider, claim.documents, deadline)
            protocol.read_acknowledgement(target, await self._post(claim.recipient, body, on_start))
        except Exception as error:
            return as_failure(error)
        return None

    def conversation(self, recipient: Recipient, on_progress: Callable[[], None]) -> Conversation:
        return Conversation(self._client(recipient), recipient.target, recipient.allowance, on_progress)

    async def ask(
        self, conversation: Conversation, claim: Claim, texts: Mapping[str, ServedText]
    ) -> list[Part] | ExchangeFailed:
        if is_queued := claim.purpose == Request.Purpose.QUEUE:
            self._queued[claim.recipient.entry_id] = conversation
        try:
            client = self._client(claim.recipient)
            with self.reachability.watching(client, claim.recipient.server_id, lambda: conversation.delivered):
                return await conversation.ask(claim.provider, [texts[id] for id in claim.documents], claim.types)
        except Exception as error:
            return as_failure(error)
        finally:
            if is_queued:
                self._queued.pop(claim.recipient.entry_id, None)

    def is_at_work(self, entry_id: int) -> bool:
        """Whether it has taken a document of its queue, and we await the direct reply."""
        return entry_id in self._queued and self._queued[entry_id].delivered

    def keep_witnesses(self, monitored: Collection[Recipient]) -> None:
        self.reachability.witnesses = [*self._probes, *(self._client(each) for each in monitored if not each.stopped)]

    def _client(self, recipient: Recipient) -> ServerClient:
        key = recipient.entry_id, recipient.target.url
        if key not in self._clients:
            self._clients[key] = ServerClient(recipient.target.url, self._allowed)
        return self._clients[key]

    async def _post(self, recipient: Recipient, body: bytes, on_start: OnStart) -> Reply:
        client, content_type = self._client(recipient), CALLBACK_PROTOCOLS[recipient.target.protocol].CONTENT_TYPE
        delivered = False

        def on_delivery(connecting_took: float) -> None:
            nonlocal delivered
            delivered = True
            on_start(connecting_took)

        with self.reachability.watching(client, recipient.server_id, lambda: delivered):
            return await client.post(body, content_type, recipient.allowance, lambda: on_start(0), on_delivery)


def as_failure(error: Exception) -> ExchangeFailed:
    if isinstance(error, ExchangeFailed):
        return error
    logger.error("A call failed through our own fault.", exc_info=error)
    return ExchangeFailed(Cause.PLATFORM_ERROR, type(error).__name__)
