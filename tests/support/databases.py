"""Databases for tests. Migrating takes longer than most tests, so they are copied from a migrated template.

A template is named after a digest of the migrations, and is kept for later runs. It is safe to delete.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
import uuid
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import psycopg2

ROOT = Path(__file__).parents[2]


def url_with_name(url, name):
    return urlsplit(url)._replace(path=name).geturl()


def execute(url, statement):
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        (cursor := connection.cursor()).execute(statement)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def postgres_database(url, *, migrated=False):
    """Give the URL of a new database on the server at `url`, and drop it afterwards."""
    name = f"metaserver_{uuid.uuid4().hex}"
    execute(url, f"CREATE DATABASE {name} TEMPLATE {postgres_template(url) if migrated else 'DEFAULT'}")
    try:
        yield url_with_name(url, name)
    finally:
        execute(url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@cache
def postgres_template(url):
    with _template_lock() as name:
        if not execute(url, f"SELECT 1 FROM pg_database WHERE datname = '{name}'"):
            with postgres_database(url) as draft:
                _migrate(draft)
                execute(url, f"ALTER DATABASE {urlsplit(draft).path.lstrip('/')} RENAME TO {name}")
    return name


@cache
def sqlite_template():
    with _template_lock() as name:
        path = Path(tempfile.gettempdir(), f"{name}.sqlite3")
        if not path.exists():
            with tempfile.TemporaryDirectory() as folder:
                _migrate(f"sqlite:///{folder}/draft.sqlite3")
                Path(folder, "draft.sqlite3").rename(path)
    return path


@contextmanager
def _template_lock():
    """Give the template's name. One test process makes the template while the others wait."""
    sources = [ROOT / "requirements.lock", *sorted(ROOT.glob("*/migrations/*.py"))]
    digest = hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in sources)).hexdigest()
    name = f"metaserver_template_{os.getuid()}_{digest[:16]}"
    with Path(tempfile.gettempdir(), f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield name


def _migrate(url):
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"DATABASE_URL": url, "METASERVER_DATA_DIR": folder}
        command = [sys.executable, "manage.py", "migrate", "--settings=metaserver.settings", "--skip-checks", "-v0"]
        subprocess.run(command, cwd=ROOT, env=env, check=True)
