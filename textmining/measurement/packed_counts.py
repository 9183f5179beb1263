"""Counts as bytes. Joined end to end they add up in one pass, so full histograms read about as fast as empty ones."""

from collections.abc import Mapping
from itertools import chain

import numpy as np

_NUMBER = np.dtype("<i4")


def pack(counts: Mapping[int, int]) -> bytes:
    return np.fromiter(chain.from_iterable(counts.items()), _NUMBER, 2 * len(counts)).tobytes()


def unpack(packed: bytes) -> dict[int, int]:
    """Of any number of packed counts, joined."""
    if not packed:
        return {}
    keys, counts = np.frombuffer(packed, _NUMBER).reshape(-1, 2).T
    sums = np.bincount(keys - (least := keys.min()), weights=counts)
    used = np.flatnonzero(sums)
    return dict(zip((used + least).tolist(), sums[used].astype(np.int64).tolist(), strict=True))
