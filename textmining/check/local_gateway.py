"""The gateway's routes, with its memory in this process. It notes every call that the real one would refuse."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from socket import socket

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from textmining.check.prober import Fault
from textmining.http.causes import Cause, printable
from textmining.protocols.annotations import SentAnnotation, list_annotations
from textmining.protocols.becalm import provider_routes
from textmining.protocols.becalm.callback_address import Address
from textmining.protocols.becalm.errors import SUCCESS, CallbackError, Code
from textmining.protocols.becalm.responses import MAX_BODY_BYTES, read_body
from textmining.providers import PROVIDERS, ServedText, sample_named

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


@dataclass
class Job:
    provider: str
    texts: dict[str, ServedText]
    fetched: set[str] = field(default_factory=set)
    result: "asyncio.Future[list[SentAnnotation] | Fault]" = field(default_factory=asyncio.Future)
    answered_at: float = 0


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Ctrl-C is for the whole command


class StandIn:
    def __init__(self, api_key: str) -> None:
        """With an empty `api_key`, any is taken."""
        self._api_key = api_key
        self.jobs: dict[int, Job] = {}
        self.strays: dict[str, None] = {}
        self.repeats: list[Fault] = []

    @asynccontextmanager
    async def serving(self, listener: socket) -> AsyncIterator[None]:
        paths = [f"/api/saveAnnotations{end}" for end in ("/{format}", "/{format}/", "", "/")]
        app = Starlette(
            routes=[
                *(Route(path, self._callback, methods=_METHODS) for path in paths),
                *provider_routes.routes(self._fetch),
            ],
            exception_handlers={HTTPException: self._stray, ClientDisconnect: self._stray},
        )
        app.router.redirect_slashes = False
        server = _Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="off"))
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = server.force_exit = True
            await running

    async def _fetch(self, provider: str, ids: Sequence[str], caller: str) -> list[ServedText]:
        found = []
        for id in ids:
            job = next((each for each in reversed(self.jobs.values()) if id in each.texts), None)
            if job and job.provider == provider:
                job.fetched.add(id)
                found.append(job.texts[id])
            elif sample := sample_named(provider, id):
                found.append(sample)
            else:
                self.strays[f"It asked {PROVIDERS[provider]} for {printable(id, 40)!r}, which is not there."] = None
        return found

    async def _stray(self, request: Request, error: Exception) -> Response:
        status, detail = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, "It hung up")
        call = f"{request.method} {printable(request.url.path, 100)}"
        if job := self.jobs.get(_address(request).request_id):
            self._settle(job, Fault(f"{Cause.WRONG_PATH.label}: {call}.", Cause.WRONG_PATH.advice))
        else:
            self.strays[f"It called {call}: {detail.rstrip('.')}."] = None
        return PlainTextResponse(detail, status)

    async def _callback(self, request: Request) -> Response:
        address, body = _address(request), await provider_routes.read_at_most(request, MAX_BODY_BYTES)
        job = self.jobs.get(address.request_id)
        try:
            if job is None:
                self.strays[f"It called back with communicationId {printable(address.id, 40)!r}, not ours."] = None
                raise CallbackError(Code.UNKNOWN_COMMUNICATION_ID, "This server was sent no request with this id.")
            if job.result.done() and not isinstance(job.result.result(), Fault):
                self.repeats.append(Fault(f"{Cause.REPEATED.label}.", Cause.REPEATED.advice))
                raise CallbackError(Code.REQUEST_CLOSED, "This request is already answered.")
            self._settle(job, self._read(request, address, body, job))
        except CallbackError as error:
            if job:
                self._settle(job, _as_fault(error))
            return JSONResponse(error.answer(address.id[:40]), error.status)
        return JSONResponse(SUCCESS)

    def _read(self, request: Request, address: Address, data: bytes | None, job: Job) -> list[SentAnnotation]:
        if request.method != "POST":
            raise CallbackError(Code.INCORRECT_TRANSFER_REQUEST_METHOD, f"It used {request.method}.")
        if not address.key or (self._api_key and address.key != self._api_key):
            message = "Its apikey is not the one given with --api-key." if address.key else "The query lacks apikey."
            raise CallbackError(Code.INCORRECT_API_KEY, message)
        if data is None:
            raise CallbackError(Code.FORMAT_ERROR, f"A body may take {MAX_BODY_BYTES:,} bytes at most.", 413)
        body = read_body(data, request.path_params.get("format", "JSON").upper())
        body.require_documents(job.texts)
        return list_annotations(body.build_documents())

    def _settle(self, job: Job, result: list[SentAnnotation] | Fault) -> None:
        if not job.result.done():
            job.answered_at = time.monotonic()
            job.result.set_result(result)


def _address(request: Request) -> Address:
    return Address.read(request.scope["query_string"].decode("latin-1"), request.headers)


def _as_fault(error: CallbackError) -> Fault:
    causes = {Code.INCORRECT_TRANSFER_REQUEST_METHOD: Cause.WRONG_METHOD, Code.INCORRECT_API_KEY: Cause.WRONG_KEY}
    if cause := causes.get(error.code):
        return Fault(f"{cause.label}. {error.message}", cause.advice)
    detail = f"{Cause.UNREADABLE.label}, error {error.code.value}: {printable(error.message)}"
    return Fault(detail, "Correct the body at that place. The team guide gives each format's fields.")
