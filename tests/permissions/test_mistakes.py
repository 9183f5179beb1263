"""Whatever is typed into a form or a query string gets an answer or a refusal, never a crash."""

import re

import pytest
from django.db import transaction
from django.test import Client

from tests.permissions.crawler import Crawler, routes
from tests.permissions.policy import READERS_ONCE_PUBLISHED, WRITERS
from tests.permissions.stage import SampleChallenge

MISTAKES = ["x\0y", "9" * 30]
PARAMETERS = """phase provider since until sort format chart table step page page_size cursor server cause outcome
    search type team kind text name standing"""
_FIELD = re.compile(r'<(?:input|select|textarea)[^>]* name="(?!csrf)(\w+)"')


@pytest.fixture
def crawler():
    stage = SampleChallenge()
    stage.publish()
    return Crawler(stage)


def client_of(crawler, roles):
    client = Client()
    client.force_login(crawler.stage.users["organizer" if "organizer" in roles else "member"])
    return client


def crashes(send, url, values):
    try:
        with transaction.atomic():
            send(url, values)
            transaction.set_rollback(True)
    except Exception as error:
        return [f"{url} {values}: {error!r}"[:400]]
    return []


@pytest.mark.slow
def test_no_query_string_crashes_a_route(crawler):
    faults = []

    for route in routes():
        if (roles := READERS_ONCE_PUBLISHED.get(route.name)) and route.name != "api-schema":
            client, url = client_of(crawler, roles), crawler.path_of(route)
            for mistake in MISTAKES:
                faults += crashes(client.get, url, dict.fromkeys(PARAMETERS.split(), mistake))

    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_no_value_crashes_a_form(crawler):
    faults, filled = [], set()

    for route in routes():
        if route.name in WRITERS and not route.name.startswith("api-") and "slug" in route.parameters:
            client, url = client_of(crawler, WRITERS[route.name]), crawler.path_of(route)
            names = {"reason", *_FIELD.findall(client.get(url).text)}
            filled |= names
            for mistake in MISTAKES:
                faults += crashes(client.post, url, dict.fromkeys(names, mistake))

    assert not faults, "\n".join(faults)
    assert filled >= {"deadline", "rate", "url", "starts_at"}
