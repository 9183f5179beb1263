"""No code or template outside `textmining/tasks/` asks which task kind it has."""

import ast
import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest

from textmining.files.format import Content
from textmining.tasks import KINDS

ROOT = Path(__file__).parents[3]
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]["packages"]
# A protocol lists the kinds that it can carry, and the demo sets up tasks as an organizer would.
ALLOWED = ("textmining/tasks/", "textmining/protocols/", "metaserver/demo/")


def find_kind_literals(source):
    """A word such as "mentions" also names what a file holds, so it counts only where it is used as a kind."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and node.value in set(KINDS) - set(get_args(Content)):
            yield node.lineno
        elif isinstance(node, ast.Compare | ast.keyword):
            words = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
            if words & set(KINDS) and re.search(r"kinds?\b", ast.unparse(node)):
                yield node.lineno


@pytest.mark.parametrize(
    ("source", "is_found"),
    [('{"imt": 1}', True), ('task.kind == "events"', True), ('f(kind="mentions")', True), ('row["mentions"]', False)],
)
def test_the_search_tells_a_kind_from_a_layer(source, is_found):
    assert bool(list(find_kind_literals(source))) == is_found


def test_no_module_names_a_kind():
    names = re.compile(rf"\"({'|'.join(KINDS)})\"")
    found = []
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        name, source = path.relative_to(ROOT).as_posix(), path.read_text()
        if not name.startswith(ALLOWED) and "/migrations/" not in name and names.search(source):
            found += [f"{name}:{line}" for line in find_kind_literals(source)]

    assert found == []


def test_no_template_names_a_kind():
    comparison = re.compile(rf"kind(\.name)? *(==|!=|in|not in) *[\"']({'|'.join(KINDS)})\b")

    assert [path.name for path in (ROOT / "templates").rglob("*.html") if comparison.search(path.read_text())] == []
