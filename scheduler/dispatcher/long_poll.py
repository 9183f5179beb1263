"""A long poll to the gateway, which serves a queued request's texts and tells us when the callback is stored."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import httpx
import msgspec
from django.conf import settings

from scheduler.dispatcher.store import Claim
from scheduler.results.gaps import LONG_POLL_PATH, LongPollMessage, get_dispatcher_token
from textmining.http.client import get_ssl_context

TIMEOUT = 5.0


class LongPollClient:
    def __init__(self) -> None:
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {get_dispatcher_token()}"},
            limits=httpx.Limits(max_connections=None),
            timeout=httpx.Timeout(TIMEOUT, read=None),
            verify=get_ssl_context(),
            trust_env=False,
        )

    @asynccontextmanager
    async def hold(self, claim: Claim) -> AsyncIterator[Callable[[], Awaitable[object]]]:
        """Have the texts served during the block. Yield a function that waits for the callback. May raise HTTPError."""
        texts = list((claim.texts or {}).values())
        hold = LongPollMessage(claim.id, claim.recipient.server_id, claim.provider, texts, claim.recipient.allowance)
        url = settings.INTERNAL_GATEWAY_URL + LONG_POLL_PATH
        async with self._http.stream("POST", url, content=msgspec.json.encode(hold)) as reply:
            yield reply.raise_for_status().aread

    async def close(self) -> None:
        await self._http.aclose()
