"""Django's `migrate`, with a short cut for an empty database."""

from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from metaserver.schema import create_tables

_NARROWING = ("app_label", "fake", "plan", "check_unapplied", "prune")


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        if not any(options[name] for name in _NARROWING) and not connection.introspection.table_names():
            create_tables()
        super().handle(*args, **options)
