"""Tests the dashboards' pages and API routes."""

import re
from datetime import datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from lxml import html
from pytest import approx

from challenges.models import Challenge
from evaluation.dashboard import time_steps
from evaluation.performance.declared_periods import declare_maintenance
from scheduler.models import Pulse, Request
from scheduler.runtime.health import ROLES, record_pulse
from servers.models import Entry, ServerVersion
from tests.evaluation.contest import API, DAY, HOUR, ROOT, add_uptime, answer, finalize, publish
from tests.support.people import make_people
from tests.support.rows import at, make_challenge, make_entry, make_occurrence, make_request


def pages(people):
    team, server = people.entry.server.team_id, f"servers/{people.entry.pk}/response-times/"
    period = "?since=2027-02-05T00:10&until=2027-02-08T17:45"
    both = ("leaderboard/", f"leaderboard/{period}", "overview/?format=zip", f"overview/{period}", "directory/", server)
    return [
        *(f"{root}/{path}" for root in (ROOT, API) for path in both),
        *(f"{ROOT}/{path}" for path in ("", f"teams/{team}/", f"results/{period}", f"{server}?step=day")),
        *(f"{API}/{path}/{period}" for path in ("metrics", "traffic", "outages", "attention", "health")),
    ]


def chart_values(page, name):
    table = html.fromstring(page.text).get_element_by_id(f"table-{name}")
    return [[cell.text_content() for cell in row] for row in table.xpath(".//tbody/tr")]


def test_pages_read_only_open_requests_and_those_in_part_of_an_hour(contest):
    Challenge.objects.update(timezone="Asia/Kolkata")
    publish(contest)

    with CaptureQueriesContext(connection) as queries:
        assert {contest.organizer.get(path).status_code for path in pages(contest)} == {200}

    assert not [each["sql"] for each in queries if "_response" in each["sql"]]
    for sql in (each["sql"] for each in queries if "scheduler_request" in each["sql"]):
        if bounds := re.findall(r"planned_at. (?:>=|<) '([^']+)'", sql):
            since, until = map(datetime.fromisoformat, bounds)
            assert until - since < timedelta(hours=1)
        else:
            assert re.search(r"outcome. = ''", sql)


def test_every_page_opens_before_there_is_anything_to_show(people):
    publish(people)
    bare = make_challenge("bare")
    bare.organizers.set(people.challenge.organizers.all())
    bare.phases.update(published=True)

    assert {people.organizer.get(path).status_code for path in pages(people)} == {200}
    for path in ("", "leaderboard/", "overview/", "results/", "directory/"):
        assert 'class="empty"' in people.organizer.get(f"/challenges/bare/{path}").text
    assert people.organizer.get(f"{ROOT}/?chart=outages").status_code == 404


@pytest.fixture
def working(db, time_machine):
    time_machine.move_to(at(1800), tick=False)
    people = make_people()
    for role in ROLES:
        record_pulse(role)
    for entry in (people.entry, people.rival_entry):
        entry.heartbeats.create(starts_at=at(1799), finished_at=at(1799.1), interval=1, allowance=10)
    return people


def read_warnings(client):
    return [(each["tone"], each["title"]) for each in client.get(f"{API}/attention/").json()["results"]]


def test_when_all_is_well_nothing_needs_attention(working):
    answer(working.entry, make_occurrence(working.challenge), 0, *[1] * 10)
    finalize()

    assert read_warnings(working.organizer) == []
    assert "No server is down" in working.organizer.get(f"{ROOT}/").text


def test_a_server_that_waits_for_the_terms_needs_attention(working):
    Challenge.objects.update(terms="Cite us.")
    working.challenge.acceptances.create(team=working.rival_entry.server.team, text="An earlier text.")

    assert read_warnings(working.organizer) == read_warnings(working.member) == [("warning", "lookup gets no requests")]
    assert read_warnings(working.rival) == []


