"""Tests of who sees what on the pages of every app."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evaluation.performance.finalizer import finalize_requests
from scheduler.probes.pings import PINGS
from servers.models import Server
from tests.support.rows import at, make_occurrence, make_request, mention, observe_until, respond

SCRIPT = "<script>alert(1)</script>"
ROOT = "/challenges/trial"


@pytest.fixture(autouse=True)
def now(time_machine):
    time_machine.move_to(at(100), tick=False)


@pytest.fixture
def paths(cast):
    occurrence = make_occurrence(cast.challenge)
    request = make_request(cast.entry, occurrence, 0)
    broken = respond(request, 1, SCRIPT.encode(), "unreadable", error=SCRIPT, error_code=17)
    respond(request, 2, [mention(annotated_text=SCRIPT)])
    make_request(cast.rival_entry, occurrence, 0, failure="declined", failure_detail="rival's trouble")
    observe_until(100)
    finalize_requests()
    return {
        "team": f"{ROOT}/teams/{cast.entry.server.team_id}/",
        "server": f"{ROOT}/servers/{cast.entry.pk}/",
        "ping": f"{ROOT}/servers/{cast.entry.pk}/ping/",
        "request": f"{ROOT}/requests/{request.pk}/",
        "body": f"{ROOT}/requests/{request.pk}/responses/{broken.pk}/",
    }


def test_a_servers_pages_are_for_its_team_and_the_organizers(cast, paths):
    visitors = (cast.member, cast.organizer, cast.rival, cast.outsider, cast.other_organizer, cast.stranger)

    statuses = {name: [client.get(path).status_code for client in visitors] for name, path in paths.items()}

    assert statuses == {name: [200, 200, 404, 404, 404, 302] for name in paths}


def test_a_team_sees_nothing_of_a_rival(cast, paths):
    for path in (f"{ROOT}/", f"{ROOT}/incidents/", f"{ROOT}/incidents/?server={cast.rival_entry.pk}"):
        page = cast.member.get(path, follow=True)
        assert page.status_code == 200 and "rival" not in page.text
        assert "rival&#x27;s trouble" in cast.organizer.get(path).text
    assert cast.member.get(f"{ROOT}/invite/").status_code == 404


def test_only_the_team_sees_its_keys(cast, paths):
    Server.objects.update(custom_parameters={"token": "private"})

    for secret in ("key-of-lookup", "secret-of-lookup", "private"):
        assert secret in cast.member.get(paths["server"]).text
        assert secret not in cast.organizer.get(paths["server"]).text
    assert cast.organizer.get(paths["server"] + "edit/").status_code == 403


def test_nobody_sees_a_request_before_it_is_due(cast, paths):
    coming = make_request(cast.entry, None, 100.5)

    assert cast.member.get(f"{ROOT}/requests/{coming.pk}/").status_code == 404


def test_a_teams_words_stay_text(cast, paths):
    Server.objects.filter(pk=cast.entry.server_id).update(name=SCRIPT, references=SCRIPT)

    for path in (f"{ROOT}/", f"{ROOT}/incidents/", paths["team"], paths["server"], paths["request"]):
        page = cast.organizer.get(path).text
        assert SCRIPT not in page and "&lt;script&gt;" in page
    body = cast.member.get(paths["body"])
    assert (body.text, body["Content-Type"]) == (SCRIPT, "application/octet-stream")


def test_a_dashboard_reads_no_request(cast, paths):
    with CaptureQueriesContext(connection) as queries:
        page = cast.organizer.get(f"{ROOT}/").text

    assert "2.00 s" in page
    assert not [query for query in queries if "scheduler_request" in query["sql"]]


def test_a_refresh_after_logging_out_reloads_the_page(cast, paths):
    assert cast.stranger.get(paths["team"], headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_pings_are_limited(cast, paths):
    pages = [cast.member.post(paths["ping"]).text for _ in range(PINGS.times + 1)]

    assert ["the limit is 10 in 60 seconds" in page for page in pages[-2:]] == [False, True]
    assert cast.entry.pings.count() == PINGS.times
