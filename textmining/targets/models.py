"""The clients for a function or a model on this machine. It annotates one text at a time, and the others wait."""

import asyncio
import json
import math
import sys
import time
from abc import abstractmethod
from asyncio.subprocess import PIPE, Process
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from msgspec.structs import replace

from textmining.files.layout import get_extent
from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.model import Document, Mention
from textmining.protocols.annotations import SentAnnotation
from textmining.protocols.base import UNKNOWN_TYPE
from textmining.protocols.connected import Connected
from textmining.protocols.direct import build_document, convert_reply, join_text, move_to_whole_text
from textmining.protocols.limits import MAX_RESULT_BYTES
from textmining.protocols.offsets import CheckedAnnotation
from textmining.providers import ServedText, TextWithMentions
from textmining.targets import model_process
from textmining.targets.client import Answer, Client, TargetError
from textmining.tasks import KINDS


class ModelClient(Client):
    _is_function = True  # a function may return any annotation, while a loaded model returns only mentions

    async def __aenter__(self) -> Self:
        self._lock = asyncio.Lock()
        self._running: asyncio.Task[dict[str, Any]] | None = None
        return self

    @abstractmethod
    async def _run(self, arguments: list[Any]) -> dict[str, Any]:
        """Return what `model_process.run_annotator` does."""

    async def _send(self, provider: str, texts: Sequence[ServedText]) -> Answer:
        began = time.monotonic()
        try:
            async with asyncio.timeout(self.deadline):
                documents = [await self._annotate_when_free(text) for text in texts]
        except TimeoutError:
            raise ExchangeFailed(Cause.NO_REPLY, f"It took more than {self.deadline:g} s.") from None
        return Answer(documents, time.monotonic() - began)

    async def _annotate_when_free(self, text: ServedText) -> Document:
        await self._lock.acquire()
        # The model finishes a text even if its request gives up, so that the next one never gets that result.
        self._running = asyncio.create_task(self._run(_list_arguments(text)))
        self._running.add_done_callback(lambda task: self._lock.release())
        result = await asyncio.shield(self._running)
        if "error" in result:
            raise ExchangeFailed(Cause.MODEL_FAILED, make_printable(result["error"]))
        document = build_document(text, [_build_mention(each) for each in result.pop("mentions")])
        others = convert_reply(result | {"id": text.id}, Document, "the function's result")
        return replace(others, sections=document.sections, mentions=document.mentions)

    def takes_given_mentions(self) -> bool:
        return self._is_function

    def list_kinds(self) -> tuple[str, ...]:
        return tuple(KINDS) if self._is_function else super().list_kinds()

    def check(self, annotations: Sequence[SentAnnotation], texts: Mapping[str, ServedText]) -> list[CheckedAnnotation]:
        return Connected().check(annotations, texts, {})


class FunctionClient(ModelClient):
    """Calls a Python function in a thread of this process."""

    def __init__(self, name: str, function: model_process.Annotator) -> None:
        super().__init__(name)
        self._function = function

    async def _run(self, arguments: list[Any]) -> dict[str, Any]:
        return await asyncio.to_thread(model_process.run_annotator, self._function, *arguments)


class ProcessClient(ModelClient):
    """Runs the model in a process of its own, and starts another after a crash or a hang."""

    def __init__(self, name: str, kind: str, where: str) -> None:
        super().__init__(name)
        self._arguments = kind, where
        self._is_function = model_process.LOADERS[kind] is model_process.load_function
        self._process: Process | None = None

    async def __aenter__(self) -> Self:
        try:
            if error := (await self._start()).get("error"):
                raise TargetError(f"{self.name} cannot be loaded. {error}")
        except BaseException:
            await self._stop()
            raise
        return await super().__aenter__()

    async def __aexit__(self, *error: object) -> None:
        if self._running:
            self._running.cancel()
        await self._stop()

    async def _start(self) -> dict[str, Any]:
        # -P keeps our own folder off its import path. In a new session, it does not get the terminal's Ctrl-C.
        command = sys.executable, "-P", "-u", model_process.__file__, *self._arguments
        self._process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, limit=MAX_RESULT_BYTES, start_new_session=True
        )
        return await self._read()

    async def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _run(self, arguments: list[Any]) -> dict[str, Any]:
        if self._process is None or self._process.returncode is not None:
            loaded = await self._start()
            if "error" in loaded:
                await self._stop()
                return loaded
        assert self._process and self._process.stdin
        self._process.stdin.write(json.dumps(arguments).encode() + b"\n")
        try:
            async with asyncio.timeout(self.deadline):
                return await self._read()
        except (TimeoutError, ValueError):
            await self._stop()
            return {"error": "It was stopped, because it took too long or its result was too large."}

    async def _read(self) -> dict[str, Any]:
        assert self._process and self._process.stdout
        if line := await self._process.stdout.readline():
            return dict(json.loads(line))
        code = await self._process.wait()
        return {"error": f"Its process ended with {f'signal {-code}' if code < 0 else f'exit code {code}'}."}


def _list_arguments(text: ServedText) -> list[Any]:
    """Return what a function is called with. The offsets of given mentions count over the whole text."""
    if not isinstance(text, TextWithMentions):
        return [join_text(text)]
    given = []
    for each in text.given:
        start, end = get_extent(move_to_whole_text(each, text))
        fields = {"id": each.id, "start": start, "end": end, "type": each.type, "text": each.text}
        given.append(fields | {"identifiers": list(each.identifiers)})
    return [join_text(text), given]


def _build_mention(found: dict[str, Any]) -> Mention:
    spans = sorted((start, end) for start, end in found["spans"])
    score = found["score"] if found["score"] is not None and math.isfinite(found["score"]) else None
    type = found["type"].strip() or UNKNOWN_TYPE
    return Mention(0, spans, found["text"], type, found["identifiers"], score, found["id"])
