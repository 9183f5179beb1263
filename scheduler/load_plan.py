"""Which documents go out when: a pure function of the load, its seed and the occurrence.

Chance comes from hashes rather than a generator's state, so a plan resumes anywhere and is the same in every Python.
"""

import hashlib
import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

from msgspec import Struct

MAX_STAGGER = 0.005


class Load(Struct, frozen=True):
    pattern: str
    rate: float
    duration: float
    seed: str
    batch_min: int = 1
    batch_max: int = 1
    burst_size: int = 10
    ramp_from: float = 0

    def chance(self, *about: object) -> float:
        """A number in [0, 1) that depends only on the seed and `about`."""
        digest = hashlib.blake2b(repr((self.seed, *about)).encode(), digest_size=8).digest()
        return (int.from_bytes(digest) >> 11) / 2**53


class Position(Struct, frozen=True):
    """What the slots so far have used."""

    slot: int = 0
    offset: float = 0
    drawn: dict[str, int] = {}


class Slot(Struct, frozen=True):
    number: int
    offset: float
    provider: str
    first_draw: int
    draws: int
    after: Position


def _regular(load: Load, slot: int, previous: float) -> float:
    return slot / load.rate


def _irregular(load: Load, slot: int, previous: float) -> float:
    return previous - math.log1p(-load.chance("wait", slot)) / load.rate


def _burst(load: Load, slot: int, previous: float) -> float:
    return (slot - slot % load.burst_size) / load.rate


def _ramp(load: Load, slot: int, previous: float) -> float:
    """Where the integral of a rate that runs straight from `ramp_from` to `rate` reaches the slot's number."""
    if slot == 0:
        return 0
    squared_rate = load.ramp_from**2 + 2 * slot * (load.rate - load.ramp_from) / load.duration
    return math.inf if squared_rate < 0 else 2 * slot / (load.ramp_from + math.sqrt(squared_rate))


PATTERNS: dict[str, Callable[[Load, int, float], float]] = {
    "regular": _regular,
    "irregular": _irregular,
    "burst": _burst,
    "ramp": _ramp,
}


def slots(load: Load, pool_sizes: Mapping[str, int], position: Position) -> Iterator[Slot]:
    """The slots after a position. `pool_sizes` has each provider's number of documents."""
    # The margin keeps rounding from adding a slot at the very end.
    while (offset := PATTERNS[load.pattern](load, position.slot, position.offset)) < load.duration - 1e-9:
        number = position.slot
        provider = _provider(load, number, pool_sizes, position.drawn)
        wanted = load.batch_min + int(load.chance("batch", number) * (load.batch_max - load.batch_min + 1))
        first, draws = position.drawn.get(provider, 0), min(wanted, pool_sizes[provider])
        position = Position(number + 1, offset, {**position.drawn, provider: first + draws})
        yield Slot(number, offset, provider, first, draws, position)


def opening(load: Load, offset: float, drawn: Mapping[str, int]) -> Position:
    """The position of a plan that begins part of the way through its time, without walking there."""
    numbers = range(math.ceil(max(load.rate, load.ramp_from) * load.duration) + load.burst_size)
    first = bisect_left(numbers, offset, key=lambda slot: PATTERNS[load.pattern](load, slot, offset))
    return Position(first, offset, dict(drawn))


def advanced(
    load: Load, pool_sizes: Mapping[str, int], position: Position, offset: float, at_most: int | None = None
) -> Position:
    """The position after the slots before an offset."""
    for slot in islice(slots(load, pool_sizes, position), at_most):
        if slot.offset >= offset:
            break
        position = slot.after
    return position


def _provider(load: Load, slot: int, pool_sizes: Mapping[str, int], drawn: Mapping[str, int]) -> str:
    """Weighted by the documents left in this pass, so that all providers are used up before any starts again."""
    passes = min(drawn.get(provider, 0) // size for provider, size in pool_sizes.items()) + 1
    left = {provider: max(0, passes * size - drawn.get(provider, 0)) for provider, size in sorted(pool_sizes.items())}
    pick = int(load.chance("provider", slot) * sum(left.values()))
    for provider, documents in left.items():
        if (pick := pick - documents) < 0:
            return provider
    raise AssertionError("The provider that is furthest behind has documents left.")


def documents_of(load: Load, slot: Slot, pool_size: int) -> list[int]:
    """Indexes into the provider's pool. Every pass has one order, so no request names a document twice."""
    order = _shuffled(load, slot.provider, pool_size)
    return [order[draw % pool_size] for draw in range(slot.first_draw, slot.first_draw + slot.draws)]


@lru_cache(maxsize=16)
def _shuffled(load: Load, provider: str, size: int) -> list[int]:
    return sorted(range(size), key=lambda index: load.chance("order", provider, index))


def stagger(load: Load, slot: int, rank: int, entries: int) -> float:
    """An entry's delay within a slot. Turns rotate, so that none is always first; a burst stays together."""
    together = load.burst_size if load.pattern == "burst" else 1
    step = together * min(MAX_STAGGER, 1 / max(load.rate, load.ramp_from) / entries)
    return (rank + slot // together) % entries * step
