"""Small files that were once misread. Each folder's case.json has a command and what it must print."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from metaserver.cli import main

FOLDER = Path(__file__).parents[1] / "fixtures" / "cases"
CASES = [
    "bionlp-later-lines",
    "bionlp-rel-files",
    "bom-inside-joined-files",
    "brat-crlf-offsets",
    "brat-rewritten",
    "brat-text-bom",
    "mac-zip-accented-names",
    "pubannotation-passages",
    "pubmed-other-abstract",
    "pubmed-versions",
    "gene-corpus-identifiers",
    "joined-identifiers",
    "variant-id-rewritten",
    "variant-id-scored-in-pieces",
]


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
