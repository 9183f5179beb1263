"""Database locking for the periodic jobs."""

import time

from django.db import connection

from servers.models import Entry

_PAUSE = 0.01


def yield_write_lock() -> None:
    """Pause between transactions, so that the dispatcher and the gateway can get SQLite's one write lock."""
    if connection.vendor == "sqlite":
        time.sleep(_PAUSE)


def lock_entries(ids: set[int]) -> None:
    """Make other jobs on these entries wait until this transaction ends. New requests can still be stored."""
    list(Entry.objects.filter(pk__in=ids).order_by("pk").select_for_update(no_key=True).values_list("pk"))
