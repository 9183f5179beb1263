"""Runs a short challenge on each database, and keeps a dump with what the product read from it.

TEST_DATABASE_URL=... python -m tests.support.make_database_fixture VERSION
"""

import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.databases import postgres_database
from tests.support.fleet import ScriptedServer, challenge_for
from tests.support.installation import Installation, wait_for
from tests.support.stored import FIXTURES, in_shell, read_back

PEOPLE_AND_PING = """
from scheduler.pings import start_ping
Team.objects.earliest("pk").members.add(User.objects.create_user("member@example.org", "fixture"))
start_ping(Entry.objects.earliest("pk"), "patents")
"""


def run_challenge(installation):
    steady, failing = (ScriptedServer(name, installation.gateway_url, delay=0.1) for name in ("steady", "failing"))
    silent = ScriptedServer("silent", installation.gateway_url, calls_back=False)
    challenge = challenge_for([steady, failing, silent], duration=10, rate=1, batch=[1, 2])
    # Still under way in the dump, so that its plan is carried on by a later version.
    challenge["windows"].append({"slug": "long", "corpora": ["patents"], "duration": 3e7, "rate": 0.02})
    serve = installation.serve()
    installation.apply(challenge)
    in_shell(installation, PEOPLE_AND_PING)
    wait_for(lambda: len(silent.jobs) >= 3, "traffic", every=0.02)
    silent.call_back(list(silent.jobs)[-1], b"[unreadable")
    failing.go_down()
    time.sleep(4)
    failing.come_up()
    installation.settled("trial", 11)
    installation.stop(serve)


def dump(installation):
    if url := installation.env.get("DATABASE_URL"):
        command = ["pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=100", url]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return re.sub(r"(?m)^(--.*|\\.*|)\n", "", text)  # comments and psql's own commands
    with closing(sqlite3.connect(installation.folder / "data" / "metaserver.sqlite3")) as connection:
        return "".join(f"{line}\n" for line in connection.iterdump())


def make(name, services):
    if (FIXTURES / f"{name}.sql").exists():
        sys.exit(f"{name} exists, and a released fixture is never replaced.")
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder), services) as installation:
        run_challenge(installation)
        (FIXTURES / f"{name}.sql").write_text(dump(installation))
        (FIXTURES / f"{name}.json").write_text(json.dumps(read_back(installation), indent=1) + "\n")


if __name__ == "__main__":
    with postgres_database(os.environ["TEST_DATABASE_URL"]) as own_url:
        make(f"{sys.argv[1]}-sqlite", {})
        make(f"{sys.argv[1]}-postgresql", {"DATABASE_URL": own_url})
