"""A dataset's table as it is stored. It names runs by id, so that it follows a team's change of name."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

_ROUNDING = 1e-12


class Row(Struct):
    run: int
    rank: int
    group: int
    within: tuple[int, int]
    value: float
    sd: float
    interval: tuple[float, float]
    headline: dict[str, float | None]
    runs: int  # of its team, of which this is the best


class Difference(Struct):
    better: int
    worse: int
    difference: float
    interval: tuple[float, float]
    p_value: float


class Place(NamedTuple):
    rank: int
    among: int  # teams in the table
    within: tuple[int, int]  # the best and worst rank that it would take within two of its deviations


class Standings(Struct):
    """Every figure in it has the one basis."""

    basis: str
    gold_version: int
    measure: str
    made_at: datetime
    samples: int
    seed: int
    documents: int
    rows: list[Row]
    differences: list[Difference]
    considered: list[int]

    def place_of(self, value: float, sd: float) -> Place:
        """Of a run that is not in the table, which stays as it is."""

        def rank_at(score: float) -> int:
            return 1 + sum(row.value > score + _ROUNDING for row in self.rows)

        return Place(rank_at(value), len(self.rows), (rank_at(value + 2 * sd), rank_at(value - 2 * sd)))
