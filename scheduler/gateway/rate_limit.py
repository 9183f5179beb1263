"""The limit on calls that serve no open request, so that one team's runaway loop cannot slow another's fetches.

Work that we asked for is not limited. Where a refused fetch may have been such work, its request is void.
"""

import asyncio
import time

PER_SECOND = 50
BURST = 500
BYTES_PER_CALL = 64 * 1024
# A loop that gets its refusal at once only comes back sooner.
REFUSAL_DELAY = 0.25
MAX_CALLERS = 10_000


class TooManyCalls(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"Too many calls that serve no open request: the limit is {PER_SECOND} a second. "
            "Look for a loop that repeats a fetch or a callback."
        )


class Waste:
    def __init__(self) -> None:
        self._paid_off_at: dict[object, float] = {}

    async def admit(self, caller: object) -> None:
        if self._paid_off_at.get(caller, 0) - time.monotonic() > BURST / PER_SECOND:
            await asyncio.sleep(REFUSAL_DELAY)
            raise TooManyCalls
        self.charge(caller, BYTES_PER_CALL)

    def charge(self, caller: object, size: int) -> None:
        now = time.monotonic()
        owed_until = max(now, self._paid_off_at.pop(caller, now))
        self._paid_off_at[caller] = owed_until + size / BYTES_PER_CALL / PER_SECOND
        if len(self._paid_off_at) > MAX_CALLERS:
            del self._paid_off_at[next(iter(self._paid_off_at))]  # the one that called longest ago
