"""`Connector`, which takes a connected server's requests from the gateway and answers them with a target."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import httpx
import msgspec
from msgspec.structs import replace

from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.model import Document
from textmining.protocols import connected
from textmining.protocols.annotations import list_annotations
from textmining.protocols.connected import Goodbye, Job, Message, Welcome
from textmining.protocols.direct import move_to_whole_text
from textmining.protocols.predictions import build_prediction
from textmining.providers import ServedText
from textmining.targets.client import Answer, Client, TargetError

# We try to connect again within this many seconds. The gateway allows a few times as long after its own outage.
RETRY_WITHIN = 1.5
_SILENCE_LIMIT = 4 * connected.KEEP_ALIVE_EVERY
_KEY_REFUSALS = (httpx.codes.UNAUTHORIZED, httpx.codes.CONFLICT)

Report = Callable[[str], None]


class Dismissed(Exception):
    """The gateway told us to stop."""


@dataclass
class Progress:
    answered: int = 0
    failed: int = 0
    open: int = 0

    def __str__(self) -> str:
        return f"{self.answered:,} answered, {self.failed:,} failed, {self.open:,} open"


class Connector:
    def __init__(self, gateway_url: str, api_key: str, client: Client, inform: Report, warn: Report) -> None:
        """`inform` is told when it has connected, and `warn` when the connection or a request fails."""
        self._url, self._client, self._inform, self._warn = gateway_url.rstrip("/"), client, inform, warn
        self.progress = Progress()
        self._tasks: set[asyncio.Task[None]] = set()
        self._has_connected = False
        self._last_problem = ""
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {api_key}", "Accept-Encoding": "identity"},
            # Opening a connection for a result would count as the server's time, so they are kept.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=120),
            timeout=_SILENCE_LIMIT,
        )

    async def run(self) -> None:
        """Serve until cancelled. Raise TargetError if the URL or the key is wrong, or Dismissed."""
        async with self._http:
            while True:
                try:
                    await self._serve()
                    problem = "The gateway closed the connection."
                except (httpx.HTTPError, msgspec.DecodeError) as error:
                    problem = f"{type(error).__name__}: {error}".removesuffix(": ").splitlines()[0]
                finally:
                    # The gateway has ended the requests of a connection that is gone.
                    for task in self._tasks:
                        task.cancel()
                    await asyncio.gather(*self._tasks, return_exceptions=True)
                if problem != self._last_problem:
                    self._warn(f"Not connected, and trying again. {make_printable(problem)}")
                self._last_problem = problem
                await asyncio.sleep(random.uniform(RETRY_WITHIN / 3, RETRY_WITHIN))

    async def finish_open_requests(self, seconds: float) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=seconds)

    async def _serve(self) -> None:
        async with self._http.stream("POST", self._url + connected.REQUESTS_PATH) as reply:
            await self._require_stream(reply)
            async for line in _read_lines(reply):
                message = msgspec.json.decode(line, type=Message)
                if isinstance(message, Goodbye):
                    raise Dismissed(make_printable(message.reason))
                if isinstance(message, Welcome):
                    self._has_connected, self._last_problem = True, ""
                    self._inform(f"Connected as {make_printable(message.server)}. Press Ctrl-C to stop.")
                else:
                    task = asyncio.create_task(self._handle(message))
                    self._tasks.add(task)
                    task.add_done_callback(self._tasks.discard)

    async def _require_stream(self, reply: httpx.Response) -> None:
        if reply.status_code in _KEY_REFUSALS:
            text = make_printable((await reply.aread()).decode(errors="replace"), 200)
            raise TargetError(f"The gateway refused {connected.KEY_VARIABLE}. {text}")
        is_temporary = reply.is_server_error or reply.status_code == httpx.codes.TOO_MANY_REQUESTS
        if not (self._has_connected or is_temporary or reply.headers.get("content-type") == connected.STREAM_TYPE):
            raise TargetError(
                f"There is no gateway at {self._url} (HTTP {reply.status_code}). Copy the URL from your server's page."
            )
        reply.raise_for_status()

    async def _handle(self, job: Job) -> None:
        is_request = bool(job.texts)  # a health check is not counted
        deadline, is_answered = time.monotonic() + job.seconds, False
        self.progress.open += is_request
        try:
            async with asyncio.timeout(job.seconds):
                body = await self._answer(job)
            is_answered = await self._post(job.id, body, deadline)
        except TimeoutError:
            self._warn(f"A request passed its deadline of {job.seconds:g} s.")
        except Exception as error:
            problem = _describe_failure(error)
            self._warn(f"A {'request' if is_request else 'health check'} failed. {problem}")
            await self._post(f"{job.id}?failed", problem.encode(), deadline)
        finally:
            self.progress.open -= is_request
            self.progress.answered += is_request and is_answered
            self.progress.failed += is_request and not is_answered

    async def _answer(self, job: Job) -> bytes:
        # Each job has its own time limit above, so the client's must not end it sooner.
        self._client.deadline = max(self._client.deadline, job.seconds + 1)
        if not job.texts:
            if job.provider != connected.NETWORK_PROBE:
                await self._client.read_state()
            return b""
        self._client.types = job.types
        answer = await self._client.ask(job.provider, job.texts)
        return b"".join(connected.encode_line(self._build_result(answer, text)) for text in job.texts)

    def _build_result(self, answer: Answer, text: ServedText) -> Document:
        documents = [each for each in answer.documents if each.id == text.id]
        checked = self._client.check(list_annotations(documents), {text.id: text})
        with_sent_text = [replace(each, text=each.sent.text) for each in checked]
        result = build_prediction(Document(text.id), with_sent_text, sent=documents)
        return replace(result, mentions=[move_to_whole_text(each, text) for each in result.mentions])

    async def _post(self, path: str, body: bytes, deadline: float) -> bool:
        """Return whether the gateway took it. It takes only one result for a request, so trying again is safe."""
        while time.monotonic() < deadline:
            try:
                reply = await self._http.post(self._url + connected.RESULTS_PATH + path, content=body)
            except httpx.HTTPError:
                await asyncio.sleep(0.1)
            else:
                if not reply.is_success:
                    self._warn(f"The gateway refused a result with HTTP {reply.status_code}.")
                return reply.is_success
        return False


def _describe_failure(error: Exception) -> str:
    if not isinstance(error, ExchangeFailed):
        return type(error).__name__
    return error.detail if error.cause == Cause.MODEL_FAILED else f"{error.cause.label}. {error.detail}".strip()


async def _read_lines(reply: httpx.Response) -> AsyncIterator[bytes]:
    """Yield the lines that are not empty. httpx's own reader would also split at a line separator within a text."""
    pending = bytearray()
    async for chunk in reply.aiter_bytes():
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in filter(None, lines):
                yield bytes(line)
