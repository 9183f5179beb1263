"""Habits that every sweep shares."""

import time

from django.db import connection

from servers.models import Entry

_PAUSE = 0.01


def breathe() -> None:
    """Call between transactions: SQLite has one write lock and no queue, and the timed roles need it too."""
    if connection.vendor == "sqlite":
        time.sleep(_PAUSE)


def lock_entries(ids: set[int]) -> None:
    """Within a transaction, make other sweeps over these entries wait. It does not block new facts about them."""
    list(Entry.objects.filter(pk__in=ids).order_by("pk").select_for_update(no_key=True).values_list("pk"))
