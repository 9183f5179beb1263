"""Receives a callback: it notes the arrival time, parses the body, stores it, and only then replies."""

import asyncio
import logging
from collections import defaultdict
from datetime import datetime

from django.db import Error as DatabaseError
from django.utils import timezone
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from scheduler.gateway.body_parser import Digest, digest
from scheduler.gateway.rate_limit import Waste
from scheduler.gateway.request_cache import Catalogue
from scheduler.gateway.server import arrival, ours_since
from scheduler.gateway.store import Callback, commit_callbacks, list_callback_protocols
from scheduler.models import Gap
from scheduler.runtime.clock import Blindness, LoopWatch
from scheduler.runtime.database_thread import DatabaseThread, GroupCommit
from scheduler.runtime.helper_process import DIGESTED_ON_THE_LOOP, elsewhere
from textmining.protocols.becalm import callback_rules
from textmining.protocols.becalm.callback_address import Address
from textmining.protocols.becalm.errors import SUCCESS, CallbackError, Code
from textmining.protocols.becalm.provider_routes import caller_of, declared_size
from textmining.protocols.becalm.responses import MAX_BODY_BYTES

logger = logging.getLogger(__name__)
_STORED = JSONResponse(SUCCESS)


class Callbacks:
    def __init__(self, database: DatabaseThread, cache: Catalogue, watch: LoopWatch, rate_limit: Waste) -> None:
        self._cache, self._watch, self._rate_limit = cache, watch, rate_limit
        list_callback_protocols()  # load the transports now, not during the first callback
        self._commits = GroupCommit(database, commit_callbacks)
        self._uncommitted: list[datetime] = []
        # Each key has one large body parsed at a time, so that its backlog delays no other server.
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def routes(self) -> list[Route]:
        return callback_rules.build_routes(self.save_annotations)

    def oldest_uncommitted(self) -> datetime | None:
        return min(self._uncommitted, default=None)

    async def save_annotations(self, request: Request, *, at_right_path: bool = True) -> Response:
        began, address = timezone.now(), callback_rules.read_address(request)
        try:
            error = await self._receive(request, address, at_right_path)
        except DatabaseError as failure:
            logger.warning("A response could not be stored: %s", failure)
            self._watch.add(Blindness(ours_since(request.scope, began), timezone.now(), Gap.Reason.GATEWAY_FAULT))
            error = CallbackError(
                Code.VALIDATIONS_ON_SAVE, "We could not store this. The fault is ours: send it again."
            )
        if error:
            return JSONResponse(error.answer(address.id[:40]), error.status)
        self._cache.note_answer(address.request_id)
        return _STORED

    async def _receive(self, request: Request, address: Address, at_right_path: bool) -> CallbackError | None:
        key, cache = address.key, self._cache
        if not (expected := cache.expects_callback(address.request_id, key, caller_of(request))):
            await self._rate_limit.admit(("key", key) if cache.servers_with(key) else caller_of(request))
        if key and not cache.servers_with(key):
            await cache.refresh()
        owners, method = cache.servers_with(key), request.method
        wanted = bool(owners) and method == "POST" and at_right_path
        # Count the body against the rate limit before reading it, or many large ones could fill our memory.
        declared = min(declared_size(request), MAX_BODY_BYTES) if wanted and not expected else 0
        if declared:
            self._rate_limit.charge(("key", key), declared)
        data = await callback_rules.receive_body(request) if wanted else b""
        received = arrival(request.scope)
        self._uncommitted.append(received.at)
        try:
            if data and not expected and not declared:
                self._rate_limit.charge(("key", key), len(data) if isinstance(data, bytes) else 0)
            format = callback_rules.read_format(request)
            body = await self._digest(data, format, key)
            return await self._commits.submit(Callback(address, owners, method, at_right_path, received, format, body))
        finally:
            self._uncommitted.remove(received.at)

    async def _digest(self, data: bytes | CallbackError, format: str, key: str) -> Digest:
        if isinstance(data, CallbackError):
            return Digest.without_body(data)
        if len(data) <= DIGESTED_ON_THE_LOOP:
            return digest(data, format)
        async with self._turns[key]:
            return await elsewhere(digest, data, format)
