"""Servers that are ranked together are scored on the same documents, and a partial score is marked."""

import csv
import io
import json
from statistics import median

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from evaluation.live import periodic_job
from evaluation.live.models import LiveScore, ScoringCursor
from evaluation.live.parts import ScoringPlan
from evaluation.live.score_store import compute_current_quality
from evaluation.live.shared_documents import choose_documents
from metaserver.commands.results import report
from scheduler.models import Request
from tests.evaluation.live.test_visibility import BOARD, CHART, PAGE, own_scores, rows
from tests.evaluation.live.traffic import CHEMICAL, IDS, WRONG
from tests.support.rows import at, make_entry, make_occurrence


def answer_like_one_system(live, entry, ids):
    """It is right on the first two documents, and wrong on the others."""
    for id in ids:
        live.answer([id], CHEMICAL if id in IDS[:2] else WRONG, entry=entry)


@pytest.mark.parametrize("query", ["", "?provider=abstracts", "?phase="])
def test_identical_systems_tie_whenever_they_joined_and_too_few_documents_give_no_rank(live, query):
    last = make_entry(live.challenge, "last")
    for entry, ids in ((live.entry, IDS), (live.people.rival_entry, IDS[:0:-1]), (last, IDS[1:2])):
        answer_like_one_system(live, entry, ids)
    live.work()

    found = {row["name"]: row for row in live.people.organizer.get(BOARD + query).json()["results"]}

    for name in ("lookup", "rival"):
        shown = [found[name][key] for key in ("quality_rank", "score", "recall", "scored_documents", "coverage")]
        assert shown == pytest.approx([1, 1 / 3, 1 / 3, 3, 0.75])
    assert (found["last"]["score"], found["last"]["quality_rank"]) == (1, None)
    reason = "It was sent too few documents: 1 of those that the ranked servers share; the minimum is 2."
    assert found["last"]["quality_unranked"] == reason and reason in live.people.organizer.get(PAGE + query).text
    assert [found["last"][key] for key in ("unranked", "speed_rank", "reliability_rank")] == [None, 1, 1]


def test_a_ranked_score_has_a_bootstrap_interval(live):
    answer_like_one_system(live, live.entry, IDS)
    live.answer(IDS, CHEMICAL, entry=live.people.rival_entry)
    live.work()

    found = rows(live.people.organizer)

    # One sample in 16 has none of the two right documents, and one in 16 has no other. Both are more than 2.5 %.
    assert [found["lookup"][key] for key in ("score_low", "score", "score_high")] == [0, 0.5, 1]
    assert [found["rival"][key] for key in ("score_low", "score", "score_high")] == [1, 1, 1]
    assert "0.0000 to 1.0000" in live.people.organizer.get(PAGE).text


@pytest.mark.parametrize("is_dead", [True, False])
def test_one_early_server_costs_the_others_no_rank(live, is_dead):
    if is_dead:
        live.ask(IDS)
    else:
        live.answer(IDS, CHEMICAL)
    for entry in (live.people.rival_entry, make_entry(live.challenge, "third")):
        live.answer(IDS[:1], CHEMICAL, entry=entry)
    live.work()

    found = rows(live.people.organizer)

    for name in ("rival", "third"):
        assert [found[name][key] for key in ("quality_rank", "speed_rank", "reliability_rank")] == [1, 1, 1]
    assert found["lookup"]["quality_rank"] == (None if is_dead else 1)


def test_an_unranked_server_takes_no_documents_from_the_others_in_any_period_or_in_report(live, monkeypatch):
    live.ask(IDS[:2])
    live.answer(IDS, CHEMICAL, entry=live.people.rival_entry)
    live.work()

    for query in ({}, {"until": at(10).isoformat()}):
        found = {row["name"]: row for row in live.people.organizer.get(BOARD, query).json()["results"]}
        assert (found["rival"]["scored_documents"], found["rival"]["quality_rank"]) == (4, 1)
        assert found["lookup"]["quality_unranked"] == "It answered no request."
    monkeypatch.setattr("metaserver.commands.results.load_django", lambda: None)
    printed = json.loads(CliRunner().invoke(report, ["trial", "--json"], catch_exceptions=False).stdout)
    assert [server["quality"]["coverage"]["scored"] for server in printed["servers"]] == [2, 4]


def test_a_server_is_not_blamed_while_our_scoring_lags(live, monkeypatch):
    live.answer(IDS, CHEMICAL)
    live.answer(IDS[:1], CHEMICAL, entry=live.people.rival_entry)
    live.work()
    live.answer(IDS[1:], CHEMICAL, entry=live.people.rival_entry)
    with monkeypatch.context() as patch:
        patch.setattr("tests.evaluation.live.traffic.run_pending", lambda: None)
        live.work()

    rival = rows(live.people.organizer)["rival"]
    assert (rival["quality_unranked"], rival["unranked"]) == ("It is still being scored.", None)
    assert (rival["quality_rank"], rival["speed_rank"], rival["reliability_rank"]) == (None, 1, 1)

    live.work()
    assert rows(live.people.organizer)["rival"]["quality_rank"] == 1


