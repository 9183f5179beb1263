"""Every released database opens, whole, in this version."""

import json
import sqlite3
from contextlib import closing, nullcontext

import psycopg2
import pytest

from tests.support.installation import Installation, postgres_database
from tests.support.stored import FIXTURES, in_shell, read_back

CARRY_ON = """
import datetime, time_machine
from metaserver import jobs
from scheduler.models import Request, Watch
before = Request.objects.count()
with time_machine.travel(Watch.watermark() + datetime.timedelta(seconds=200)):
    for job in (jobs.PLANNING, *jobs.EVALUATION):
        job.run()
print(Request.objects.count() - before)
"""


def cut_to(shape, value):
    """Without the fields that later versions added."""
    if shape is None and isinstance(value, dict) and "micro" in value:
        return None  # `quality`, which the first release never scored
    if isinstance(shape, dict):
        return {name: cut_to(part, value[name]) for name, part in shape.items()}
    if isinstance(shape, list) and len(shape) == len(value):
        return [cut_to(*pair) for pair in zip(shape, value, strict=True)]
    return pytest.approx(value) if isinstance(value, float) else value


def tables_of(installation):
    """Without the order of columns, or the names that Django makes up."""
    queries = ["SELECT app, name FROM django_migrations"]
    if installation.env.get("DATABASE_URL"):
        queries += [
            """SELECT table_name, column_name, data_type, character_maximum_length, is_nullable, column_default,
                is_identity FROM information_schema.columns WHERE table_schema = 'public'""",
            r"SELECT regexp_replace(indexdef, 'INDEX \S+', '') FROM pg_indexes WHERE schemaname = 'public'",
            "SELECT conrelid::regclass::text, pg_get_constraintdef(oid) FROM pg_constraint",
            "SELECT relname, reloptions::text FROM pg_class WHERE reloptions IS NOT NULL",
            "SELECT tgname FROM pg_trigger WHERE NOT tgisinternal",
        ]
    else:
        queries += [
            'SELECT t.name, c.name, c.type, c."notnull", c.pk FROM sqlite_schema t, pragma_table_info(t.name) c',
            """SELECT t.name, i."unique", i.partial, (SELECT group_concat(name) FROM pragma_index_info(i.name))
                FROM sqlite_schema t, pragma_index_list(t.name) i""",
            'SELECT t.name, k."from", k."table" FROM sqlite_schema t, pragma_foreign_key_list(t.name) k',
        ]
    return {row for query in queries for row in installation.sql(query)}


@pytest.mark.parametrize("dump", sorted(FIXTURES.glob("*.sql")), ids=lambda path: path.stem)
def test_a_released_database_gives_the_same_results_and_carries_on(request, installation, dump):
    if dump.stem.endswith("postgresql"):
        installation.env["DATABASE_URL"] = request.getfixturevalue("postgres_url")
        with closing(psycopg2.connect(installation.env["DATABASE_URL"])) as connection, connection:
            connection.cursor().execute(dump.read_text())
    else:
        (installation.folder / "data").mkdir()
        with closing(sqlite3.connect(installation.folder / "data" / "metaserver.sqlite3")) as connection:
            connection.executescript(dump.read_text())
    expected = json.loads(dump.with_suffix(".json").read_text())

    found = read_back(installation)
    assert cut_to(expected, found) == expected
    silent = found["report"]["silent"]["quality"]
    assert silent["micro"]["tp"] == 0 < silent["micro"]["fn"]
    assert int(in_shell(installation, CARRY_ON)) >= 9

    # A new installation's tables are made in one step.
    (folder := installation.folder / "new").mkdir()
    with postgres_database(url) if (url := installation.env.get("DATABASE_URL")) else nullcontext("") as new_url:
        (new := Installation(folder, {"DATABASE_URL": new_url})).run("manage", "migrate")
        assert tables_of(new) ^ tables_of(installation) == set()
