"""The client for a BeCalm server, and the small gateway from which it fetches its texts and which it calls back."""

import asyncio
import os
import secrets
import socket
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Self
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.http.server_protocol import ServerProtocol
from textmining.model import Document
from textmining.protocols.base import ServerState
from textmining.protocols.becalm import BeCalm, callback_rules, provider_routes
from textmining.protocols.becalm.errors import SUCCESS, CallbackError, ErrorCode
from textmining.protocols.becalm.protocol import PROVIDER_PATHS, build_callback_path
from textmining.protocols.becalm.responses import CallbackBody, read_new_body
from textmining.providers import PROVIDERS, PUBMED, ServedText, find_sample
from textmining.targets.client import Answer, ExplainedFailure, TargetError
from textmining.targets.servers import UrlClient

USUAL_HOST, USUAL_PORT = "127.0.0.1", 8001
# Ended requests are kept for a while, so that a second callback is recognised.
_ENDED_REQUESTS_KEPT = 100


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
    """It needs no database, and notes every call that it refuses."""

    def __init__(self, api_key: str) -> None:
        """If `api_key` is empty, any key is accepted."""
        self._api_key = api_key
        self.requests: dict[int, LocalRequest] = {}
        self.stray_calls: dict[str, None] = {}
        self.saw_repeat = False
        self._ended: deque[int] = deque()

    def add_request(self, id: int, provider: str, texts: Sequence[ServedText]) -> LocalRequest:
        self.requests[id] = LocalRequest(provider, {text.id: text for text in texts})
        return self.requests[id]

    def end_request(self, id: int) -> None:
        self._ended.append(id)
        if len(self._ended) > _ENDED_REQUESTS_KEPT:
            self.requests.pop(self._ended.popleft(), None)

    def start(self, listener: socket.socket) -> None:
        app = Starlette(
            routes=[
                *callback_rules.build_routes(self._receive_callback),
                *provider_routes.build_provider_routes(self._fetch),
            ],
            exception_handlers={HTTPException: self._refuse, ClientDisconnect: self._refuse},
        )
        app.router.redirect_slashes = False
        config = uvicorn.Config(app, http=ServerProtocol, log_config=None, access_log=False, ws="none", lifespan="off")
        self._server = _Server(config)
        self._serving = asyncio.create_task(self._server.serve([listener]))

    async def stop(self) -> None:
        self._server.should_exit = self._server.force_exit = True
        await self._serving

    async def _fetch(self, provider: str, ids: Sequence[str], call: Request) -> list[ServedText]:
        found = []
        for id in ids:
            sent = next((each for each in reversed(self.requests.values()) if id in each.texts), None)
            if sent and sent.provider == provider:
                sent.fetched.add(id)
                found.append(sent.texts[id])
            elif sample := find_sample(provider, id):
                found.append(sample)
            else:
                shown = make_printable(id, 40)
                self.stray_calls[f"It asked {PROVIDERS[provider]} for {shown!r}, which is not there."] = None
        return found

    async def _refuse(self, request: Request, error: Exception) -> Response:
        status, detail = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, "It hung up")
        call = f"{request.method} {make_printable(request.url.path, 100)}"
        if sent := self.requests.get(callback_rules.read_address(request).request_id):
            self._finish(sent, ExchangeFailed(Cause.WRONG_PATH, f"It called {call}."))
        else:
            self.stray_calls[f"It called {call}: {detail.rstrip('.')}."] = None
        return PlainTextResponse(detail, status)

    async def _receive_callback(self, request: Request) -> Response:
        address, body = callback_rules.read_address(request), await _read_body(request)
        sent = self.requests.get(address.request_id)
        is_known_key = not self._api_key or address.key == self._api_key
        verdict, error = callback_rules.check_address(
            address, request.method, at_right_path=True, is_known_key=is_known_key
        )
        if sent is None:
            shown = make_printable(address.id, 40)
            self.stray_calls[f"It called back with communicationId {shown!r}, not ours."] = None
            error = error or callback_rules.UNKNOWN_REQUEST
        else:
            is_answered = sent.result.done() and not isinstance(sent.result.result(), ExchangeFailed)
            if error is None:
                verdict, error = callback_rules.check_response(body, sent.texts, is_answered, is_late=False)
            if error is None:
                assert isinstance(body, CallbackBody)
                self._finish(sent, body.build_documents())
            elif is_answered:
                self.saw_repeat = True
            else:
                self._finish(sent, _explain(Cause(verdict), error, request.method))
        return JSONResponse(error.answer(address.id[:40]), error.status) if error else JSONResponse(SUCCESS)

    def _finish(self, sent: LocalRequest, result: list[Document] | ExchangeFailed) -> None:
        if not sent.result.done():
            sent.answered_at = time.monotonic()
            sent.result.set_result(result)


