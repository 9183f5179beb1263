"""The client for a BeCalm server, which fetches its texts from a local gateway and calls it back."""

import asyncio
import os
import secrets
import socket
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Self
from urllib.parse import urlsplit

from textmining.http.causes import Cause, ExchangeFailed
from textmining.protocols.base import ServerState
from textmining.protocols.becalm import BeCalm
from textmining.protocols.becalm.paths import PROVIDER_PATHS, build_callback_path
from textmining.providers import PROVIDERS, PUBMED, ServedText
from textmining.targets.client import Answer, ExplainedFailure, TargetError
from textmining.targets.local_gateway import LocalGateway, LocalRequest
from textmining.targets.servers import UrlClient

USUAL_HOST, USUAL_PORT = "127.0.0.1", 8001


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
        self._gateway, self._stack = LocalGateway(self.server.api_key), AsyncExitStack()
        await self._stack.enter_async_context(self._gateway.serving(listener))
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._stack.aclose()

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
        job = self._gateway.add_job(id, provider, texts)
        deadline = datetime.now(UTC) + timedelta(seconds=self.deadline)
        request = self.target.add_credentials(BeCalm().build_call(self.target, id, provider, list(job.texts), deadline))
        try:
            BeCalm().read_acknowledgement(self.target, await self._http.send(request, self.deadline))
            await asyncio.wait([job.result], timeout=max(0, began + self.deadline - time.monotonic()))
        finally:
            self._gateway.end_job(id)
        if not job.result.done():
            raise self._explain_silence(job)
        if isinstance(result := job.result.result(), ExchangeFailed):
            raise result
        return Answer(result, job.answered_at - began, [each for each in job.texts if each not in job.fetched])

    def _explain_silence(self, job: LocalRequest) -> ExplainedFailure:
        stray_calls = "".join(f" {each}" for each in list(self._gateway.stray_calls)[-3:])
        waited, longer = f"within {self.deadline:g} s", "If it is only slow, raise --deadline."
        if job.fetched:
            detail = f"It fetched the text, but never called back {waited}.{stray_calls}"
            fix = f"Look for an error in its log, and POST to {self._url}{build_callback_path('JSON')}. {longer}"
            return ExplainedFailure(Cause.NO_CALLBACK, detail, fix)
        fix = f"Have it fetch from {self._url}{PROVIDER_PATHS[job.provider]}. {longer}"
        fix += " If it runs on another machine or in a container, give --listen an address that it can reach."
        if job.provider == PUBMED:
            fix += " If it fetches from NCBI, test only the others, with --provider."
        return ExplainedFailure(
            Cause.NO_CALLBACK, f"It acknowledged, but never fetched the text {waited}.{stray_calls}", fix
        )


def parse_address(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address.removeprefix('http://')}")
        if parts.hostname and parts.port is not None and parts.path in ("", "/"):
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise TargetError(f"--listen must be HOST:PORT, such as {USUAL_HOST}:{USUAL_PORT}, not {address!r}.")
