"""Small files that were once misread. Each folder's case.json has a command and what it must print."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from metaserver.cli import main

FOLDER = Path(__file__).parents[2] / "fixtures" / "cases"
CASES = sorted(path.name for path in FOLDER.iterdir() if path.is_dir())


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_its_expected_result(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER / name, tmp_path / name))
    case = json.loads(Path("case.json").read_text())

    result = CliRunner().invoke(main, case["argv"])

    assert result.exit_code == case["exit"], result.output
    assert case.get("stdout_contains") or case["files"]
    for expected in case.get("stdout_contains", []):
        assert expected in result.stdout
    for path, expected in case.get("files", {}).items():
        assert Path(path).read_text() == expected
