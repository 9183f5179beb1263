"""Acknowledge, fetch, tag, call back."""

import asyncio
import hmac
import logging
import random
import time
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate

import httpx
import msgspec
from msgspec import Struct
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from documents.providers import ServedText
from metaserver.reference import wire
from metaserver.reference.taggers import Found, Tagger
from servers.protocols.base import UNKNOWN_TYPE

logger = logging.getLogger(__name__)
MAX_DOCUMENTS = 1000


@dataclass(frozen=True)
class Character:
    """How the server misbehaves."""

    delay: float = 0
    jitter: float = 0
    flaky: float = 0
    malformed: float = 0
    hung: bool = False
    caching: bool = False
    caching_predictions: bool = False
    byte_offsets: bool = False
    finds_nothing: bool = False
    cycle: tuple[tuple[float, float], ...] = ()  # turns of seconds up and seconds down, from the first request on


class _Document(Struct):
    document_id: str
    source: str


class _Parameters(Struct):
    documents: list[_Document] = []
    types: list[str] = []
    communication_id: int = 0


class _Call(Struct):
    method: str
    becalm_key: str = ""
    parameters: _Parameters | list[None] = []


class ReferenceServer:
    def __init__(
        self, tagger: Tagger, character: Character, gateway_url: str, api_key: str, secret: str | None, format: str
    ) -> None:
        self._tagger, self._character, self._format = tagger, character, format
        self._api_key, self._secret = api_key, secret
        self._gateway = httpx.AsyncClient(base_url=gateway_url, timeout=30, trust_env=False)
        self._version = version("annotation-metaserver")
        self._cache: dict[tuple[str, str], tuple[ServedText, list[Found]]] = {}
        self._first_request_at: float | None = None
        self._jobs: set[asyncio.Task[None]] = set()
        self.app = Starlette(routes=[Route("/{path:path}", self._answer, methods=["POST"])])

    async def _answer(self, request: Request) -> Response:
        try:
            call = msgspec.json.decode(await request.body(), type=_Call)
        except msgspec.DecodeError as error:
            return _refusal(400, str(error))
        if self._character.hung:
            await request.receive()  # until the caller hangs up
            return Response(status_code=504)
        if self._secret and not hmac.compare_digest(call.becalm_key.encode(), self._secret.encode()):
            return _refusal(401, "Wrong becalm_key.")
        if self._is_down():
            return PlainTextResponse("Down on purpose.", 503)
        success = {"status": 200, "success": True, "key": self._api_key}
        if call.method == "getState":
            state = {"state": "Running", "version": self._version, "max_analyzable_documents": MAX_DOCUMENTS}
            return JSONResponse(success | {"data": state | {"version_changes": ""}})
        if call.method != "getAnnotations" or not isinstance(call.parameters, _Parameters):
            return _refusal(400, "Unknown method, or no parameters.")
        self._first_request_at = self._first_request_at or time.monotonic()
        if random.random() < self._character.flaky:
            return PlainTextResponse("Failed on purpose.", 500)
        job = asyncio.create_task(self._annotate(call.parameters))
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        return JSONResponse(success)

    def _is_down(self) -> bool:
        if not self._character.cycle or self._first_request_at is None:
            return False
        changes = list(accumulate(seconds for turn in self._character.cycle for seconds in turn))
        return bisect_right(changes, (time.monotonic() - self._first_request_at) % changes[-1]) % 2 == 1

    async def _annotate(self, parameters: _Parameters) -> None:
        character, id = self._character, parameters.communication_id
        wanted = {*parameters.types, UNKNOWN_TYPE}
        try:
            tagged = await self._tagged(parameters.documents)
            await asyncio.sleep(character.delay + random.uniform(0, character.jitter))
            body = wire.WRITERS[self._format](
                [(text, [each for each in found if each.term.type in wanted]) for text, found in tagged]
            )
            if random.random() < character.malformed:
                body = body[: len(body) // 2] + b"\ncut off"
            query = {"apikey": self._api_key, "communicationId": str(id)}
            reply = await self._gateway.post(f"/api/saveAnnotations/{self._format}", params=query, content=body)
        except httpx.HTTPError as error:
            logger.warning("Request %s: the gateway at %s failed: %r", id, self._gateway.base_url, error)
        else:
            if not reply.is_success:
                logger.warning("Request %s: %s", id, reply.text)

    async def _tagged(self, documents: list[_Document]) -> wire.Tagged:
        character = self._character
        known = self._cache if character.caching or character.caching_predictions else {}
        keys = [(document.source.upper(), document.document_id) for document in documents]
        wanted = defaultdict(list)
        for source, id in keys:
            if (source, id) not in known or not character.caching:
                wanted[source].append(id)
        for source, ids in wanted.items():
            for text in await wire.fetch(self._gateway, source, ids):
                if (source, text.id) not in known:
                    known[source, text.id] = text, self._found(text)
        return [known[key] for key in keys if key in known]

    def _found(self, text: ServedText) -> list[Found]:
        found = [] if self._character.finds_nothing else self._tagger(text)
        return [_in_bytes(each, text) for each in found] if self._character.byte_offsets else found


def _in_bytes(found: Found, text: ServedText) -> Found:
    section = text.title if found.section == "T" else text.abstract
    return found._replace(init=len(section[: found.init].encode()), end=len(section[: found.end].encode()))


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"status": status, "success": False, "message": message}, status)