def test_warnings_come_first_and_are_sorted_by_severity(working):
    occurrence = make_occurrence(working.challenge)
    answer(working.entry, occurrence, 0, *[1] * 9, None)
    make_request(working.rival_entry, occurrence, 0, planned_at=at(-0.5), failure="tls")
    make_request(working.rival_entry, occurrence, 9, failure="platform_error")
    finalize()
    working.rival_entry.heartbeats.update(failure="connection_refused")
    Pulse.objects.filter(role="worker").update(at=at(1000))
    make_entry(working.challenge, "waiting", approved_at=None)
    make_entry(working.challenge, "resting")
    Entry.objects.filter(server__name="resting").update(state="halted")
    declare_maintenance(working.challenge, at(DAY), at(DAY + HOUR), "New disks")

    everybodys = [("bad", "The metaserver's worker is not working"), ("info", "Maintenance is planned")]
    assert read_warnings(working.organizer) == [
        everybodys[0],
        ("bad", "rival is down"),
        ("warning", "We are sending requests late"),
        ("warning", "1 request was excluded"),
        ("warning", "lookup is failing requests"),
        ("warning", "resting is halted"),
        everybodys[1],
        ("info", "1 server awaits approval"),
    ]
    assert read_warnings(working.member) == [everybodys[0], ("warning", "lookup is failing requests"), everybodys[1]]
    page = working.organizer.get(f"{ROOT}/").text
    assert page.index("rival is down") < page.index('id="headlines"')


def test_the_charts_hold_the_figures(contest):
    answer(contest.entry, contest.occurrence, 14 * DAY, 2)
    finalize()

    page = contest.organizer.get(f"{ROOT}/")

    days = chart_values(page, "requests-over-time")
    assert "Requests per day" in page.text and [row[-1] for row in days] == ["12", "3", *["0"] * 12, "1"]
    assert days[1] == ["6 Feb 2027", "3", "0", "0", "3"]
    assert "1 Feb 2027; 3; 12; 0; 15" in contest.organizer.get(f"{ROOT}/?chart=requests-by-week-and-provider").text
    assert [row[0] for row in chart_values(page, "response-times")] == ["blank", "dropper", "rival", "lookup"]
    distribution = {row[0]: int(row[-1]) for row in chart_values(page, "response-time-distribution")}
    assert (sum(distribution.values()), distribution["400 ms to 630 ms"]) == (15, 2)
    assert chart_values(page, "outages")[1][:3] == ["rival", "2027-02-05 10:00 UTC", "2027-02-05 11:00 UTC"]


def test_a_short_challenge_is_charted_in_seconds(working, monkeypatch):
    occurrence = make_occurrence(working.challenge)
    answer(working.entry, occurrence, 9.9997, *[2] * 9, None)
    answer(working.entry, occurrence, 1, 4)
    answer(working.rival_entry, occurrence, 1700, 1)  # It must not change the period of another team's chart.
    finalize()
    dashboard = f"{ROOT}/teams/{working.entry.server.team_id}/?phase=main"

    page = working.member.get(dashboard)
    times = working.member.get(f"{ROOT}/servers/{working.entry.pk}/response-times/")

    assert "Requests per 10 seconds" in page.text and "per 10 seconds" in times.text
    assert [row[-1] for row in chart_values(page, "requests-over-time")] == ["2", *(["0"] * 5 + ["1"]) * 9]
    assert chart_values(times, "response-time-over-time")[0][0] == "2027-02-05 09:00 UTC"
    medians = [float(row[1].removesuffix(" s")) for row in chart_values(times, "response-time-over-time")]
    assert medians == approx([2] * 9, rel=0.005)
    monkeypatch.setattr(time_steps, "MAX_ROWS", 10)
    assert "Requests per hour" in working.member.get(dashboard).text


def test_the_live_charts_show_load_response_time_and_failures(working, monkeypatch):
    occurrence = make_occurrence(working.challenge)
    for second, seconds in ((1400, 9), (1781, 1), (1782, 3), (1783, None)):
        answer(working.entry, occurrence, second, seconds)
    make_request(working.entry, occurrence, 1784, failure="platform_error")
    answer(working.rival_entry, occurrence, 1781, 7)
    finalize()

    def read_rows():
        page = working.member.get(f"{ROOT}/teams/{working.entry.server.team_id}/")
        charts = [chart_values(page, f"live-{name}") for name in ("load", "response-time", "failures")]
        return [[*load[1:], *times[1:], *failures[1:]] for load, times, failures in zip(*charts, strict=True)]

    idle = ["0", "–", "–", "0"]
    assert read_rows() == [*[idle] * 56, ["0.8", "2 s", "3 s", "1"], *[idle] * 3]
    monkeypatch.setattr(time_steps, "MAX_LIVE_ROWS", 3)
    assert len(read_rows()) == 20


