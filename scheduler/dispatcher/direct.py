"""A request to a server whose reply holds the result: sending the texts, and recording what came back."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from django.utils import timezone

from scheduler.dispatcher.caller import Caller, as_failure
from scheduler.dispatcher.reply_parser import Digest, digest
from scheduler.dispatcher.store import Claim, Facts, with_texts
from scheduler.models import Pauses, Response
from scheduler.runtime.clock import Stamp
from scheduler.runtime.database_thread import DatabaseThread, GroupCommit
from scheduler.runtime.helper_process import DIGESTED_ON_THE_LOOP, elsewhere
from textmining.http.causes import UNUSABLE_RESULTS, Cause, ExchangeFailed, printable
from textmining.protocols.direct import Part
from textmining.protocols.sync_exchange import Conversation
from textmining.providers import ServedText

Texts = Mapping[str, ServedText]


def _stamp_of(instant: float) -> Stamp:
    now = Stamp.now()
    return now.earlier(now.clock / 1e9 - instant)


class DirectExchanges:
    def __init__(self, caller: Caller, facts: Facts, database: DatabaseThread) -> None:
        self._caller, self._facts = caller, facts
        self._reads = GroupCommit(database, with_texts)
        self._unrecorded: list[datetime] = []
        # One large reply for each entry at a time, so that nobody waits behind another's pile.
        self._turns: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    def oldest_unrecorded(self) -> datetime | None:
        """The watermark must stay behind a reply that is here but not yet among the facts."""
        return min(self._unrecorded, default=None)

    async def exchange(self, claim: Claim) -> ExchangeFailed | None:
        """The reply and the exchange's end become facts together, so that one commit holds both."""
        try:
            texts = claim.texts or (await self._reads.submit(claim)).texts or {}
        except Exception as error:
            return self._ended(claim, timezone.now(), as_failure(error))

        def stamp() -> None:
            sent = _stamp_of(conversation.began)
            deadline = sent.at + timedelta(seconds=conversation.deadline - conversation.began)
            self._facts.note(claim.id, sent_at=sent.at, sent_clock=sent.clock, deadline_at=deadline)

        conversation = self._caller.conversation(claim.recipient, stamp)
        parts = await self._caller.ask(conversation, claim, texts)
        if conversation.began:
            stamp()
        if isinstance(parts, ExchangeFailed):
            return self._ended(claim, timezone.now(), parts)
        received, noticed_at = _stamp_of(conversation.arrived), timezone.now()
        self._unrecorded.append(noticed_at)
        try:
            failure = self._record(claim, conversation, received, await self._digest(claim, parts, texts))
        except Exception as error:
            failure = as_failure(error)
        finally:
            self._unrecorded.remove(noticed_at)
        return self._ended(claim, received.at, failure)

    async def _digest(self, claim: Claim, parts: list[Part], texts: Texts) -> Digest:
        target = claim.recipient.target
        if sum(len(part.body) for part in parts) <= DIGESTED_ON_THE_LOOP and not any(part.encoding for part in parts):
            return digest(target.protocol, parts, texts, target.types)
        async with self._turns[claim.recipient.entry_id]:
            return await elsewhere(digest, target.protocol, parts, texts, target.types)

    def _record(self, claim: Claim, talk: Conversation, received: Stamp, read: Digest) -> ExchangeFailed | None:
        failure = ExchangeFailed(read.cause, read.detail) if read.cause else None
        verdict = Response.Verdict.UNREADABLE if failure else Response.Verdict.ACCEPTED
        if talk.arrived > talk.deadline:
            verdict, failure = Response.Verdict.LATE, ExchangeFailed(Cause.NO_REPLY, "It came just after the deadline.")
        elif read.cause and read.cause not in UNUSABLE_RESULTS:
            return failure  # the server said that it has no result
        self._facts.replies.append(
            {
                "request": claim.id,
                "received_at": received.at,
                "received_clock": received.clock,
                "verdict": verdict,
                "format": claim.recipient.target.protocol,
                "compressed_body": read.compressed_body,
                "error": printable(read.detail),
                "reviewed": verdict != Response.Verdict.LATE,  # the others show in the request's outcome
            }
        )
        if talk.calls + talk.polls > 1:
            self._facts.pauses.append(
                Pauses(request_id=claim.id, calls=talk.calls, polls=talk.polls, ours=talk.ours, asked=talk.asked)
            )
        return failure

    def _ended(self, claim: Claim, at: datetime, failure: ExchangeFailed | None) -> ExchangeFailed | None:
        self._facts.note(claim.id, exchange_ended_at=at)
        if failure:
            self._facts.note(claim.id, failure=failure.cause, failure_detail=printable(failure.detail))
        return failure
