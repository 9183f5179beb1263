"""Sends test requests to a BeCalm server, which fetches from a local gateway and calls it back."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from socket import socket

from textmining.check.local_gateway import CheckRequest, LocalGateway
from textmining.check.prober import CheckFailed, ProbeAnswer, Prober
from textmining.http.causes import ExchangeFailed
from textmining.protocols.base import ServerState
from textmining.protocols.becalm import BeCalm
from textmining.protocols.becalm.paths import PROVIDER_PATHS, build_callback_path
from textmining.providers import PROVIDERS, PUBMED, ServedText


class BecalmProber(Prober):
    @asynccontextmanager
    async def running(self, listen: Callable[[], tuple[socket, str]]) -> AsyncIterator[None]:
        self._gateway = LocalGateway(self.target.api_key)
        listener, self._url = listen()
        async with self._gateway.serving(listener):
            yield

    def urls(self) -> dict[str, str]:
        providers = {PROVIDERS[name]: self._url + path for name, path in PROVIDER_PATHS.items()}
        return {"Gateway": self._url, "Callback": self._url + build_callback_path("JSON"), **providers}

    def list_warnings(self) -> list[CheckFailed]:
        return self._gateway.repeats[:1]

    async def state(self) -> ServerState:
        try:
            return BeCalm().read_state(
                self.target, await self.client.send(BeCalm().build_state_call(self.target), self.deadline)
            )
        except ExchangeFailed as failure:
            raise CheckFailed.of(failure) from None

    async def annotate(self, provider: str, texts: Sequence[ServedText]) -> ProbeAnswer:
        # Random, so that a late callback from an earlier run answers nothing in this one.
        id, began = secrets.randbelow(2**30) + 1, time.monotonic()
        job = self._gateway.jobs[id] = CheckRequest(provider, {text.id: text for text in texts})
        deadline = datetime.now(UTC) + timedelta(seconds=self.deadline)
        request = BeCalm().build_call(self.target, id, provider, list(job.texts), deadline)
        try:
            BeCalm().read_acknowledgement(self.target, await self.client.send(request, self.deadline))
            await asyncio.wait([job.result], timeout=max(0, began + self.deadline - time.monotonic()))
        except ExchangeFailed as failure:
            raise CheckFailed.of(failure) from None
        if not job.result.done():
            raise self._explain_silence(job)
        if isinstance(result := job.result.result(), CheckFailed):
            raise result
        return ProbeAnswer(result, [each for each in job.texts if each not in job.fetched], job.answered_at - began)

    def _explain_silence(self, job: CheckRequest) -> CheckFailed:
        stray_calls = "".join(f" {each}" for each in list(self._gateway.stray_calls)[-3:])
        waited, longer = f"within {self.deadline:g} s", "If it is only slow, raise --deadline."
        if job.fetched:
            fix = f"Look for an error in its log, and POST to {self._url}{build_callback_path('JSON')}. {longer}"
            return CheckFailed(f"It fetched the text, but never called back {waited}.{stray_calls}", fix)
        fix = f"Have it fetch from {self._url}{PROVIDER_PATHS[job.provider]}. {longer}"
        fix += " If it runs on another machine or in a container, give --listen an address that it can reach."
        if job.provider == PUBMED:
            fix += " If it fetches from NCBI, test only the others, with --provider."
        return CheckFailed(f"It acknowledged, but never fetched the text {waited}.{stray_calls}", fix)
