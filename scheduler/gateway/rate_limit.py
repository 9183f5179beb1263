"""Limits the calls that belong to no open request, so that one team's runaway loop cannot slow down another team."""

import asyncio
import time

PER_SECOND = 50
BURST = 500
BYTES_PER_CALL = 64 * 1024
# A refusal is delayed by this many seconds, because a loop that is refused at once just calls again sooner.
REFUSAL_DELAY = 0.25
MAX_CALLERS = 10_000


class TooManyCalls(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"Too many calls that serve no open request: the limit is {PER_SECOND} a second. "
            "Look for a loop that repeats a fetch or a callback."
        )


class RateLimiter:
    def __init__(self) -> None:
        self._free_at: dict[object, float] = {}

    async def admit(self, caller: object) -> None:
        if self._free_at.get(caller, 0) - time.monotonic() > BURST / PER_SECOND:
            await asyncio.sleep(REFUSAL_DELAY)
            raise TooManyCalls
        self.charge(caller, BYTES_PER_CALL)

    def charge(self, caller: object, size: int) -> None:
        now = time.monotonic()
        busy_until = max(now, self._free_at.pop(caller, now))
        self._free_at[caller] = busy_until + size / BYTES_PER_CALL / PER_SECOND
        if len(self._free_at) > MAX_CALLERS:
            del self._free_at[next(iter(self._free_at))]  # the one that called longest ago
