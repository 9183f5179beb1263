"""Requests every route as every role, and checks what each may see and change."""

import re

import pytest

from documents.models import Markup
from evaluation.performance.finalizer import finalize_requests
from tests.permissions.crawler import Crawler, routes
from tests.permissions.policy import ANYBODY, INSIDERS, PARTICIPANTS, READERS, READERS_ONCE_PUBLISHED, WRITERS
from tests.permissions.stage import SECRETS, UNSHOWN, SampleChallenge
from tests.support.rows import at, make_entry, make_request, mention, respond

_CSRF_TOKEN = re.compile(r"\b[a-zA-Z0-9]{64}\b")


@pytest.fixture
def crawler():
    return Crawler(SampleChallenge())


def faults_of(crawler, role, reply):
    secrets = SECRETS | UNSHOWN | dict.fromkeys(crawler.stage.digests, ())
    yield from (f"shows {each}" for each, roles in secrets.items() if role not in roles and re.search(each, reply.text))
    if reply.status == 500:
        yield "crashes"


def test_every_route_says_who_may_use_it():
    assert {route.name for route in routes()} == READERS.keys() | WRITERS.keys()


@pytest.mark.slow
def test_reading_shows_each_secret_only_to_those_who_may_see_it(crawler):
    crawler.stage.publish()
    faults, shown = [], set()

    for url, name in crawler.addresses("organizer", "member").items():
        # The schema is slow to make, and the same for all.
        roles = {"visitor"} if name == "api-schema" else PARTICIPANTS | {"visitor"} if "?" in url else ANYBODY
        for role in sorted(roles):
            reply, allowed = crawler.ask(role, url), role in READERS_ONCE_PUBLISHED.get(name, ())
            # A costly download counts towards its reader's rate limit.
            changed = reply.changed - ({"challenges_ratecount"} if allowed and "download" in name else set())
            found = [*faults_of(crawler, role, reply), *(f"changes {table}" for table in changed)]
            if reply.refused == allowed and not (allowed and "?" in url):  # a query may ask for what is blind
                found.append(f"answers {reply.status}")
            faults += [f"{name}: {url} {fault} to {role}" for fault in found]
            shown |= {each for each in SECRETS if re.search(each, reply.text)}

    assert not faults, "\n".join(faults)
    assert shown == SECRETS.keys()  # each secret is shown to somebody, so the search can find it


def test_nothing_is_public_before_a_phase_is_published(crawler):
    opened = [route for route in routes() if READERS.get(route.name) != READERS_ONCE_PUBLISHED.get(route.name)]

    admitted = {
        route.name: {role for role in ANYBODY if not crawler.ask(role, crawler.path_of(route)).refused}
        for route in opened
    }

    assert admitted == {route.name: READERS[route.name] for route in opened}


@pytest.mark.slow
def test_only_a_routes_writers_change_anything(crawler):
    faults = []

    for route in routes():
        for role, method in ((role, method) for role in sorted(ANYBODY) for method in route.writes):
            reply = crawler.ask(role, crawler.path_of(route), method, crawler.stage.body_of(route))
            found = list(faults_of(crawler, role, reply))
            if role not in WRITERS.get(route.name, ()):
                found += [f"changes {table}" for table in reply.changed]
            # A page without a form may answer a POST as it does a GET.
            if reply.refused == (role in WRITERS.get(route.name, READERS.get(route.name, ()))):
                found += [f"answers {reply.status}"] if route.name in WRITERS or not reply.refused else []
            faults += [f"{route.name}: {method} {fault} to {role}" for fault in found]

    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_an_id_is_refused_under_a_challenge_team_or_request_of_ones_own(crawler):
    stage, faults = crawler.stage, []
    make_entry(stage.elsewhere, "elsewhere")
    own_request = stage.rival.requests.earliest("pk").pk
    own = {
        "other_organizer": {"slug": "elsewhere"},
        "rival": {"team_id": stage.rival.server.team_id, "entry_id": stage.rival.pk, "request_id": own_request},
    }

    for route in routes():
        for role, instead in own.items():
            swapped = {name: instead[name] for name in route.parameters[:-1] if name in instead}
            if swapped and route.parameters[-1] not in ("slug", "task_slug"):  # their own challenge has the same slugs
                url = crawler.path_of(route, **swapped)
                replies = {method: crawler.ask(role, url, method) for method in ("get", *route.writes)}
                faults += [f"{method} {url} to {role}" for method, reply in replies.items() if not reply.refused]

    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_what_a_server_does_in_a_blind_phase_changes_nothing_that_a_rival_or_a_visitor_sees(crawler):
    """This finds leaks that a search for secrets would miss, such as a rank, a count or the scale of a chart."""
    stage = crawler.stage
    stage.publish()
    asked = [
        (role, url)
        for url, name in crawler.addresses("rival").items()
        for role in ("rival", "visitor")
        if role in READERS_ONCE_PUBLISHED.get(name, set()) - INSIDERS and "/challenges/" in url
    ]
    asked += [
        ("rival", f"/challenges/trial/teams/{stage.rival.server.team_id}/"),
        ("member", "/challenges/trial/leaderboard/"),
    ]

    def look():
        return {each: _CSRF_TOKEN.sub("", str(crawler.ask(*each).files)) for each in asked}

    before = look()
    for second in range(200, 205):
        respond(make_request(stage.entry, stage.test, second), second + 0.01, [mention(type="DISEASE")])
    make_request(stage.entry, stage.test, 210)
    stage.entry.observed_spans.create(starts_at=at(100), ends_at=at(390))
    stage.entry.outages.create(starts_at=at(300), ends_at=at(350), cause="declined", intervals=50, closed=True)
    finalize_requests()

    assert [each for each, text in look().items() if text != before[each]] == [asked[-1]]


@pytest.mark.slow
def test_the_gold_changes_nothing_that_a_team_sees(crawler):
    """A span alone has no value to search for: its words are in the text that the team was sent."""
    readable = [route for route in routes() if "member" in READERS.get(route.name, ()) and "slug" in route.parameters]

    def look():
        return {
            each.name: _CSRF_TOKEN.sub("", str(crawler.ask("member", crawler.path_of(each)).files)) for each in readable
        }

    before = look()
    assert Markup.objects.update(mentions=[{"section": 0, "spans": [[0, 7]], "text": "Aspirin", "type": "CHEMICAL"}])

    assert [name for name, text in look().items() if text != before[name]] == []
