"""The time and memory that `backup` and `restore` take, as the number of requests grows.

TEST_DATABASE_URL=postgres://… python -m benchmarks.backup [REQUESTS...]
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.support.databases import postgres_database
from tests.support.installation import Installation
from tests.support.stored import BACKUPS

BODY_BYTES = 250  # about ten annotations, compressed
FIRST_ID = 1000


def multiply(database: Path, requests: int) -> None:
    """Copies of one answered request, each with its own instants and an incompressible body."""
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT {FIRST_ID} UNION ALL SELECT n + 1 FROM numbers LIMIT {requests})"
    instant = "strftime('%Y-%m-%d %H:%M:%f', 1800000000 + n * 1.3 + random() % 1000 / 1e4, 'unixepoch')"
    own = {"id": "n", "request_id": "n", "compressed_body": f"randomblob({BODY_BYTES})"}
    own |= dict.fromkeys(["planned_at", "sent_at", "deadline_at", "exchange_ended_at", "received_at"], instant)
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, model in (
            ("scheduler_request", "outcome = 'answered'"),
            ("scheduler_response", "verdict = 'accepted'"),
        ):
            columns = [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(own.get(column, f'"{column}"') for column in columns)
            source = f"numbers, (SELECT * FROM {table} WHERE {model} LIMIT 1)"
            connection.execute(f"{numbers} INSERT INTO {table} SELECT {values} FROM {source}")


def measure(what: str, installation: Installation, *arguments: object) -> None:
    began = time.monotonic()
    process = subprocess.Popen([*installation.command, *map(str, arguments)], env=installation.env)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit(f"{what} failed.")
    seconds, busy = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    print(
        f"  {what}: {seconds:.0f} s, {busy:.0f} s of its own processor time, {usage.ru_maxrss / 1024:.0f} MiB at most"
    )


def run(requests: int) -> None:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        source, file = Installation(Path(folder, "source"), {}), Path(folder, "all.backup")
        source.folder.mkdir()
        source.run("restore", BACKUPS / "0.1.0.backup")
        multiply(source.folder / "data" / "metaserver.sqlite3", requests)
        print(f"{requests:,} requests")
        measure("backup of SQLite", source, "backup", file)
        print(f"  file: {file.stat().st_size / 1e6:.0f} MB")
        measure("restore to SQLite", Installation(Path(folder, "sqlite"), {}), "restore", file)
        if url := os.environ.get("TEST_DATABASE_URL"):
            services = {"DATABASE_URL": stack.enter_context(postgres_database(url))}
            target = Installation(Path(folder, "postgresql"), services)
            measure("restore to PostgreSQL", target, "restore", file)
            measure("backup of PostgreSQL", target, "backup", file)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or [41_000, 410_000]):
        run(size)
