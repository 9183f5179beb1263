"""Every released database opens, whole, in this version."""

import json
import sqlite3
from contextlib import closing

import psycopg2
import pytest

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


@pytest.mark.parametrize("dump", sorted(FIXTURES.glob("*.sql")), ids=lambda path: path.stem)
def test_a_released_database_gives_the_same_results_and_carries_on(new_installation, dump):
    installation = new_installation(dump.stem.rpartition("-")[2])
    if dump.stem.endswith("postgresql"):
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
