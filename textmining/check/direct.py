"""The steps of a check for a target that gets the text in our call, and gives the result in its reply."""

from textmining.check.steps import BATCH, FIND_SOMETHING, Check, CheckFailed, StepOutcome, Work, describe_count
from textmining.http.causes import Cause
from textmining.measurement.canaries import Finding, examine_sent, revise_text
from textmining.protocols.diagnosis import describe_token_tags
from textmining.protocols.offsets import CheckedAnnotation
from textmining.providers import ABSTRACTS, ServedText
from textmining.targets.client import Answer
from textmining.targets.servers import UrlClient

_COUNT_CODE_POINTS = "Count code points from the start of the text, end exclusive, and leave the text as it is."
_COPY_EXACTLY = "Tell the model to copy each mention exactly, once for each time that it occurs."


class DirectCheck(Check):
    """The server fetches nothing, so one document source is enough."""

    def _first_steps(self) -> dict[str, str]:
        return {"A text": self._providers[0] if len(self._providers) == 1 else ABSTRACTS}

    def _later_steps(self) -> dict[str, Work]:
        return {
            "Annotations": self._annotations,
            "A batch": self._batch,
            "Non-ASCII text": self._non_ascii,
            "Caching": self._caching,
        }

    def _checked(self, answer: Answer, text: ServedText) -> list[CheckedAnnotation]:
        checked = self._client.check(answer.annotations, {text.id: text})
        if token_tags := describe_token_tags(checked, self._client.types):
            raise CheckFailed(token_tags, Cause.TOKEN_TAGS.advice)
        if doubted := next((each for each in checked if each.doubt), None):
            raise CheckFailed(doubted.doubt, _COUNT_CODE_POINTS if doubted.sent.section else _COPY_EXACTLY)
        return checked

    async def _annotations(self, provider: str) -> StepOutcome:
        text, answer = self._answers[provider]
        if not (checked := self._checked(answer, text)):
            return "warning", "The result is valid, but empty.", FIND_SOMETHING
        listed = ", ".join(
            dict.fromkeys(f"{each.text or each.sent.identifier} ({each.sent.type})" for each in checked[:6])
        )
        if self._client.types and not {each.sent.type for each in checked} & set(self._client.types):
            fix = "Only annotations of a declared type are scored. Name the types that it declares with --type."
            return "warning", f"None has a type that was asked for: {listed}.", fix
        return "passed", f"{listed}{'…' if len(checked) > 6 else '.'}", ""

    async def _batch(self, provider: str) -> StepOutcome:
        answer = await self._client.ask(provider, [self._texts.plain(provider, n) for n in range(BATCH)])
        return "passed", f"{BATCH} texts, one after another: {describe_count(answer)} in {answer.seconds:.2f} s.", ""

    async def _non_ascii(self, provider: str) -> StepOutcome:
        text = self._texts.non_ascii(provider)
        answer, (plain_text, plain) = await self._client.ask(provider, [text]), self._answers[provider]
        now, before = (
            {each.text for each in self._checked(*pair) if each.sent.section}
            for pair in ((answer, text), (plain, plain_text))
        )
        if plain.annotations and not answer.annotations:
            raise CheckFailed("It found nothing once the text had such characters.", "Read and write UTF-8 throughout.")
        # The text only gained an opening, so the same words should be found.
        if 2 * len(lost := before - now) > len(before):
            detail = f"Its offsets no longer cover {min(lost)!r}, nor most of what else it found before."
            return "failed" if answer.annotations and now else "warning", detail, _COUNT_CODE_POINTS
        return "passed", f"{describe_count(answer)} in a text with Greek, Chinese and astral characters.", ""

    async def _caching(self, provider: str) -> StepOutcome:
        if not isinstance(self._client, UrlClient):
            return "skipped", "A model on this machine is given nothing but the text.", ""
        old, before = self._answers[provider]
        after = await self._client.ask(provider, [revise_text(old)])
        reading = examine_sent(self._client.server.protocol, old, before.annotations, after.annotations)
        if reading.finding == Finding.STALE:
            raise CheckFailed(
                f"It is caching. {reading.detail}", "Annotate the text of every request: caching is forbidden."
            )
        if reading.finding == Finding.FRESH:
            return "passed", "When a document's text changed, its annotations moved with it.", ""
        return "skipped", "Only annotations with a place in the text can show a cache.", ""
