"""Fixtures that write small files and run the `score` command on them."""

import json

import pytest
from click.testing import CliRunner

from metaserver.cli import main


@pytest.fixture
def oracles(corpora):
    return corpora.parent / "oracles"


@pytest.fixture
def write(tmp_path):
    """Saves rows as a tab-separated file. A row's cells are given with spaces between them, or as they should be."""

    def write(name, *rows):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        text = "".join(
            (row if "\t" in row or "|t|" in row or "|a|" in row else row.replace(" ", "\t")) + "\n" for row in rows
        )
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def command():
    return lambda *arguments: CliRunner().invoke(main, ["score", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def figures(command):
    def figures(*arguments):
        result = command(*arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return figures
