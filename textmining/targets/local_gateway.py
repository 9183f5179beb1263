"""A small gateway for a BeCalm target. It needs no database, and notes every call that it refuses."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from socket import socket

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.model import Document
from textmining.protocols.becalm import callback_rules, provider_routes
from textmining.protocols.becalm.errors import SUCCESS, CallbackError, ErrorCode
from textmining.protocols.becalm.responses import CallbackBody, read_body
from textmining.providers import PROVIDERS, ServedText, find_sample
from textmining.targets.client import ExplainedFailure

# Ended requests are kept for a while, so that a second callback is recognised.
_ENDED_JOBS_KEPT = 100


@dataclass
class LocalRequest:
    provider: str
    texts: dict[str, ServedText]
    fetched: set[str] = field(default_factory=set)
    result: "asyncio.Future[list[Document] | ExchangeFailed]" = field(default_factory=asyncio.Future)
    answered_at: float = 0


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Ctrl-C is for the whole command


class LocalGateway:
    def __init__(self, api_key: str) -> None:
        """With an empty `api_key`, any is taken."""
        self._api_key = api_key
        self.jobs: dict[int, LocalRequest] = {}
        self.stray_calls: dict[str, None] = {}
        self.saw_repeat = False
        self._ended: deque[int] = deque()

    def add_job(self, id: int, provider: str, texts: Sequence[ServedText]) -> LocalRequest:
        self.jobs[id] = LocalRequest(provider, {text.id: text for text in texts})
        return self.jobs[id]

    def end_job(self, id: int) -> None:
        self._ended.append(id)
        if len(self._ended) > _ENDED_JOBS_KEPT:
            self.jobs.pop(self._ended.popleft(), None)

    @asynccontextmanager
    async def serving(self, listener: socket) -> AsyncIterator[None]:
        app = Starlette(
            routes=[*callback_rules.build_routes(self._callback), *provider_routes.build_provider_routes(self._fetch)],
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
            elif sample := find_sample(provider, id):
                found.append(sample)
            else:
                self.stray_calls[
                    f"It asked {PROVIDERS[provider]} for {make_printable(id, 40)!r}, which is not there."
                ] = None
        return found

    async def _stray(self, request: Request, error: Exception) -> Response:
        status, detail = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, "It hung up")
        call = f"{request.method} {make_printable(request.url.path, 100)}"
        if job := self.jobs.get(callback_rules.read_address(request).request_id):
            self._finish(job, ExchangeFailed(Cause.WRONG_PATH, f"It called {call}."))
        else:
            self.stray_calls[f"It called {call}: {detail.rstrip('.')}."] = None
        return PlainTextResponse(detail, status)

    async def _callback(self, request: Request) -> Response:
        address, body = callback_rules.read_address(request), await _read_body(request)
        job = self.jobs.get(address.request_id)
        is_known_key = not self._api_key or address.key == self._api_key
        verdict, error = callback_rules.check_address(
            address, request.method, at_right_path=True, is_known_key=is_known_key
        )
        if job is None:
            self.stray_calls[f"It called back with communicationId {make_printable(address.id, 40)!r}, not ours."] = (
                None
            )
            error = error or callback_rules.UNKNOWN_REQUEST
        else:
            is_answered = job.result.done() and not isinstance(job.result.result(), ExchangeFailed)
            if error is None:
                verdict, error = callback_rules.check_response(body, job.texts, is_answered, is_late=False)
            if error is None:
                assert isinstance(body, CallbackBody)
                self._finish(job, list(body.build_documents()))
            elif is_answered:
                self.saw_repeat = True
            else:
                self._finish(job, _explain(Cause(verdict), error, request.method))
        return JSONResponse(error.answer(address.id[:40]), error.status) if error else JSONResponse(SUCCESS)

    def _finish(self, job: LocalRequest, result: list[Document] | ExchangeFailed) -> None:
        if not job.result.done():
            job.answered_at = time.monotonic()
            job.result.set_result(result)


async def _read_body(request: Request) -> CallbackBody | CallbackError:
    data = await callback_rules.receive_body(request)
    try:
        return read_body(data, callback_rules.read_format(request)) if isinstance(data, bytes) else data
    except CallbackError as error:
        return error


def _explain(cause: Cause, error: CallbackError, method: str) -> ExchangeFailed:
    if cause == Cause.WRONG_METHOD:
        return ExchangeFailed(cause, f"It used {method}.")
    if error.code == ErrorCode.INCORRECT_API_KEY:
        return ExchangeFailed(cause, "Its apikey is not the one given with --api-key.")
    if cause == Cause.WRONG_KEY:
        return ExchangeFailed(cause, error.message)
    detail = f"It got error {error.code.value}: {make_printable(error.message)}"
    advice = "Correct the body at that place. The team guide gives each format's fields."
    return ExplainedFailure(Cause.UNREADABLE, detail, advice)
