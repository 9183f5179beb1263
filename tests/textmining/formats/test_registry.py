"""Formats describe themselves truthfully, and no other code keeps a list of them."""

import ast
import tomllib
from pathlib import Path

import pytest

from textmining.files.format import FORMATS, Format, list_writable
from textmining.files.loader import load
from textmining.files.sources import Upload
from textmining.files.writer import write
from textmining.model import Collection, Document, Event, Label, Mention, Relation, title_and_abstract
from textmining.registry import PluginError

ROOT = Path(__file__).parents[3]
# `format.py` names the default formats. `options.py` names official scorers, some of which are called like a format.
MAY_NAME_FORMATS = ("textmining/formats/", "textmining/files/format.py", "textmining/scoring/options.py")
# These are also the name of a protocol, and an ordinary word.
AMBIGUOUS = {"pubannotation", "text"}


def find_named_formats(source):
    """Return the names of formats that the code spells out. An ambiguous one counts only beside `format`."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and node.value in FORMATS.keys() - AMBIGUOUS:
            found.add(node.value)
        elif isinstance(node, ast.Compare) and ast.unparse(node.left).endswith("format"):
            found |= {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)} & AMBIGUOUS
    return found


def test_no_other_code_names_a_format():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["root_packages"]
    paths = [path.relative_to(ROOT).as_posix() for package in packages for path in (ROOT / package).rglob("*.py")]
    checked = [path for path in paths if not path.startswith(MAY_NAME_FORMATS) and "/migrations/" not in path]

    found = {path: find_named_formats((ROOT / path).read_text()) for path in checked}

    assert {path: names for path, names in found.items() if names} == {}
    assert find_named_formats('a = ("conll", "text"); b = run.format == "pubannotation"') == {"conll", "pubannotation"}


@pytest.mark.parametrize("name", list_writable())
def test_a_format_holds_exactly_what_it_declares(name):
    document = Document("7", title_and_abstract("Aspirin cures pain.", "It binds COX."))
    document.mentions = [
        Mention(0, [(0, 7)], "Aspirin", "Chemical", ["D1"], id="T1", attributes={"origin": "manual"}),
        Mention(0, [(8, 13)], "cures", "Cure", id="T2"),
        Mention(0, [(14, 18)], "pain", "Disease", ["D2"], id="T3"),
        Mention(0, [], "fever", "Disease", id="T4"),
    ]
    document.relations = [
        Relation("Treats", [("Arg1", "T1"), ("Arg2", "T3")]),
        Relation("CID", [("", "D1"), ("", "D2")]),
    ]
    document.events = [Event("E1", "Cure", "T2", [("Theme", "T3")])]
    document.labels = [Label("relevant")]

    [back] = load(Upload("file", write(Collection([document]), name).data)).documents

    kept = {
        "texts": back.has_text or FORMATS[name].has_separate_texts,
        "mentions": back.mentions,
        "identifiers": any(each.identifiers for each in back.mentions),
        "attributes": any("origin" in each.attributes for each in back.mentions),
        "concepts": any(not each.spans for each in back.mentions),
        "relations": back.relations,
        "events": back.events,
        "labels": back.labels,
    }
    assert {content for content, is_kept in kept.items() if is_kept} == FORMATS[name].holds


@pytest.mark.parametrize(("name", "message"), [("My format", "lower-case letters"), ("pubtator", "it is taken")])
def test_a_format_with_an_unusable_name_is_refused(name, message):
    with pytest.raises(PluginError, match=message):
        type("Mine", (Format,), {"name": name})