def test_files_of_a_period_say_that_quality_is_of_the_whole_phase(live):
    live.answer(IDS, CHEMICAL)
    live.work()
    organizer, period = live.people.organizer, {"since": at(10).isoformat()}

    for address, query in ((BOARD, period), (PAGE, period | {"format": "json"})):
        assert organizer.get(address, query).json()["quality_period"] == "whole phase"
    table = csv.DictReader(io.StringIO(organizer.get(PAGE, period | {"format": "csv"}).text))
    assert {row["quality_period"] for row in table} == {"whole phase"}


def test_a_void_request_changes_no_order_and_report_agrees_with_the_leaderboard(live):
    answer_like_one_system(live, live.entry, IDS)
    answer_like_one_system(live, live.people.rival_entry, IDS[:2])
    live.ask(IDS[2:], live.people.rival_entry, failure="not_sent")
    live.work()

    reported = compute_current_quality(
        live.challenge.entries.all(), ScoringPlan(live.challenge.pk), live.phase, None, None
    )

    assert [(row["quality_rank"], row["f1"]) for row in rows(live.people.organizer).values()] == [(1, 1)] * 2
    assert [scores[0]["micro"]["f1"] for scores in reported.values()] == [1, 1]
    assert reported[live.entry.pk][0]["coverage"] == {"documents": 4, "sent": 4, "answered": 4, "scored": 2}
    assert own_scores(live, live.people.organizer)["results"][0]["f1"] == 0.5


def test_scores_from_before_an_upgrade_are_not_ranked_until_they_are_made_again(live):
    live.answer(IDS, CHEMICAL)
    live.work()
    LiveScore.objects.update(documents=b"", fingerprint="")
    ScoringCursor.objects.update(scored_basis="")
    assert rows(live.people.organizer)["lookup"]["quality_unranked"] == "It is still being scored."

    live.work()

    assert rows(live.people.organizer)["lookup"]["quality_rank"] == 1


@given(st.lists(st.frozensets(st.integers(0, 9), min_size=1), min_size=1, max_size=6))
def test_ranked_servers_share_at_least_half_of_what_the_median_server_was_sent(sent):
    choices = choose_documents([*sent, sent[0]])

    ranked = [own for own, choice in zip(sent, choices, strict=False) if not choice.unranked]
    [shared] = {choice.documents for choice in choices if not choice.unranked}
    assert shared == frozenset.intersection(*ranked) and 2 * len(shared) >= median(map(len, [*sent, sent[0]]))
    assert choices[0].documents == choices[-1].documents and bool(choices[0].unranked) == bool(choices[-1].unranked)


@pytest.mark.slow
def test_scores_are_provisional_until_every_request_of_the_ended_phase_is_in_them(live, monkeypatch):
    organizer = live.people.organizer

    def is_provisional():
        query = {"phase": "main"}
        marks = {
            organizer.get(BOARD, query).json()["provisional"],
            organizer.get(PAGE, query | {"format": "json"}).json()["provisional"],
            next(csv.DictReader(io.StringIO(organizer.get(PAGE, query | {"format": "csv"}).text)))["provisional"]
            == "True",
            *("Provisional" in organizer.get(PAGE, query | file).text for file in ({}, {"format": "tex"}, CHART)),
            own_scores(live, organizer)["results"][-1]["provisional"],
        }
        assert len(marks) == 1
        return marks.pop()

    live.answer(IDS[:3], CHEMICAL)
    slow = live.ask(IDS[3:], deadline_at=at(60_000))
    live.work()
    live.challenge.phases.update(ends_at=at(100))
    assert is_provisional()  # a request is open

    Request.objects.filter(pk=slow.pk).update(deadline_at=at(30))
    with monkeypatch.context() as patch:
        patch.setattr("tests.evaluation.live.traffic.run_pending", lambda: None)
        live.work()
        assert is_provisional()  # it has an outcome, which scoring has not read
        patch.setattr(periodic_job, "_score", lambda cursor, plan: None)
        periodic_job.run_pending()
        assert is_provisional()  # it has been read, but not scored

    live.work()
    assert not is_provisional() and rows(organizer)["lookup"]["recall"] == 0.75

    later = live.challenge.phases.create(slug="later", starts_at=at(5000))
    live.answer(IDS, CHEMICAL, occurrence=make_occurrence(live.challenge, 5000, 6000, later))
    assert not is_provisional() and organizer.get(BOARD, {"phase": "later"}).json()["provisional"]


def test_identical_systems_do_not_differ_in_a_comparison_of_their_reports(live):
    answer_like_one_system(live, live.entry, IDS)
    answer_like_one_system(live, live.people.rival_entry, IDS[1:3])
    live.work()
    ours, theirs = (entry.reports.get().pk for entry in (live.entry, live.people.rival_entry))

    page = live.people.organizer.get(f"/challenges/trial/reports/{ours}/comparison/", {"against": theirs})

    compared = page.context["compared"]
    assert (compared.changes, compared.test.difference, compared.test.p_value) == ([], 0, 1)
    assert {(row["ours"], row["difference"]) for row in page.context["measures"]} == {(0.5, 0)}
    assert "on the 2 documents that both" in page.text
