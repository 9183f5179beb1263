"""The one rule by which scores are ranked, so that every table treats ties in the same way."""

import math
from collections.abc import Iterable


def find_rank(score: float, scores: Iterable[float]) -> int:
    """Return the rank of `score` among `scores`, highest first. Ties share a rank and skip the next: 1, 1, 3."""
    return 1 + sum(other > score and not _is_tie(other, score) for other in scores)


def _is_tie(first: float, second: float) -> bool:
    # The same numbers, added up in another order, give a sum with other last digits.
    return math.isclose(first, second, rel_tol=1e-10, abs_tol=1e-12)
