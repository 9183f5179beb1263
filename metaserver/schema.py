"""Today's tables, made in one step. Replaying every migration on an empty database takes several seconds."""

from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

# What migrations set and no model states. A test compares the result with a migrated database.
_POSTGRESQL_SETTINGS = ("ALTER TABLE scheduler_request SET (autovacuum_vacuum_scale_factor = 0.01)",)


def create_tables() -> None:
    """In one transaction, with the record that every migration is applied."""
    recorder, loader = MigrationRecorder(connection), MigrationLoader(None)
    migrations = loader.disk_migrations
    models: list[Any] = [recorder.Migration, *loader.project_state().apps.get_models()]
    with connection.schema_editor() as editor:
        for model in models:
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        for statement in _POSTGRESQL_SETTINGS if connection.vendor == "postgresql" else ():
            editor.execute(statement)
        recorder.migration_qs.bulk_create(recorder.Migration(app=app, name=name) for app, name in sorted(migrations))
