"""Takes timestamps, and notices when the event loop stalls or the system clock jumps."""

import asyncio
import gc
import sys
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from scheduler.models import Gap
from textmining.http.client import raise_open_file_limit
from textmining.measurement.limits import MAX_CLOCK_STEP, MAX_STALL

# uvloop rounds a shorter sleep down to none, and a loop of those would spin.
TIMER_RESOLUTION = 0.001
_CHECK_EVERY = 0.1


class Timestamp(NamedTuple):
    """The wall clock decides verdicts, and the monotonic one measures durations."""

    at: datetime
    clock: int

    @classmethod
    def now(cls) -> "Timestamp":
        return cls(datetime.now(UTC), time.monotonic_ns())

    def earlier(self, seconds: float) -> "Timestamp":
        return Timestamp(self.at - timedelta(seconds=seconds), self.clock - round(seconds * 1e9))


class PendingGap(Struct):
    """A gap that is not stored yet."""

    starts_at: datetime
    ends_at: datetime
    reason: str
    server_id: int | None = None  # if it holds for one server only


class LoopMonitor:
    """Records a gap whenever this process's timestamps cannot be trusted."""

    def __init__(self) -> None:
        self._last = Timestamp.now()
        self._found: list[PendingGap] = []

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_EVERY)
            self.check(Timestamp.now())

    def check(self, now: Timestamp) -> None:
        last, self._last = self._last, now
        elapsed = timedelta(microseconds=(now.clock - last.clock) / 1000)
        if abs(now.at - last.at - elapsed) > MAX_CLOCK_STEP:
            instants = (last.at, last.at + elapsed, now.at - elapsed, now.at)
            self.add(PendingGap(min(instants), max(instants), Gap.Reason.CLOCK_STEP))
        elif elapsed > MAX_STALL:
            self.add(PendingGap(last.at, now.at, Gap.Reason.STALL))

    def add(self, *found: PendingGap) -> None:
        self._found += found

    def take(self) -> list[PendingGap]:
        self.check(Timestamp.now())
        found, self._found = self._found, []
        return found


async def sleep_until(instant: datetime) -> None:
    while (remaining := (instant - datetime.now(UTC)).total_seconds()) > 0:
        await asyncio.sleep(max(remaining, TIMER_RESOLUTION))


def prepare_timed_process() -> None:
    # The database thread may then keep the event loop from taking a timestamp for 1 ms rather than 5.
    sys.setswitchinterval(0.001)
    gc.freeze()
    gc.set_threshold(10_000)  # under load, collecting as often as usual would cost a tenth of the rate
    raise_open_file_limit()
