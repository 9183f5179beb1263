"""The order of a list of predictions, and what bc-evaluate demands of one."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from documents.formats.model import Label, Mention, Problem
from documents.formats.syntax import shown

Ranked = TypeVar("Ranked", Mention, Label)


def rank_of(item: Mention | Label) -> int | None:
    """A rank that is not a whole number is 0, which is out of range."""
    if isinstance(item, Label):
        return item.rank
    if not (written := item.attributes.get("rank")):
        return None
    digits = written.removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else 0


def positions(items: Sequence[Ranked], line_order: bool) -> list[float]:
    """A number for each item, lowest for the best: by rank, failing that by confidence, failing that by line."""
    if not line_order:
        ranks = [rank for item in items if (rank := rank_of(item)) is not None]
        if len(ranks) == len(items):
            return list(ranks)
        if any(item.score is not None for item in items):
            return [float("inf") if item.score is None else -item.score for item in items]
    return list(range(len(items)))


def in_order(items: Sequence[Ranked], name: Callable[[Ranked], str], line_order: bool) -> list[Ranked]:
    """Best first. Ties go by name as text, so the order of a file's lines changes nothing."""
    keys = list(zip(positions(items, line_order), map(name, items), strict=True))
    return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__)]


def repeats(items: Sequence[Ranked], keys: Sequence[Hashable]) -> Iterator[tuple[Ranked, Ranked]]:
    """Each item whose key an earlier one has, after that earlier one."""
    if len(set(keys)) == len(keys):
        return
    first: dict[Hashable, Ranked] = {}
    for item, key in zip(items, keys, strict=True):
        if key in first and key is not None:
            yield first[key], item
        first.setdefault(key, item)


def repeated(what: str, first: Mention | Label, again: Mention | Label, consequence: str = "") -> Problem:
    earlier = first.place.rpartition(", ")[2]
    return Problem(again.place, f"{what} is repeated{f' from {earlier}' if earlier else ''}{consequence}.")


def order_faults(items: Sequence[Ranked], within: str) -> Iterator[Problem]:
    """What bc-evaluate refuses in the ranks and confidences of one list."""
    ranks = [rank_of(item) for item in items]
    for item, rank in zip(items, ranks, strict=True):
        if rank is not None and rank < 1:
            written = rank if isinstance(item, Label) else shown(item.attributes["rank"])
            yield Problem(item.place, f"a rank must be a whole number of 1 or more, not {written}.")
        if item.score is not None and not 0 < item.score <= 1:
            yield Problem(item.place, f"a confidence must be above 0 and at most 1, not {item.score:g}.")
    for first, again in repeats(items, ranks):
        yield repeated(f"rank {rank_of(again)} of {within}", first, again)
