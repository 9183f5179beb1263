"""A PostgreSQL and a Redis that belong to one test or benchmark, which may therefore restart or flush them."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psycopg2
import redis

from metaserver.startup import find_free_port
from tests.support.installation import wait_for

_QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def postgres_programs():
    """The folder that holds initdb, or None. Debian keeps it off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).parent if found else None


def missing_programs():
    return [
        name
        for name, found in (("PostgreSQL", postgres_programs()), ("Redis", shutil.which("redis-server")))
        if not found
    ]


class Postgres:
    def __init__(self, fsync=True):
        self.port, self.programs, self._fsync = find_free_port("127.0.0.1"), postgres_programs(), fsync
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="metaserver-postgres-")
        # PostgreSQL refuses to run as root.
        self._user = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.getuid() == 0 else {}
        if self._user:
            shutil.chown(self._folder, "postgres")
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([self.programs / "initdb", *options, self._folder], check=True, cwd="/", **_QUIET, **self._user)
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = [
            "-D",
            self._folder,
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            *([] if self._fsync else ["-F"]),
        ]
        self._process = subprocess.Popen([self.programs / "postgres", *options], cwd="/", **_QUIET, **self._user)
        wait_for(self._answers, "PostgreSQL")

    def stop(self):
        """Stop the server as a crash would, without a checkpoint."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(30)

    def _answers(self):
        with suppress(psycopg2.OperationalError), closing(psycopg2.connect(self.url)):
            return True


class Redis:
    def __init__(self, *options):
        self._options = [str(option) for option in options]
        self.port = find_free_port("127.0.0.1")
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        self._process = subprocess.Popen(
            ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self._options], **_QUIET
        )
        wait_for(self._answers, "Redis")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def flush(self):
        with redis.Redis.from_url(self.url) as client:
            client.flushall()

    def _answers(self):
        with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return client.ping()


class SteppedClock:
    """A wall clock for the processes that get `environment`. Their monotonic clock is left alone."""

    LIBRARY = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)

    def __init__(self, folder):
        self._file, self._offset = folder / "clock", 0
        self.step(0)
        # libfaketime 0.9.10 fails the absolute monotonic wait that time.sleep makes, so they sleep another way.
        (folder / "sitecustomize.py").write_text(
            "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds) and None\n"
        )
        self.environment = {
            "LD_PRELOAD": str(self.LIBRARY),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # or every timed wait returns at once, and threads spin
            "PYTHONPATH": str(folder),
        }

    def step(self, seconds):
        self._offset += seconds
        (draft := self._file.with_suffix(".new")).write_text(f"{self._offset:+}\n")
        draft.replace(self._file)
