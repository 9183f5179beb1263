"""Writes a backup from one snapshot of the database, while the metaserver keeps running."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import IO, Any

from django.conf import settings
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from metaserver import environment
from metaserver.ops.backups.format import BackupError, End, Frame, Header, Rows, Table, write_frames
from metaserver.ops.backups.tables import find_models, get_columns, to_portable

MAX_ROWS_AT_ONCE = 1000
_BYTES_AT_ONCE = 1024**2


def save(file: IO[bytes]) -> int:
    """Back the database up as it is, without migrating it. Return the number of rows."""
    total = 0

    def frames(header: Header, tables: list[Table]) -> Iterator[Frame]:
        nonlocal total
        yield header
        for table in tables:
            yield table
            for rows in _read_batches(table):
                total += len(rows)
                yield Rows(rows)
        yield End(total)

    with _snapshot():
        loader = MigrationLoader(connection)
        if not (applied := sorted(loader.applied_migrations)):
            raise BackupError(f"Nothing is stored in {connection.settings_dict['NAME']}.")
        tables = [Table(name, list(get_columns(model))) for name, model in sorted(find_models(loader, applied).items())]
        header = Header(version("annotation-metaserver"), timezone.now(), applied, _generated_secret_key())
        write_frames(file, frames(header, tables))
    return total


def _generated_secret_key() -> str | None:
    path = environment.secret_key_file()
    return settings.SECRET_KEY if path.exists() and path.read_text() == settings.SECRET_KEY else None


@contextmanager
def _snapshot() -> Iterator[None]:
    """Open a read-only transaction that blocks no writer."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield
        else:
            cursor.execute("BEGIN DEFERRED")  # atomic() would take the one write lock
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")


def _read_batches(table: Table) -> Iterator[list[list[Any]]]:
    quote, wanted = connection.ops.quote_name, 1
    with connection.chunked_cursor() as cursor:
        cursor.execute(f"SELECT {', '.join(map(quote, table.columns))} FROM {quote(table.name)}")
        while stored := cursor.fetchmany(wanted):
            rows = [list(map(to_portable, row)) for row in stored]
            yield rows
            # Rows range from a few bytes to an uploaded corpus, so the batch follows their size.
            size = sum(len(value) for row in rows for value in row if type(value) in (str, bytes, memoryview))
            wanted = max(1, min(MAX_ROWS_AT_ONCE, 2 * wanted, wanted * _BYTES_AT_ONCE // (size + 1)))
