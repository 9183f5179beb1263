"""Asking every approved server for its state, on a steady beat that no slow reply shifts."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from scheduler.dispatcher.caller import Caller
from scheduler.dispatcher.store import Facts, Recipient
from scheduler.runtime.clock import sleep_until
from textmining.http.causes import OUR_FAULTS, Cause, ExchangeFailed, printable
from textmining.measurement.limits import MAX_LATENESS
from textmining.protocols.base import ServerState

_LOOK_AHEAD = timedelta(seconds=0.2)
_GOLDEN_RATIO = 0.618034


class Heartbeats:
    def __init__(self, caller: Caller, facts: Facts) -> None:
        self._caller, self._facts = caller, facts
        self._last: dict[int, datetime] = {}

    def due(self, monitored: Mapping[int, Recipient]) -> Iterator[tuple[Recipient, datetime]]:
        now = timezone.now()
        for id, recipient in monitored.items():
            instant = self._last[id] + timedelta(seconds=recipient.heartbeat) if id in self._last else None
            if instant is None or now - instant > MAX_LATENESS:
                instant = now + timedelta(seconds=id * _GOLDEN_RATIO % 1)  # spread over a second
            elif instant > now + _LOOK_AHEAD:
                continue
            self._last[id] = instant
            yield recipient, instant

    async def beat(self, recipient: Recipient, instant: datetime) -> None:
        await sleep_until(instant)
        key = recipient.entry_id, instant
        started: dict[str, Any] = {"interval": recipient.heartbeat, "allowance": recipient.allowance}
        self._facts.heartbeats[key] = started
        result: dict[str, Any]
        if recipient.stopped:
            result = {"failure": recipient.stopped}
        elif isinstance(state := await self._state(recipient), ExchangeFailed):
            result = {"failure": state.cause, "detail": printable(state.detail), "reviewed": state.cause in OUR_FAULTS}
        else:
            result = {"detail": state.state}
        self._facts.heartbeats[key] = started | result | {"finished_at": timezone.now()}

    async def _state(self, recipient: Recipient) -> ServerState | ExchangeFailed:
        was_at_work, state = self._caller.is_at_work(recipient.entry_id), await self._caller.get_state(recipient)
        # A server with one thread accepts nothing meanwhile, so our own heartbeats fill its backlog.
        if was_at_work and isinstance(state, ExchangeFailed) and state.cause == Cause.CONNECT_TIMEOUT:
            return ExchangeFailed(Cause.UNOBSERVED, "It was at work on a document of its queue.")
        return state