def test_a_servers_page_starts_with_its_state_and_with_instructions_until_it_has_answered(working):
    address = f"{ROOT}/servers/{working.entry.pk}/"

    def has_instructions_first():
        page = working.member.get(address).text
        assert page.index("/state/") < page.index('id="ping"') and "online" not in page
        return page.index('id="ping"') < page.index("/quality/")

    def read_state():
        return html.fromstring(working.member.get(f"{address}state/").text).find("h2").text_content()

    assert has_instructions_first()
    answer(working.entry, make_occurrence(working.challenge), 0, 1)
    finalize()
    add_uptime(working.entry, 0.02, (60, 120))
    assert not has_instructions_first()
    assert read_state() == "Up since 2027-02-05 09:02:00 UTC"
    working.entry.observed_spans.update(ends_at=at(200))
    working.entry.observed_spans.create(starts_at=at(300), ends_at=at(1800))
    assert read_state() == "Up since 2027-02-05 09:05:00 UTC"
    working.challenge.entries.update(approved_at=at(301))
    assert read_state() == "Up since 2027-02-05 09:05:01 UTC"
    working.entry.requests.all().delete()
    working.entry.heartbeats.update(failure="connection_refused")
    assert read_state() == "Down since 2027-02-05 09:29:59 UTC"


def test_metrics_and_charts_are_refreshed_separately(contest):
    figures, charts = (contest.organizer.get(f"{ROOT}/", headers={"HX-Trigger": id}).text for id in ("live", "charts"))

    assert "metrics-table" in figures and "<figure" not in figures
    assert "metrics-table" not in charts and "<figure" in charts


def test_a_team_gets_only_its_own_from_the_dashboards_routes_even_once_published(contest):
    publish(contest)
    rivals = contest.rival_entry.pk

    def rows(client, path):
        return client.get(f"{API}/{path}").json()["results"]

    assert [row["name"] for row in rows(contest.member, "metrics/")] == ["lookup"]
    assert [row["art"] for row in rows(contest.organizer, f"metrics/?server={rivals}&provider=abstracts")] == [2]
    assert rows(contest.member, f"metrics/?server={rivals}") == rows(contest.member, "outages/") == []
    assert [row["duration"] for row in rows(contest.organizer, "outages/?until=2027-02-05T11:00")] == [60, HOUR]
    assert [(row["starts_at"], row["requests"]) for row in rows(contest.member, "traffic/?step=day")] == [
        ("2027-02-05T00:00:00Z", 3),
        ("2027-02-06T00:00:00Z", 1),
    ]
    assert contest.member.get(f"{API}/traffic/?step=hour").status_code == 400
    for root in (ROOT, API):
        assert contest.member.get(f"{root}/servers/{rivals}/response-times/").status_code == 404
    assert contest.outsider.get(f"{API}/metrics/").status_code == 404


def test_a_servers_chart_marks_its_changes_of_url_and_version(contest):
    version = contest.entry.server.current_version()
    for hours, changes in (
        (2, {"url": "http://moved.example/?token=private"}),
        (3, {"types": []}),
        (4, {"version": "2"}),
    ):
        version = ServerVersion(**{key: value for key, value in vars(version).items() if key[0] != "_"} | changes)
        version.pk = None
        version.save()
        ServerVersion.objects.filter(pk=version.pk).update(created_at=at(0) + timedelta(hours=hours))
    Request.objects.all().delete()
    path = f"servers/{contest.entry.pk}/response-times/"

    fragment, body = contest.member.get(f"{ROOT}/{path}"), contest.member.get(f"{API}/{path}").json()

    assert [row[0] for row in chart_values(fragment, "response-time-over-time")] == [
        "2027-02-05 09:00 UTC",
        "2027-02-06 09:00 UTC",
    ]
    assert [(step["median"], step["p95"]) for step in body["steps"]] == [approx((1, 4), rel=0.005), (3, 3)]
    for shown in (fragment.text, contest.member.get(f"{API}/{path}?format=svg").text):
        assert "2027-02-05 11:00 UTC: URL changed" in shown and "2027-02-05 13:00 UTC: version 1 to 2" in shown
        assert "12:00 UTC:" not in shown and "private" not in shown
