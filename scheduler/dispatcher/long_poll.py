"""A long poll to the gateway, which serves a queued request's texts and tells us when the callback is stored."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import httpx
import msgspec
from django.conf import settings

from scheduler.dispatcher.store import Claim
from scheduler.results.gaps import HOLD_PATH, Hold, self_check_token
from textmining.http.client import shared_ssl_context

TIMEOUT = 5.0


class Holds:
    def __init__(self) -> None:
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self_check_token()}"},
            limits=httpx.Limits(max_connections=None),
            timeout=httpx.Timeout(TIMEOUT, read=None),
            verify=shared_ssl_context(),
            trust_env=False,
        )

    @asynccontextmanager
    async def hold(self, claim: Claim) -> AsyncIterator[Callable[[], Awaitable[object]]]:
        """Have the texts served during the block. Yield a function that waits for the callback. May raise HTTPError."""
        texts = list((claim.texts or {}).values())
        hold = Hold(claim.id, claim.recipient.server_id, claim.provider, texts, claim.recipient.allowance)
        url = settings.INTERNAL_GATEWAY_URL + HOLD_PATH
        async with self._http.stream("POST", url, content=msgspec.json.encode(hold)) as reply:
            yield reply.raise_for_status().aread

    async def close(self) -> None:
        await self._http.aclose()
