"""Runs a short challenge, and keeps its backup with what the product read from it.

python -m tests.support.make_backup_fixture VERSION
"""

import json
import sys
import tempfile
from pathlib import Path

from tests.support.installation import Installation
from tests.support.make_database_fixture import run_challenge
from tests.support.stored import BACKUPS, read_back

if __name__ == "__main__":
    path = BACKUPS / f"{sys.argv[1]}.backup"
    if path.exists():
        sys.exit(f"{path.name} exists, and a released fixture is never replaced.")
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder), {}) as installation:
        run_challenge(installation)
        installation.run("backup", path)
        path.with_suffix(".json").write_text(json.dumps(read_back(installation), indent=1) + "\n")
