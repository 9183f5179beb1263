"""Serving a request's texts for as long as the dispatcher keeps a call open, and telling it of the answer.

A queue's requests are in no plan: each exists only once the one before is answered. The reply's head says that the
texts are served, and its end that the callback is stored.
"""

import asyncio
from contextlib import suppress
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from scheduler.gateway.request_cache import Catalogue
from scheduler.results.gaps import Hold
from textmining.measurement.limits import LOST_AFTER


class Holding(Response):
    def __init__(self, catalogue: Catalogue, hold: Hold) -> None:
        self._catalogue, self._hold = catalogue, hold

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        hung_up: asyncio.Future[Any] = asyncio.ensure_future(receive())
        longest = self._hold.allowance + LOST_AFTER.total_seconds()
        # When we are stopping, the restart will make this time unobserved.
        with self._catalogue.holding(self._hold) as answered, suppress(asyncio.CancelledError):
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await asyncio.wait([answered, hung_up], timeout=longest, return_when=asyncio.FIRST_COMPLETED)
        hung_up.cancel()
        await send({"type": "http.response.body", "body": b""})
