"""The gateway hands each request to its own connected server, and times it."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connections
from django.utils import timezone

from scheduler.gateway import relay
from scheduler.models import Occurrence, Request
from servers import keys
from tests.support.dispatching import dispatch
from tests.support.rows import make_challenge, make_dataset, make_entry, make_occurrence, make_request, seconds_of


@pytest.fixture
def entry(gateway, settings, monkeypatch):
    settings.INTERNAL_GATEWAY_URL = str(gateway.base_url).rstrip("/")
    monkeypatch.setattr(relay, "RECONNECT_WITHIN", 0)
    challenge = make_challenge()
    make_dataset(challenge)
    make_occurrence(challenge)
    make_entry(challenge, "rival", protocol="connected")
    return make_entry(challenge, "laptop", protocol="connected")


def as_server(name):
    return {"Authorization": f"Bearer key-of-{name}"}


@contextmanager
def connect(gateway, name):
    with gateway.stream("POST", "/connect/requests", headers=as_server(name)) as reply:
        messages = map(json.loads, filter(None, reply.iter_lines()))
        assert next(messages) == {"type": "welcome", "server": name}
        yield messages


def send(entry, serve=lambda: None):
    """Dispatch one request while `serve` plays the server, and return it with its outcome."""
    request = make_request(entry, Occurrence.objects.get(), seconds_of(timezone.now()), state=Request.State.PLANNED)
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(dispatch)
        pool.submit(connections.close_all)
        serve()
        sending.result()
    return Request.objects.get(pk=request.pk)


def answer(gateway, job, name="laptop", query="", **document):
    lines = [json.dumps({"id": id} | document) for id, _, _ in job["texts"]]
    return gateway.post(f"/connect/results/{job['id']}{query}", content="\n".join(lines), headers=as_server(name))


def test_only_its_own_key_answers_a_request_and_only_once(gateway, entry):
    def serve():
        job = next(messages)
        time.sleep(0.1)
        statuses.extend(answer(gateway, job, name).status_code for name in ("rival", "nobody", "laptop", "laptop"))

    statuses = []
    with connect(gateway, "laptop") as messages, connect(gateway, "rival"):
        request = send(entry, serve)

    assert statuses == [404, 404, 204, 404]
    assert request.outcome == "answered" and request.response_time >= 0.1


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"query": "?failed=unobserved"}, ("refused", "model_failed")),
        ({"id": "another"}, ("invalid", "invalid_result")),
        ({"mentions": [[0, 1]]}, ("invalid", "invalid_result")),
        ({"labels": [{"name": "Case", "rank": 2**64}]}, ("invalid", "invalid_result")),
    ],
)
def test_a_failure_or_a_wrong_result_counts_against_the_server(gateway, entry, result, expected):
    with connect(gateway, "laptop") as messages:
        request = send(entry, lambda: answer(gateway, next(messages), **result))

    assert (request.outcome, request.reason) == expected


def test_it_is_down_while_not_connected_unless_we_were_just_away(gateway, entry, monkeypatch):
    with connect(gateway, "rival"):
        down = send(entry)
        monkeypatch.setattr(relay, "RECONNECT_WITHIN", 600)
        excused = send(entry)

    assert (down.outcome, down.reason) == ("refused", "not_connected")
    assert (excused.outcome, excused.reason) == ("void", "unobserved")


def test_a_second_connection_takes_over_and_ends_the_open_request(gateway, entry):
    def take_over():
        next(first)
        with connect(gateway, "laptop"):
            assert "taken over" in next(first)["reason"]

    with connect(gateway, "laptop") as first:
        assert send(entry, take_over).reason == "connection_lost"


def test_a_replaced_key_gets_no_request(gateway, entry, monkeypatch):
    monkeypatch.setattr(relay, "KEEP_ALIVE_EVERY", 0.3)
    with connect(gateway, "laptop") as messages:
        keys.prepare(entry.server)
        keys.switch(entry.server)

        assert send(entry).reason == "not_connected"
        assert [message["type"] for message in messages] == ["goodbye"]
    assert gateway.post("/connect/requests", headers=as_server("laptop")).status_code == 401
    assert gateway.post("/connect/requests").status_code == 401
