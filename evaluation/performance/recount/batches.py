"""What all stages of a recount use: the batch that a stage returns, and a consistent view of the database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.db import connection, transaction


class RecountBatch(NamedTuple):
    """One batch, computed outside any transaction. `write` runs in the transaction that saves the bookmark."""

    write: Callable[[], None] = lambda: None
    bookmark: object = None  # Where the stage goes on, or None if it is done.


class StaleBatch(Exception):
    """Raised by `write` if rows were added before the bookmark. The stage starts again from the given bookmark."""

    def __init__(self, bookmark: object) -> None:
        self.bookmark = bookmark


@contextmanager
def read_snapshot() -> Iterator[None]:
    """Make all reads in the block see the same state of the database, without blocking any writer."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        # `atomic` would take SQLite's one write lock.
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
