"""The task kinds of the example plug-in, once it is installed, work wherever a built-in kind does."""

import json
import os
import subprocess
import sys

import pytest
from django.test import Client
from django.urls import reverse

from challenges.models import Challenge, Task, User
from evaluation.runs.periodic_job import run_pending
from organizer.challenge_file.loader import apply_file
from tests.evaluation.runs.helpers import API, PAGES, read, upload
from tests.support.people import client_of
from tests.support.plugin import install_example
from textmining.tasks import KINDS

CHALLENGE = """
slug = "trial"
name = "Trial"

[[tasks]]
slug = "own"
kind = "{kind}"
options = {options}
published = true
test_starts = 2020-01-01T00:00:00Z

[[corpora]]
slug = "dev"
path = "dev.pubtator"
split = "development"
blinded = false

[[corpora]]
slug = "test"
path = "test.pubtator"
"""
ASPIRIN, HELPS = "0\t7\tAspirin\tPhrase", "8\t13\thelps\tPhrase"


def build_file(first_id, right=10, wrong=0):
    """Ten documents. The first `right` have the gold mention, and the first `wrong` have another."""
    lines = []
    for number in range(10):
        id = first_id + number
        lines += [f"{id}|t|Aspirin helps", f"{id}|a|Text {id}."]
        lines += [f"{id}\t{row}" for row, size in ((ASPIRIN, right), (HELPS, wrong)) if number < size]
        lines.append("")
    return "\n".join(lines).encode()


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return install_example(tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def installed(target, monkeypatch):
    """Make this process look for kinds again, as a new one would, and forget the plug-in afterwards."""
    monkeypatch.setattr(KINDS, "_items", dict(KINDS))
    monkeypatch.setattr(KINDS, "_is_loaded", False)
    monkeypatch.syspath_prepend(target)
    yield
    for name in [name for name in sys.modules if name.startswith("metaserver_example")]:
        del sys.modules[name]


def test_the_command_scores_with_the_plugins_scorer_measure_and_option(target, tmp_path):
    (tmp_path / "gold").write_bytes(build_file(100))
    (tmp_path / "run").write_bytes(build_file(100, right=8, wrong=2))

    def score(*flags):
        command = [sys.executable, "-m", "metaserver", "score", "highlights", tmp_path / "gold", tmp_path / "run"]
        return subprocess.check_output([*command, *flags], env=os.environ | {"PYTHONPATH": str(target)}, text=True)

    printed = json.loads(score("--titles-only", "--bootstrap", "--json"))

    assert printed["options"] == {"titles_only": True}
    assert printed["micro"]["jaccard"] == printed["bootstrap"]["value"] == 56 / 80
    assert "Jaccard index 0.7000 ± 0." in score("--bootstrap", "--details")


@pytest.mark.parametrize(
    ("kind", "options", "value"), [("keyphrases", "{}", 0.8), ("highlights", "{ titles_only = true }", 56 / 80)]
)
def test_a_challenge_runs_from_its_file_to_its_ranking(db, installed, tmp_path, kind, options, value):
    (tmp_path / "dev.pubtator").write_bytes(build_file(100))
    (tmp_path / "test.pubtator").write_bytes(build_file(200))
    (tmp_path / "challenge.toml").write_text(CHALLENGE.format(kind=kind, options=options))
    apply_file(tmp_path / "challenge.toml")
    challenge = Challenge.objects.get()
    member, organizer = (User.objects.create_user(f"{name}@example.org", is_organizer=True) for name in "ab")
    challenge.organizers.add(organizer)
    team = member.teams.create(name="Team")
    team.participations.create(challenge=challenge, approved_at=Task.objects.get().test_starts_at)
    member, organizer = client_of(member), client_of(organizer)

    gold = member.get(f"{API}datasets/dev/gold/").content
    assert b"Phrase" not in member.get(f"{API}datasets/test/texts/").content
    assert member.get(f"{API}datasets/test/gold/").status_code == 403

    perfect = upload(member, "dev", {"gold.jsonl": gold})
    upload(member, "dev", {"practice.pubtator": build_file(100, right=8, wrong=2)})
    upload(member, "test", {"final.pubtator": build_file(200, right=8, wrong=2)})
    Task.objects.update(results_published=True)
    run_pending()

    assert read(member, f"runs/{perfect['id']}/")["score"]["value"] == 1
    (row,) = read(Client(), "corpora/test/ranking/")["ranking"]
    assert row["value"] == pytest.approx(value) and row["sd"] > 0
    reports = {each["name"]: each["id"] for each in read(member, "corpora/dev/reports/")["results"]}
    report = f"reports/{reports['practice']}/"
    errors = read(member, f"{report}errors/")["results"]
    assert sorted(each["text"] for each in errors) == ["Aspirin", "Aspirin", "helps", "helps"]
    assert b"Aspirin" in member.get(f"{PAGES}{report}").content
    pages = [f"{report}{part}/" for part in ("terms", "errors", "documents", "document", "comparison")]
    pages += ["tasks/own/", f"runs/{perfect['id']}/", "corpora/dev/upload-run/", "corpora/test/ranking/"]
    assert [page for page in pages if member.get(PAGES + page).status_code != 200] == []
    form = organizer.get(reverse("edit-task", args=["trial", "own"])).content
    assert (b"Only titles are scored" in form) == (kind == "highlights")
