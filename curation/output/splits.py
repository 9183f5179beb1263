"""Divides documents into training, development and test sets."""

from collections.abc import Sequence
from hashlib import sha256

SETS = ("training", "development", "test")


def split_documents(names: Sequence[str], shares: Sequence[int], seed: int) -> dict[str, list[int]]:
    """The positions in each set, given percentages that add up to 100.

    Documents are shuffled by a hash of the seed and their id, which no release of Python can change. Sizes are rounded
    by largest remainder.
    """
    order = sorted(range(len(names)), key=lambda each: sha256(f"{seed}:{names[each]}".encode()).digest())
    sizes = [len(names) * share // 100 for share in shares]
    by_remainder = sorted(range(len(SETS)), key=lambda index: (len(names) * shares[index] % 100, index), reverse=True)
    for index in by_remainder[: len(names) - sum(sizes)]:
        sizes[index] += 1
    return {
        name: sorted(order[sum(sizes[:index]) : sum(sizes[: index + 1])])
        for index, name in enumerate(SETS)
        if shares[index]
    }
