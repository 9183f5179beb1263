"""Splits a long list into batches that are small enough for one SQL query."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
# Older SQLite takes 999 values in a statement.
PER_QUERY = 900


def chunks(items: Iterable[T], size: int = PER_QUERY) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
