"""Receives a callback: it notes the arrival time, parses the body, stores it, and only then replies."""

import asyncio
import logging
from collections import defaultdict
from datetime import UTC, datetime

from django.db import Error as DatabaseError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from scheduler.gateway.rate_limit import RateLimiter
from scheduler.gateway.request_cache import RequestCache
from scheduler.gateway.server import get_arrival_time, get_wait_start
from scheduler.gateway.store import Callback, commit_callbacks, list_callback_protocols
from scheduler.models import Gap
from scheduler.results.body_compression import pack
from scheduler.runtime.body_parsers import ParsedCallback, parse_and_compress_callback
from scheduler.runtime.clock import LoopMonitor, PendingGap
from scheduler.runtime.database_thread import DatabaseThread, GroupCommit
from scheduler.runtime.helper_process import MAX_BYTES_PARSED_INLINE, run_in_helper
from textmining.protocols.becalm import callback_rules
from textmining.protocols.becalm.callback_rules import CallbackAddress
from textmining.protocols.becalm.errors import SUCCESS, CallbackError, ErrorCode
from textmining.protocols.becalm.provider_routes import get_caller_address, get_declared_size
from textmining.protocols.becalm.responses import MAX_BODY_BYTES

logger = logging.getLogger(__name__)
_STORED = JSONResponse(SUCCESS)


class CallbackReceiver:
    def __init__(
        self, database: DatabaseThread, cache: RequestCache, monitor: LoopMonitor, rate_limit: RateLimiter
    ) -> None:
        self._cache, self._monitor, self._rate_limit = cache, monitor, rate_limit
        list_callback_protocols()  # load the transports now, not during the first callback
        self._commits = GroupCommit(database, commit_callbacks)
        self._uncommitted: list[datetime] = []
        # Each key has one large body parsed at a time, so that its backlog delays no other server.
        self._parsing_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def routes(self) -> list[Route]:
        return callback_rules.build_routes(self.save_annotations)

    def oldest_uncommitted(self) -> datetime | None:
        return min(self._uncommitted, default=None)

    async def save_annotations(self, request: Request, *, at_right_path: bool = True) -> Response:
        began, address = datetime.now(UTC), callback_rules.read_address(request)
        try:
            error = await self._receive(request, address, at_right_path)
        except DatabaseError as failure:
            logger.warning("A response could not be stored: %s", failure)
            self._monitor.add(
                PendingGap(get_wait_start(request.scope, began), datetime.now(UTC), Gap.Reason.GATEWAY_FAULT)
            )
            error = CallbackError(
                ErrorCode.VALIDATIONS_ON_SAVE, "We could not store this. The fault is ours: send it again."
            )
        if error:
            return JSONResponse(error.answer(address.id[:40]), error.status)
        self._cache.note_answer(address.request_id)
        return _STORED

    async def _receive(self, request: Request, address: CallbackAddress, at_right_path: bool) -> CallbackError | None:
        key, cache = address.key, self._cache
        if not (expected := cache.expects_callback(address.request_id, key, get_caller_address(request))):
            await self._rate_limit.admit(("key", key) if cache.servers_with(key) else get_caller_address(request))
        if key and not cache.servers_with(key):
            await cache.refresh()
        owners, method = cache.servers_with(key), request.method
        wanted = bool(owners) and method == "POST" and at_right_path
        # Count the body against the rate limit before reading it, or many large ones could fill our memory.
        declared = min(get_declared_size(request), MAX_BODY_BYTES) if wanted and not expected else 0
        if declared:
            self._rate_limit.charge(("key", key), declared)
        data = await callback_rules.receive_body(request) if wanted else b""
        received = get_arrival_time(request.scope)
        self._uncommitted.append(received.at)
        try:
            if data and not expected and not declared:
                self._rate_limit.charge(("key", key), len(data) if isinstance(data, bytes) else 0)
            format = callback_rules.read_format(request)
            body = await self._parse(data, format, key)
            wait = cache.measure_fetch_wait(address.request_id, received.at)
            callback = Callback(address, owners, method, at_right_path, received, format, body, wait)
            return await self._commits.submit(callback, cache.compute_commit_delay(address.request_id))
        finally:
            self._uncommitted.remove(received.at)

    async def _parse(self, data: bytes | CallbackError, format: str, key: str) -> ParsedCallback:
        if isinstance(data, CallbackError):
            return ParsedCallback(pack(b""), data)
        senders = self._cache.list_credentials(key)
        if len(data) <= MAX_BYTES_PARSED_INLINE:
            return parse_and_compress_callback(data, format, senders)
        async with self._parsing_locks[key]:
            return await run_in_helper(parse_and_compress_callback, data, format, senders)
