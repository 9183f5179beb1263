"""The two calls that we make to a server, each ending in a result or a cause."""

import logging
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta

from django.utils import timezone

from scheduler.dispatcher.reachability import Reachability
from scheduler.dispatcher.store import Claim, Recipient
from servers.addresses import Network
from servers.causes import CONNECT_FAILURES, Cause, ExchangeFailed
from servers.client import ServerClient
from servers.protocols import PROTOCOLS
from servers.protocols.base import ServerState
from servers.wire import Reply

logger = logging.getLogger(__name__)
_SAYS_NOTHING_OF_THE_NETWORK = (Cause.PLATFORM_ERROR, Cause.ADDRESS_REFUSED)

# Takes how many seconds ago the response time began. A later call corrects an earlier one.
OnStart = Callable[[float], None]


class Caller:
    def __init__(self, allowed: Sequence[Network]) -> None:
        self.reachability = Reachability()
        self._allowed = allowed
        self._clients: dict[tuple[int, str], ServerClient] = {}

    async def get_state(self, recipient: Recipient) -> ServerState | ExchangeFailed:
        target = recipient.target
        try:
            protocol = PROTOCOLS[target.protocol]
            return protocol.read_state(
                target, await self._post(recipient, protocol.state_request(target), lambda ago: None)
            )
        except Exception as error:
            return _as_failure(error)

    async def request_annotations(self, claim: Claim, on_start: OnStart) -> ExchangeFailed | None:
        target = claim.recipient.target
        try:
            protocol = PROTOCOLS[target.protocol]
            deadline = timezone.now() + timedelta(seconds=claim.recipient.allowance)
            body = protocol.annotation_request(target, claim.id, claim.provider, claim.documents, deadline)
            protocol.read_acknowledgement(target, await self._post(claim.recipient, body, on_start))
        except Exception as error:
            return _as_failure(error)
        return None

    def keep_witnesses(self, monitored: Collection[Recipient]) -> None:
        self.reachability.retain({self._client(each).host for each in monitored if not each.stopped})

    def _client(self, recipient: Recipient) -> ServerClient:
        key = recipient.entry_id, recipient.target.url
        if key not in self._clients:
            self._clients[key] = ServerClient(recipient.target.url, self._allowed)
        return self._clients[key]

    async def _post(self, recipient: Recipient, body: bytes, on_start: OnStart) -> Reply:
        client, tried_at = self._client(recipient), timezone.now()
        content_type = PROTOCOLS[recipient.target.protocol].CONTENT_TYPE
        try:
            reply = await client.post(body, content_type, recipient.allowance, lambda: on_start(0), on_start)
        except ExchangeFailed as failure:
            if failure.cause in CONNECT_FAILURES:
                self.reachability.failed(client.host, tried_at)
            elif failure.cause not in _SAYS_NOTHING_OF_THE_NETWORK:
                self.reachability.reached(client.host, tried_at, timezone.now())
            raise
        self.reachability.reached(client.host, tried_at, timezone.now())
        return reply


def _as_failure(error: Exception) -> ExchangeFailed:
    if isinstance(error, ExchangeFailed):
        return error
    logger.error("A call failed through our own fault.", exc_info=error)
    return ExchangeFailed(Cause.PLATFORM_ERROR, type(error).__name__)
