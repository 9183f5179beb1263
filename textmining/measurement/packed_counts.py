"""Stores a histogram's counts as bytes, so that many histograms can be joined and added up in one pass."""

from collections.abc import Mapping
from itertools import chain

import numpy as np

_NUMBER = np.dtype("<i4")


def pack_counts(counts: Mapping[int, int]) -> bytes:
    return np.fromiter(chain.from_iterable(counts.items()), _NUMBER, 2 * len(counts)).tobytes()


def unpack_counts(packed: bytes) -> dict[int, int]:
    """Add up any number of packed histograms that were joined end to end."""
    if not packed:
        return {}
    keys, counts = np.frombuffer(packed, _NUMBER).reshape(-1, 2).T
    sums = np.bincount(keys - (least := keys.min()), weights=counts)
    used = np.flatnonzero(sums)
    return dict(zip((used + least).tolist(), sums[used].astype(np.int64).tolist(), strict=True))
