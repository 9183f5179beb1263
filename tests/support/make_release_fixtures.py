"""Runs the demo, and keeps what it stored as two database dumps and a backup, with the figures that they gave.

TEST_DATABASE_URL=... python -m tests.support.make_release_fixtures RELEASE

TEST_METASERVER_COMMAND names the `metaserver` command of the release, if that is not this checkout.
"""

import json
import lzma
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.databases import postgres_database
from tests.support.installation import Installation, wait_for
from tests.support.stored import RELEASES, demo_figures, every_table, in_shell

# The demo is stopped once it has done each of these, so that the fixtures stay small.
MILESTONES = (
    "evaluation_outage WHERE closed",
    "evaluation_alert",
    "evaluation_livescore",
    "scheduler_queue WHERE run_id IS NOT NULL",
)


def fill_every_table(installation):
    demo = installation.start("demo", *installation.ports, "--data-dir", installation.env["METASERVER_DATA_DIR"])
    wait_for(lambda: "Ctrl-C stops" in installation.log(), "the demo", timeout=300)
    wait_for(lambda: all(installation.sql(f"SELECT 1 FROM {each}") for each in MILESTONES), "its work", 300, every=1)
    installation.stop(demo)
    in_shell(installation, Path(__file__).with_name("remaining_rows.py").read_text())
    if empty := [name for name, rows in every_table(installation).items() if not rows]:
        sys.exit(f"Add rows to these tables in remaining_rows.py: {', '.join(empty)}")


def dump(installation):
    if url := installation.env.get("DATABASE_URL"):
        command = ["pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=100", url]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        # Only psql understands these two commands.
        return re.sub(r"(?m)^\\(un)?restrict \w+\n", "", text)
    with closing(sqlite3.connect(installation.sqlite_file)) as connection:
        return "".join(f"{line}\n" for line in connection.iterdump())


def make_fixtures(folder, sqlite, postgresql):
    fill_every_table(sqlite)
    sqlite.run("backup", folder / "all.backup")
    postgresql.run("restore", folder / "all.backup")  # the demo itself runs only on SQLite
    texts = {"sqlite.sql": dump(sqlite), "postgresql.sql": dump(postgresql)}
    texts["figures.json"] = json.dumps(demo_figures(sqlite))
    for name, text in texts.items():
        (folder / f"{name}.xz").write_bytes(lzma.compress(text.encode()))


def main(release):
    if (RELEASES / release).exists():
        sys.exit(f"{release} exists, and a released fixture is never replaced.")
    with tempfile.TemporaryDirectory() as scratch, postgres_database(os.environ["TEST_DATABASE_URL"]) as url:
        folders = [Path(scratch, name) for name in ("fixtures", "sqlite", "postgresql")]
        for folder in folders:
            folder.mkdir()
        with Installation(folders[1], {}) as sqlite:
            del sqlite.env["METASERVER_EUTILS_URL"]  # so that the demo starts its stand-in for PubMed
            make_fixtures(folders[0], sqlite, Installation(folders[2], {"DATABASE_URL": url}))
        shutil.copytree(folders[0], RELEASES / release)


if __name__ == "__main__":
    main(sys.argv[1])
