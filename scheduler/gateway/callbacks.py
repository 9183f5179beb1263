"""saveAnnotations: authenticate, stamp, parse, commit, and only then answer."""

import asyncio
import base64
import logging
import re
from datetime import datetime

from django.db import Error as DatabaseError
from django.utils import timezone
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from scheduler.bodies import pack
from scheduler.database_thread import DatabaseThread, GroupCommit
from scheduler.gateway.catalogue import Catalogue
from scheduler.gateway.providers import read_at_most
from scheduler.gateway.receipts import Callback, commit_callbacks
from scheduler.models import Gap
from scheduler.timing import Blindness, LoopWatch, Stamp
from servers.protocols.becalm.errors import SUCCESS, CallbackError, Code
from servers.protocols.becalm.responses import MAX_BODY_BYTES, Body, read_body

logger = logging.getLogger(__name__)
PARSED_ON_THE_LOOP = 8 * 1024
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


class Callbacks:
    def __init__(self, database: DatabaseThread, catalogue: Catalogue, watch: LoopWatch) -> None:
        self._catalogue, self._watch = catalogue, watch
        self._commits = GroupCommit(database, commit_callbacks)
        self._uncommitted: list[datetime] = []

    def routes(self) -> list[Route]:
        paths = ("", "/", "/{format}", "/{format}/")
        return [Route(f"/api/saveAnnotations{path}", self.save_annotations, methods=_METHODS) for path in paths]

    def oldest_uncommitted(self) -> datetime | None:
        return min(self._uncommitted, default=None)

    async def save_annotations(self, request: Request) -> Response:
        began = timezone.now()
        parameters = {name.lower(): value.strip() for name, value in request.query_params.items()}
        id, key = parameters.get("communicationid", ""), parameters.get("apikey") or _basic_password(request)
        try:
            error = await self._receive(request, id, key) if id and key else _missing(request, id)
        except DatabaseError as failure:
            logger.warning("A response could not be stored: %s", failure)
            self._watch.add(Blindness(began, timezone.now(), Gap.Reason.GATEWAY_FAULT))
            error = CallbackError(
                Code.VALIDATIONS_ON_SAVE, "We could not store this. The fault is ours: send it again."
            )
        return JSONResponse(error.answer(id[:40]), error.status) if error else JSONResponse(SUCCESS)

    async def _receive(self, request: Request, id: str, key: str) -> CallbackError | None:
        known, is_post = await self._catalogue.knows_key(key), request.method == "POST"
        data = await read_at_most(request, MAX_BODY_BYTES) if known and is_post else b""
        received = Stamp.now()
        self._uncommitted.append(received.at)
        try:
            await asyncio.sleep(0)  # whatever arrived together is stamped before any of it is parsed
            format = request.path_params.get("format", "JSON").upper()
            large = data is not None and len(data) > PARSED_ON_THE_LOOP
            digest = await asyncio.to_thread(_digest, data, format) if large else _digest(data, format)
            number = int(id) if re.fullmatch(r"[0-9]{1,10}", id) and int(id) < 2**31 else 0
            return await self._commits.submit(Callback(number, key, known, is_post, received, format, *digest))
        finally:
            self._uncommitted.remove(received.at)


def _digest(data: bytes | None, format: str) -> tuple[bytes, Body | CallbackError]:
    compressed = pack(data or b"")
    if data is None:
        return compressed, CallbackError(Code.FORMAT_ERROR, f"A body may take {MAX_BODY_BYTES:,} bytes at most.", 413)
    try:
        return compressed, read_body(data, format)
    except CallbackError as error:
        return compressed, error


def _missing(request: Request, id: str) -> CallbackError:
    if request.method != "POST":
        return CallbackError(Code.INCORRECT_TRANSFER_REQUEST_METHOD, "Send the annotations with POST.")
    return CallbackError(Code.NEED_PARAMETERS, f"The query lacks {'apikey' if id else 'communicationId'}.")


def _basic_password(request: Request) -> str:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    try:
        return base64.b64decode(credentials).decode().partition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
