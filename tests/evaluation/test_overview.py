"""Tests the organizers' overview of a challenge."""

import io
import statistics
import zipfile
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from pytest import approx

from challenges.invitations import get_or_create_team
from evaluation.leaderboard.overview import find_median
from servers.models import Server, ServerVersion
from tests.evaluation.contest import API, DAY, ROOT, answer, finalize, publish
from tests.support.rows import make_occurrence, mention


@given(st.lists(st.integers(0, 9), min_size=1))
def test_the_median_of_frequencies(values):
    assert find_median(Counter(values)) == statistics.median(values)


@pytest.fixture
def overview(contest):
    bursts = make_occurrence(contest.challenge, 30 * DAY, 31 * DAY)
    bursts.load = {"pattern": "burst"}
    bursts.save()
    found = [mention(type=name) for name in ("GENE", "CHEMICAL", "DISEASE")]
    answer(contest.entry, bursts, 30 * DAY, 5, 5, provider="patents", annotations=found)
    get_or_create_team(contest.challenge, "Never entered a server")
    Server.objects.filter(name="rival").update(language=" python")
    Server.objects.filter(name="blank").update(language="Java")
    ServerVersion.objects.filter(server__name="idle").update(types=["CHEMICAL", "GENE", "MUTATION"])
    finalize()
    return lambda query="": contest.organizer.get(f"{API}/overview/?{query}").json()


def values(rows):
    return [tuple(row.values()) for row in rows]


def test_it_has_what_a_paper_needs(overview):
    tables = overview()

    assert values(tables["requests"]) == [
        ("2027-02", "Abstracts", "regular", 12),
        ("2027-02", "Patents", "regular", 3),
        ("2027-03", "Patents", "burst", 2),
    ]
    length = len("AspirinText 1 on asthma.")
    assert [(row["provider"], row["median"], row["mean_characters"], row["mad"]) for row in tables["providers"]] == [
        ("Patents", approx(3, rel=0.005), length, 9 / 5),
        ("Abstracts", approx(1, rel=0.005), length, 8 / 11),
        ("All", approx(1, rel=0.005), length, 17 / 16),
    ]
    assert [row["median_annotations"] for row in tables["providers"]] == [1, 1, 1]
    assert values(tables["participation"]) == [("Teams", 6, 6, 4), ("Servers", 5, 5, 4)]
    assert values(tables["types"]) == [
        ("CHEMICAL", 5, 3, 0, 13),
        ("GENE", 1, 1, 1, 2),
        ("MUTATION", 1, 0, 0, 0),
        ("DISEASE", 0, 1, 1, 2),
    ]
    assert [row[1:] for row in values(tables["metadata"][:2])] == [("Python", 4), ("Java", 1)]


def test_a_later_version_declares_its_types_under_their_new_names(overview):
    version = ServerVersion.objects.get(server__name="idle")
    version.pk, version.types, version.type_map = None, ["ILLNESS"], {"ILLNESS": "DISEASE"}
    version.save()

    declared = {row["type"]: row["declared_by"] for row in overview()["types"]}

    assert declared == {"CHEMICAL": 5, "GENE": 1, "MUTATION": 1, "DISEASE": 1}


def test_it_keeps_to_its_period(overview):
    tables = overview("since=2027-03-01T05:00")

    assert values(tables["requests"]) == [("2027-03", "Patents", "burst", 2)]
    assert tables["providers"][0]["median_annotations"] == 3
    assert [row["active"] for row in tables["participation"]] == [1, 1]


def test_the_archive_has_every_table_and_chart(contest, overview):
    tables = overview()

    archive = zipfile.ZipFile(io.BytesIO(contest.organizer.get(f"{ROOT}/overview/?format=zip").content))

    assert archive.read("tables/requests.csv").decode().splitlines()[-1] == "2027-03,Patents,burst,2"
    assert archive.read("overview.tex").count(b"\\begin{table}") == 6
    page = contest.organizer.get(f"{ROOT}/overview/").text
    assert len(tables["charts"]) >= 12
    for name in tables["charts"]:
        assert page.count(f'id="chart-{name}"') == 1
        assert archive.read(f"charts/{name}.svg") == contest.organizer.get(f"{API}/overview/?chart={name}").content
        assert etree.fromstring(archive.read(f"charts/{name}.svg")).tag == "{http://www.w3.org/2000/svg}svg"


def test_it_is_for_organizers_even_once_published(contest):
    publish(contest)

    for path in (f"{ROOT}/overview/", f"{ROOT}/overview/?format=zip", f"{API}/overview/", f"{API}/health/"):
        assert [each.get(path).status_code for each in (contest.organizer, contest.member)] == [200, 404]
