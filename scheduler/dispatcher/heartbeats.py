"""Sends every approved server its health checks at a fixed interval, however slowly it replies."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from scheduler.dispatcher.sender import Sender
from scheduler.dispatcher.store import Recipient, WriteBuffer
from scheduler.runtime.clock import sleep_until
from textmining.http.causes import OUR_FAULTS, ExchangeFailed, make_printable
from textmining.measurement.limits import MAX_LATENESS

_LOOK_AHEAD = timedelta(seconds=0.2)
_GOLDEN_RATIO = 0.618034


class HealthChecker:
    def __init__(self, sender: Sender, writes: WriteBuffer) -> None:
        self._sender, self._writes = sender, writes
        self._last: dict[int, datetime] = {}

    def due(self, monitored: Mapping[int, Recipient]) -> Iterator[tuple[Recipient, datetime]]:
        now = timezone.now()
        for id, recipient in monitored.items():
            instant = self._last[id] + timedelta(seconds=recipient.heartbeat) if id in self._last else None
            if instant is None or now - instant > MAX_LATENESS:
                instant = now + timedelta(seconds=id * _GOLDEN_RATIO % 1)  # spreads them over a second
            elif instant > now + _LOOK_AHEAD:
                continue
            self._last[id] = instant
            yield recipient, instant

    async def beat(self, recipient: Recipient, instant: datetime) -> None:
        await sleep_until(instant)
        key = recipient.entry_id, instant
        started: dict[str, Any] = {"interval": recipient.heartbeat, "allowance": recipient.allowance}
        self._writes.heartbeats[key] = started
        result: dict[str, Any] = {"failure": recipient.stopped}
        if not recipient.stopped:
            state = await self._sender.get_channel(recipient).check_health(recipient)
            if isinstance(state, ExchangeFailed):
                is_ours = state.cause in OUR_FAULTS
                result = {"failure": state.cause, "detail": make_printable(state.detail), "reviewed": is_ours}
            else:
                result = {"detail": state.state}
        self._writes.heartbeats[key] = started | result | {"finished_at": timezone.now()}
