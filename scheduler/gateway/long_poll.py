"""Answers the dispatcher's long poll for a queued request, and serves that request's texts meanwhile.

A queue's requests are not planned ahead, so the gateway cannot read them from the database in time. Our reply's
headers say that the texts are being served, and its end says that the callback is stored.
"""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from scheduler.gateway.request_cache import RequestCache
from scheduler.results.gaps import LongPollMessage
from textmining.measurement.limits import LOST_AFTER


class LongPollResponse(Response):
    def __init__(self, cache: RequestCache, hold: LongPollMessage) -> None:
        self._cache, self._hold = cache, hold

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        hung_up: asyncio.Future[Any] = asyncio.ensure_future(receive())
        longest = self._hold.allowance + LOST_AFTER.total_seconds()
        # When we are stopping, the restart will make this time unobserved.
        with self._cache.holding(self._hold) as answered, suppress(asyncio.CancelledError):
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await asyncio.wait([answered, hung_up], timeout=longest, return_when=asyncio.FIRST_COMPLETED)
        hung_up.cancel()
        await send({"type": "http.response.body", "body": b""})
