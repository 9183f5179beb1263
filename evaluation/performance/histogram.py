"""Durations in logarithmic buckets: they add up across hours and give any percentile within half a percent."""

import math
from collections.abc import Iterator

from msgspec import Struct, field

GROWTH = 1.01
_SMALLEST = 1e-6


class Histogram(Struct, omit_defaults=True):
    counts: dict[int, int] = field(default_factory=dict)
    least: float | None = None
    most: float | None = None

    def add(self, seconds: float) -> None:
        bucket = math.ceil(math.log(max(seconds, _SMALLEST), GROWTH))
        self.merge(Histogram({bucket: 1}, seconds, seconds))

    def merge(self, other: "Histogram") -> None:
        if other.least is None or other.most is None:
            return
        for bucket, count in other.counts.items():
            self.counts[bucket] = self.counts.get(bucket, 0) + count
        self.least = other.least if self.least is None else min(self.least, other.least)
        self.most = other.most if self.most is None else max(self.most, other.most)

    def percentile(self, percent: int) -> float | None:
        """By nearest rank: the least value that this share of the values does not exceed."""
        if self.least is None or self.most is None or not self.counts:
            return None
        rank = -(-percent * sum(self.counts.values()) // 100)
        for bucket in sorted(self.counts):
            if (rank := rank - self.counts[bucket]) <= 0:
                return self._value(bucket)
        return self.most

    def values(self) -> Iterator[tuple[float, int]]:
        """A duration that stands for each bucket, with its count."""
        return ((self._value(bucket), count) for bucket, count in self.counts.items())

    def _value(self, bucket: int) -> float:
        assert self.least is not None and self.most is not None
        return min(max(2 * GROWTH**bucket / (GROWTH + 1), self.least), self.most)
