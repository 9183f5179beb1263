"""Restores a backup: it creates the tables as they were then, and fills them. The caller migrates afterwards."""

import io
from collections.abc import Iterable
from typing import IO, Any

from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from metaserver import environment
from metaserver.ops.backups.format import BackupError, Header, Rows, Table, read_frames, verify
from metaserver.ops.backups.tables import Migration, find_models, format_for_copy, get_columns

Models = dict[str, type[models.Model]]
_MIGRATIONS_TABLE = "django_migrations"
# An installation that was started but never used has rows in these, and is still empty.
HOUSEKEEPING = {
    _MIGRATIONS_TABLE,
    "auth_permission",
    "challenges_invitation",
    "challenges_ratecount",
    "django_content_type",
    "django_session",
    "documents_document",  # Ping's samples, where an earlier release stored them; any other comes with a corpus
    "scheduler_gap",
    "scheduler_pulse",
    "scheduler_watch",
}


class DatabaseInUse(Exception):
    pass


def restore(file: IO[bytes]) -> Header:
    """Restore the backup to an empty database. After a failure the database is still empty."""
    _require_empty()
    header, tables = verify(file)
    loader = MigrationLoader(connection)
    wanted = find_models(loader, header.migrations)
    shapes = {name: set(get_columns(model)) for name, model in wanted.items()}
    if {table.name: set(table.columns) for table in tables} != shapes:
        raise BackupError(f"Its tables are not those that its migrations make here. Release {header.release} made it.")
    if set(loader.applied_migrations) != set(header.migrations):
        _drop([*find_models(loader, list(loader.applied_migrations)), _MIGRATIONS_TABLE])
        _migrate_to(set(header.migrations))
    _fill(file, wanted)
    if header.secret_key:
        environment.replace_secret_key(header.secret_key)
    return header


def _require_empty() -> None:
    with connection.cursor() as cursor:
        for name in sorted(set(connection.introspection.table_names()) - HOUSEKEEPING):
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(name)} LIMIT 1")
            if cursor.fetchone():
                raise DatabaseInUse(
                    f"The database {connection.settings_dict['NAME']} is not empty: {name} has rows. "
                    "Restore to a new METASERVER_DATA_DIR or DATABASE_URL."
                )
        if connection.vendor == "postgresql":
            cursor.execute(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
                "AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
            )
            if cursor.fetchone()[0]:
                raise DatabaseInUse("Something else is connected to the database. Stop every role first.")


def _drop(tables: Iterable[str]) -> None:
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
        for name in tables:
            cursor.execute(f"DROP TABLE IF EXISTS {connection.ops.quote_name(name)}{cascade}")


def _migrate_to(applied: set[Migration]) -> None:
    executor = MigrationExecutor(connection)
    whole = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    wanted = [step for step in whole if (step[0].app_label, step[0].name) in applied]
    executor.migrate([], wanted)


def _fill(file: IO[bytes], tables: Models) -> None:
    place = ""
    try:
        with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
            for name in tables:  # a migration may have added rows, which the backup has too
                cursor.execute(f"DELETE FROM {connection.ops.quote_name(name)}")
            for frame in read_frames(file):
                if isinstance(frame, Table):
                    table, place = frame, f" of {frame.name}"
                elif isinstance(frame, Rows):
                    _insert(cursor, table, get_columns(tables[table.name]), frame.values)
            place = ""
            if connection.vendor == "postgresql":  # otherwise queries are planned as for empty tables
                cursor.execute(f"ANALYZE {', '.join(map(connection.ops.quote_name, tables))}")
            connection.check_constraints()
            # SQLite's sequences follow the inserted ids by themselves.
            for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
                cursor.execute(statement)
    except (DataError, IntegrityError) as error:
        raise BackupError(f"This database refuses a row{place}: {str(error).splitlines()[0]}") from None


def _insert(cursor: Any, table: Table, kinds: dict[str, str], rows: list[list[Any]]) -> None:
    quote = connection.ops.quote_name
    target = f"{quote(table.name)} ({', '.join(map(quote, table.columns))})"
    if connection.vendor == "postgresql":
        text = format_for_copy(rows, [kinds[column] for column in table.columns])
        with connection.wrap_database_errors:
            cursor.copy_expert(f"COPY {target} FROM STDIN", io.BytesIO(text.encode()), size=1024**2)
    else:
        cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(table.columns))})", rows)
