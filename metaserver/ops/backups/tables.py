"""Finds the tables that a set of migrations creates, and converts their values to a form for both databases.

Columns are copied as they are stored, without the models' own conversions, which a later release may change.
"""

from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.db import models
from django.db.migrations.loader import MigrationLoader

from metaserver.ops.backups.format import BackupError

Migration = tuple[str, str]
_AS_THEY_ARE = {type(None), bool, int, float, str, bytes, memoryview}


def find_models(loader: MigrationLoader, applied: Collection[Migration]) -> dict[str, type[models.Model]]:
    """Return the models that these migrations create, by table name. Many-to-many tables are included."""
    squashed = {each for migration in loader.replacements.values() for each in migration.replaces}
    if unknown := sorted(set(applied) - set(loader.graph.nodes) - squashed):
        app, name = unknown[0]
        raise BackupError(f"The data is from a later release: this one lacks the migration {app}.{name}.")
    nodes = [each for each in applied if each in loader.graph.nodes]
    found = loader.graph.make_state(nodes, real_apps=loader.unmigrated_apps).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if model._meta.managed and not model._meta.proxy}


def get_columns(model: type[models.Model]) -> dict[str, str]:
    """Return the field type of each column that is not generated."""
    fields = (field for field in model._meta.local_fields if field.concrete and not field.generated)
    return {str(field.column): field.get_internal_type() for field in fields}


def to_portable(value: Any) -> Any:
    """Convert a value to what SQLite would store. JSON stays text, so that its null differs from SQL's."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, datetime):
        return str(value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value)
    if isinstance(value, timedelta):
        return value // timedelta(microseconds=1)
    if isinstance(value, UUID):
        return value.hex
    if isinstance(value, date | time | Decimal):
        return str(value)
    raise BackupError(f"A backup cannot hold a value of the type {type(value).__name__}.")


def format_for_copy(rows: list[list[Any]], kinds: list[str]) -> str:
    """Format rows for PostgreSQL's COPY. Times need no zone, because Django's connections use UTC."""
    units = [" microseconds" if kind == "DurationField" else "" for kind in kinds]
    return "".join("\t".join(map(_format_cell, row, units)) + "\n" for row in rows)


def _format_cell(value: Any, unit: str) -> str:
    if value is None:
        return r"\N"
    if isinstance(value, str):
        return value.replace("\\", r"\\").replace("\t", r"\t").replace("\n", r"\n").replace("\r", r"\r")
    if isinstance(value, bytes):
        return rf"\\x{value.hex()}"
    return f"{value}{unit}"
