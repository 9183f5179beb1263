"""The steps of a check for a server that fetches its texts. Other servers' checks replace some of them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Literal, NamedTuple

from textmining.check.texts import SampleTexts
from textmining.http.causes import Cause, ExchangeFailed
from textmining.measurement.canaries import EVIDENCE, examine_second, revise_text
from textmining.protocols.diagnosis import find_offset_doubts
from textmining.providers import PROVIDERS, PUBMED, ServedText
from textmining.targets.client import Answer, Client, get_advice

BATCH = 5
FIND_SOMETHING = "Give --text a sentence in which your server finds something."
_FETCH_EVERY_TIME = "Fetch and annotate each document for every request: its text may change, and caching is forbidden."

Result = Literal["passed", "warning", "failed", "skipped"]
StepOutcome = tuple[Result, str, str]
Work = Callable[[str], Awaitable[StepOutcome]]  # takes a provider


class CheckFailed(Exception):
    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.detail, self.fix = detail, fix


class CheckStep(NamedTuple):
    name: str
    result: Result
    detail: str = ""
    fix: str = ""


async def _run_step(name: str, work: Awaitable[StepOutcome]) -> CheckStep:
    try:
        return CheckStep(name, *await work)
    except CheckFailed as fault:
        return CheckStep(name, "failed", fault.detail, fault.fix)
    except ExchangeFailed as failure:
        return CheckStep(name, "failed", *_explain(failure))


def _explain(failure: ExchangeFailed) -> tuple[str, str]:
    option = " Give it to this command with --secret." if failure.cause == Cause.UNAUTHORIZED else ""
    return f"{failure.cause.label}. {failure.detail}".strip(), get_advice(failure) + option


class Check:
    def __init__(self, client: Client, providers: Sequence[str], texts: SampleTexts, pinned: str) -> None:
        self._client, self._providers, self._texts, self._pinned = client, providers, texts, pinned
        self._answers: dict[str, tuple[ServedText, Answer]] = {}

    async def run(self) -> AsyncIterator[CheckStep]:
        yield (state := await _run_step("State", self._state()))
        first, later = self._first_steps(), self._later_steps()
        if state.result == "failed":
            for name in (*first, *later):
                yield CheckStep(name, "skipped", "The server must pass the first step.")
            return
        # Together, so that a silent server costs one deadline.
        for step in await asyncio.gather(*map(_run_step, first, map(self._provider, first.values()))):
            yield step
        working = [provider for provider in first.values() if provider in self._answers]
        for name, work in later.items():
            yield (
                await _run_step(name, work(working[0]))
                if working
                else CheckStep(name, "skipped", "No request works yet.")
            )
        for fault in self._client.list_warnings():
            yield CheckStep("Other calls", "warning", *_explain(fault))

    def _first_steps(self) -> dict[str, str]:
        """Return the name of each first step, with the document source that it tests."""
        return {PROVIDERS[provider]: provider for provider in self._providers}

    def _later_steps(self) -> dict[str, Work]:
        return {
            "Offsets": self._offsets,
            "A batch": self._batch,
            "Non-ASCII text": self._non_ascii,
            "Caching": self._caching,
        }

    async def _state(self) -> StepOutcome:
        state = await self._client.read_state()
        detail = f"{state.state}, version {state.version}." if state.version else f"{state.state}."
        if state.key_matches is False:
            return "warning", f"{detail} The key in its reply is not the API key.", "Reply with your API key as key."
        return "passed", detail, ""

    async def _provider(self, provider: str) -> StepOutcome:
        text = self._texts.plain(provider)
        answer = await self._client.ask(provider, [text])
        if answer.unfetched:
            if provider == PUBMED and not answer.annotations:
                return "warning", "It answered without fetching from here.", "That is right if it fetches from NCBI."
            raise CheckFailed(
                "It answered without fetching the text.", f"Point it at the {PROVIDERS[provider]} URL above."
            )
        self._answers[provider] = text, answer
        return "passed", f"{describe_count(answer)} in {answer.seconds:.2f} s.", ""

    def _doubts(self, answer: Answer, texts: Sequence[ServedText]) -> dict[Cause, str]:
        checked = self._client.check(answer.annotations, {text.id: text for text in texts})
        return find_offset_doubts(checked, self._pinned)

    def _require_fit(self, answer: Answer, texts: Sequence[ServedText], fix: str = "") -> None:
        if doubts := self._doubts(answer, texts):
            rule = "Count code points from the start of each section, end exclusive, and send the text between them."
            raise CheckFailed(" ".join(doubts.values()), fix or rule)

    async def _offsets(self, provider: str) -> StepOutcome:
        for text, answer in self._answers.values():
            self._require_fit(answer, [text])
        if not (total := sum(len(answer.annotations) for _, answer in self._answers.values())):
            return "warning", "It found nothing, so its offsets are untested.", FIND_SOMETHING
        if empty := [PROVIDERS[name] for name, (_, answer) in self._answers.items() if not answer.annotations]:
            detail = f"It found nothing in the text from {empty[0]}, but something in the same text from another."
            return "warning", detail, "Check how it reads that provider's reply."
        return "passed", f"All {total} annotations match the text.", ""

    async def _batch(self, provider: str) -> StepOutcome:
        texts = [self._texts.plain(provider, padding) for padding in range(BATCH)]
        answer, (single, alone) = await self._client.ask(provider, texts), self._answers[provider]
        every = "Fetch and annotate every document in the request, and send all the annotations in one callback."
        if answer.unfetched:
            raise CheckFailed(f"It fetched {BATCH - len(answer.unfetched)} of {BATCH} documents.", every)
        annotated = len({each.document_id for each in answer.annotations})
        if alone.annotations and annotated < BATCH:
            raise CheckFailed(f"It annotated {annotated} of {BATCH} documents, which all name the same things.", every)
        if not self._doubts(alone, [single]):
            self._require_fit(answer, texts, "One document works, so keep each one's id, text and offsets together.")
        return "passed", f"{BATCH} documents, {describe_count(answer)} in {answer.seconds:.2f} s.", ""

    async def _non_ascii(self, provider: str) -> StepOutcome:
        text = self._texts.non_ascii(provider)
        answer = await self._client.ask(provider, [text])
        self._require_fit(answer, [text])
        if answer.annotations:
            return "passed", f"{describe_count(answer)} after Greek, Chinese and astral characters match the text.", ""
        if self._answers[provider][1].annotations:
            raise CheckFailed("It found nothing once the text had such characters.", "Read and write UTF-8 throughout.")
        return "warning", "It found nothing, so its offsets are untested.", FIND_SOMETHING

    async def _caching(self, provider: str) -> StepOutcome:
        old, before = self._answers[provider]
        after = await self._client.ask(provider, [revise_text(old)])
        reading = examine_second(old, before.annotations, after.annotations, fetched=not after.unfetched)
        if reading.finding in EVIDENCE:
            raise CheckFailed(f"It is caching. {reading.detail}", _FETCH_EVERY_TIME)
        if after.unfetched:
            raise CheckFailed(
                "It is caching: asked for a document again, it did not fetch it again.", _FETCH_EVERY_TIME
            )
        if not after.annotations:
            return "warning", "It fetched again, but found nothing that could show a cache of results.", FIND_SOMETHING
        return "passed", "When a document's text changed, it fetched it again and repeated no old answer.", ""


def describe_count(answer: Answer) -> str:
    count = len(answer.annotations)
    return "1 annotation" if count == 1 else f"{count} annotations"