async def _read_body(request: Request) -> CallbackBody | CallbackError:
    data = await callback_rules.receive_body(request)
    with suppress(RuntimeError):  # raised if the body has been read to its end
        async for _ in request.stream():  # a caller that is still sending would lose our reply
            pass
    try:
        return read_new_body(data, callback_rules.read_format(request)) if isinstance(data, bytes) else data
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
    advice = "Correct the body at that place. docs/protocols.md gives each format's fields."
    return ExplainedFailure(Cause.UNREADABLE, detail, advice)


class BecalmClient(UrlClient):
    address = (USUAL_HOST, USUAL_PORT)  # of the local gateway

    async def __aenter__(self) -> Self:
        host, port = self.address
        try:
            listener = socket.create_server(self.address, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise TargetError(f"Cannot listen on {host} port {port}: {cause}.") from None
        # Otherwise each text that it fetches may wait 40 ms for an acknowledgement, which would count as its time.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self._url = f"http://{name}:{listener.getsockname()[1]}"
        self._gateway = LocalGateway(self.server.api_key)
        self._gateway.start(listener)
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._gateway.stop()

    def list_urls(self) -> dict[str, str]:
        providers = {PROVIDERS[name]: self._url + path for name, path in PROVIDER_PATHS.items()}
        return {"Gateway": self._url, "Callback": self._url + build_callback_path("JSON"), **providers}

    def list_warnings(self) -> list[ExchangeFailed]:
        return [ExchangeFailed(Cause.REPEATED)] if self._gateway.saw_repeat else []

    async def read_state(self) -> ServerState:
        reply = await self._http.send(
            self.target.add_credentials(BeCalm().build_state_call(self.target)), self.deadline
        )
        state = BeCalm().read_state(self.target, reply)
        return state if self.server.api_key else replace(state, key_matches=None)

    async def _send(self, provider: str, texts: Sequence[ServedText]) -> Answer:
        # Random, so that a late callback from an earlier run answers nothing in this one.
        id, began = secrets.randbelow(2**30) + 1, time.monotonic()
        sent = self._gateway.add_request(id, provider, texts)
        deadline = datetime.now(UTC) + timedelta(seconds=self.deadline)
        call = self.target.add_credentials(BeCalm().build_call(self.target, id, provider, list(sent.texts), deadline))
        try:
            BeCalm().read_acknowledgement(self.target, await self._http.send(call, self.deadline))
            await asyncio.wait([sent.result], timeout=max(0, began + self.deadline - time.monotonic()))
        finally:
            self._gateway.end_request(id)
        if not sent.result.done():
            raise self._explain_silence(sent)
        if isinstance(result := sent.result.result(), ExchangeFailed):
            raise result
        return Answer(result, sent.answered_at - began, [each for each in sent.texts if each not in sent.fetched])

    def _explain_silence(self, sent: LocalRequest) -> ExplainedFailure:
        stray_calls = "".join(f" {each}" for each in list(self._gateway.stray_calls)[-3:])
        waited, longer = f"within {self.deadline:g} s", "If it is only slow, raise --deadline."
        if sent.fetched:
            detail = f"It fetched the text, but never called back {waited}.{stray_calls}"
            fix = f"Look for an error in its log, and POST to {self._url}{build_callback_path('JSON')}. {longer}"
            return ExplainedFailure(Cause.NO_CALLBACK, detail, fix)
        fix = f"Have it fetch from {self._url}{PROVIDER_PATHS[sent.provider]}. {longer}"
        fix += " If it runs on another machine or in a container, give --listen an address that it can reach"
        fix += " (with `benchmark` or `connect`, that option is --set NAME.listen=HOST:PORT)."
        if sent.provider == PUBMED:
            fix += " If it fetches from NCBI, test only the others, with --provider."
        detail = f"It acknowledged, but never fetched the text {waited}.{stray_calls}"
        return ExplainedFailure(Cause.NO_CALLBACK, detail, fix)


def parse_address(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address.removeprefix('http://')}")
        if parts.hostname and parts.port is not None and parts.path in ("", "/"):
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise TargetError(f"--listen must be HOST:PORT, such as {USUAL_HOST}:{USUAL_PORT}, not {address!r}.")
