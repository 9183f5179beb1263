"""Compares a server's response time under low and high planned load."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from textmining.measurement.load_plan import STEPS_PER_DOUBLING, decode_rate
from textmining.scoring.results import ratio

# Low load takes levels from the bottom, and high load from the top, until each has this share of the requests.
SIDE_SHARE = 0.25


class LoadSums(Struct, frozen=True, array_like=True):
    """Sums over requests that are not excluded. The order of the fields is part of the database format."""

    requests: int = 0
    marks: int = 0  # the planned rates, each as `encode_rate` gives it
    answered: int = 0
    documents: int = 0
    seconds: float = 0
    forfeited: float = 0  # the deadlines of the requests that failed

    def __add__(self, other: "LoadSums") -> "LoadSums":
        return LoadSums(*map(operator.add, astuple(self), astuple(other)))

    @property
    def charged_time(self) -> float | None:
        """This is None for sums that an earlier release stored without deadlines, until they are recomputed."""
        if self.answered < self.requests and not self.forfeited:
            return None
        return (self.seconds + self.forfeited) / self.requests

    def figures(self) -> dict[str, float | None]:
        return {
            "rate": float(f"{decode_rate(self.marks / self.requests):.2g}"),
            "requests": self.requests,
            "answered": self.answered,
            "answered_share": self.answered / self.requests,
            "charged_time": self.charged_time,
            "art": ratio(self.seconds, self.answered, default=None),
            "time_per_document": ratio(self.seconds, self.documents, default=None),
        }


def build_load_sums(
    encoded_rate: int, documents: int, response_time: float | None, deadline: float
) -> dict[int, LoadSums]:
    """Return one request's sums under its level, which is the power of two nearest to its rate."""
    if response_time is None:
        sums = LoadSums(1, encoded_rate, forfeited=deadline)
    else:
        sums = LoadSums(1, encoded_rate, 1, documents, response_time)
    return {(encoded_rate + STEPS_PER_DOUBLING // 2) // STEPS_PER_DOUBLING: sums}


def add_loads(into: dict[int, LoadSums], loads: Mapping[int, LoadSums]) -> None:
    for level, sums in loads.items():
        into[level] = into[level] + sums if level in into else sums


def summarize_loads(loads: Mapping[int, LoadSums]) -> dict[str, Any] | None:
    """Return the comparison as `report --json` prints it. It needs at least two levels of load."""
    if not (levels := [loads[level] for level in sorted(loads)]):
        return None
    figures: dict[str, Any] = {"low": None, "high": None, "slowdown": None}
    if len(levels) > 1:
        wanted = SIDE_SHARE * _sum(levels).requests
        lowest = _take_levels(levels[:-1], wanted)
        low, high = _sum(lowest), _sum(_take_levels(levels[len(lowest) :][::-1], wanted))
        figures |= {"low": low.figures(), "high": high.figures()}
        if low.answered and low.charged_time and high.charged_time:
            figures["slowdown"] = high.charged_time / low.charged_time
    return figures | {"levels": [level.figures() for level in levels]}


def _take_levels(levels: Sequence[LoadSums], wanted: float) -> Sequence[LoadSums]:
    for taken in range(1, len(levels)):
        if _sum(levels[:taken]).requests >= wanted:
            return levels[:taken]
    return levels


def _sum(levels: Iterable[LoadSums]) -> LoadSums:
    return sum(levels, LoadSums())
