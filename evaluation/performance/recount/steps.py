"""What the stages of a recount share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.db import connection, transaction


class Step(NamedTuple):
    """One instalment, computed outside any transaction. `write` runs in the one that moves the bookmark."""

    write: Callable[[], None] = lambda: None
    bookmark: object = None  # None once the stage is done


class Overtaken(Exception):
    """Raised by `write` when rows came in behind the bookmark. The stage goes on from the one given here."""

    def __init__(self, bookmark: object) -> None:
        self.bookmark = bookmark


@contextmanager
def snapshot() -> Iterator[None]:
    """Every read within sees the database as of one instant, and holds up no writer."""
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
