"""A run is judged by when its last byte arrived, however long the site then takes to work on it."""

import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx

from tests.evaluation.runs.helpers import API, rows
from tests.support.installation import status_of, wait_for
from tests.support.stored import in_shell

RUNS = 12
SET_UP = """
import sys; sys.path.append({root!r})
from challenges.api_tokens import make_token
from tests.evaluation.runs.helpers import open_task
from tests.support.rows import make_challenge, make_dataset, make_entry
make_dataset(challenge := make_challenge())
open_task()
Task.objects.update(run_limit=20)
make_entry(challenge).server.team.members.add(user := User.objects.create_user("member@example.org"))
print(make_token(user, "test")[1])
"""


def test_runs_that_wait_for_a_busy_site_are_in_time_and_one_that_ends_late_is_not(installation, pytestconfig):
    installation.run("manage", "migrate")
    token = in_shell(installation, SET_UP.format(root=str(pytestconfig.rootpath))).strip()
    installation.start("web", "--port", installation.port)
    wait_for(lambda: status_of(f"{installation.url}/api/v1/challenges/"), "the site")
    path, headers = f"{API}corpora/test/upload-run/", {"Authorization": f"Bearer {token}"}

    def upload(right):
        files = {"files": ("run.tsv", rows("test", right))}
        return httpx.post(installation.url + path, files=files, headers=headers, timeout=60, trust_env=False)

    slow = httpx.Request("POST", installation.url + path, files={"files": ("run.tsv", rows("test", 30))})
    slow.headers.update(headers | {"Connection": "close"})
    head = f"POST {path} HTTP/1.1\r\n" + "".join(f"{name}: {value}\r\n" for name, value in slow.headers.items())
    slow_bytes = f"{head}\r\n".encode() + slow.read()

    with (
        closing(sqlite3.connect(installation.sqlite_file, isolation_level=None)) as database,
        ThreadPoolExecutor(RUNS) as pool,
        socket.create_connection(("127.0.0.1", installation.port), timeout=60) as slow_client,
    ):
        deadline = datetime.now(UTC) + timedelta(seconds=4)
        database.execute("UPDATE challenges_task SET ends_at = ?", [f"{deadline:%Y-%m-%d %H:%M:%S.%f}"])
        database.execute("BEGIN IMMEDIATE")  # every request that is worked on now waits for this lock
        slow_client.sendall(slow_bytes[:-1])
        replies = pool.map(upload, range(1, RUNS + 1))
        time.sleep((deadline - datetime.now(UTC)).total_seconds() + 0.2)
        slow_client.sendall(slow_bytes[-1:])
        database.execute("COMMIT")

        assert [(reply.status_code, reply.json().get("purpose")) for reply in replies] == [(202, "final")] * RUNS
        assert b"Final submission closed" in slow_client.makefile("rb").read()
