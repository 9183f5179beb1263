"""A server's wait for our document source is left out of its response time, and nothing else is."""

import http.client
import socket
import sys
import time
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from scheduler.gateway.connection import CallTimes
from scheduler.gateway.fetches import FetchTracer, OpenRequest, measure_union
from scheduler.gateway.request_cache import RequestCache
from tests.support.rows import at, make_challenge, make_dataset, make_entry, make_request, seconds_of

OUR_DELAY = 0.1
only_on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux dates packets for us")


def measure(fetches, addresses=("a", "b"), servers=(0, 1)):
    """Each fetch is an address, its documents, its start and its end. Return the newest request's wait, in ms."""
    tracer, origin = FetchTracer(), at(0).timestamp()
    requests = [OpenRequest(id, "abstracts", ["1", "2"], at(-place), at(100)) for place, id in enumerate(servers)]
    for request in requests:
        tracer.add(request)
    for id, address in enumerate(addresses):
        if address:
            tracer.note_callback(id, address)
    for address, ids, start, end in fetches:
        tracer.note_fetch(
            "abstracts", list(ids), address, CallTimes(origin + start / 1000, end and origin + end / 1000)
        )
    tracer.note_callback(0, "a")
    wait = tracer.measure_wait(requests[0], until=origin + 2)
    return wait and round(wait.seconds * 1000)


@pytest.mark.parametrize(
    ("fetches", "options", "milliseconds"),
    [
        pytest.param([("b", "12", 1, 9), ("a", "12", 2, 3)], {}, 1, id="a rival's fetch"),
        pytest.param([("a", "1", 1, 2), ("a", "2", 5, 7)], {}, 3, id="one after another"),
        pytest.param([("a", "1", 1, 4), ("a", "2", 2, 5)], {}, 4, id="overlapping"),
        pytest.param([("a", "12", 1, 2), ("a", "1", 3, 9), ("a", "2", 9, 20)], {}, 1, id="again and again"),
        pytest.param([("a", "12", 1, None), ("a", "12", 3, 9)], {}, None, id="again after one that did not count"),
        pytest.param([("a", "12", 1, 301)], {}, 300, id="a long wait with no text to work on"),
        pytest.param([("a", "12", 1, 1500)], {}, 500, id="longer than a stall"),
        pytest.param([("a", "1", 1, 2), ("a", "2", 2, 400)], {}, 6, id="slowing us down while it works"),
        pytest.param([("a", "1", 1, 400), ("a", "2", 2, 3)], {}, 7, id="slowing one of two parallel fetches"),
        pytest.param([("a", "1", 1, None), ("a", "2", 2, 400)], {}, 5, id="working on a pipelined text"),
        pytest.param([("a", "3", 1, 2)], {}, None, id="another document"),
        pytest.param([("a", "1", -5, 2)], {}, None, id="before the request"),
        pytest.param([("a", "1", 1, 3000)], {}, None, id="answered without waiting"),
        pytest.param([("a", "1", 1, 2)], {"addresses": "aa"}, None, id="a shared address"),
        pytest.param([("a", "1", 1, 2)], {"addresses": "aa", "servers": [0]}, 1, id="an idle neighbour"),
        pytest.param([("a", "1", 1, 2), ("a", "1", 3, 9)], {"servers": [0, 0]}, 6, id="two requests for one document"),
        pytest.param([("b", "1", 1, 9), ("a", "1", 2, 3)], {"addresses": ()}, 1, id="the first callback"),
        pytest.param([("a", "1", 1, 9), ("a", "1", 2, 3)], {"addresses": ()}, None, id="an unknown neighbour"),
    ],
)
def test_which_waits_count(fetches, options, milliseconds):
    assert measure(fetches, **options) == milliseconds


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 9))))
def test_the_union_counts_each_second_once(periods):
    seconds = {second for start, length in periods for second in range(start, start + length)}

    assert measure_union((start, start + length) for start, length in periods) == len(seconds)


@pytest.fixture
def sent(gateway, monkeypatch):
    challenge, texts = make_challenge(), RequestCache.texts
    make_dataset(challenge, texts={"1": ("Aspirin", "Short."), "2": ("Aspirin", "\U0001f48a" * 900_000)})
    request = make_request(make_entry(challenge), None, seconds_of(timezone.now()), documents=["1", "2"])
    with connect(gateway, "127.0.0.2") as other:  # a miss makes the gateway read the request
        other.sendall(fetch("1"))
        assert read_reply(other)[0] == 200

    async def slow_texts(*arguments):
        time.sleep(OUR_DELAY)
        return await texts(*arguments)

    monkeypatch.setattr(RequestCache, "texts", slow_texts)
    return request


def connect(gateway, address="127.0.0.1"):
    return socket.create_connection((gateway.base_url.host, gateway.base_url.port), 20, (address, 0))


def fetch(id):
    return f"GET /abstractserver/json/{id} HTTP/1.1\r\nHost: gateway\r\n\r\n".encode()


def read_reply(caller):
    with http.client.HTTPResponse(caller) as reply:
        reply.begin()
        return reply.status, reply.read()


def call_back(gateway, request):
    url = f"/api/saveAnnotations/JSON?apikey=key-of-lookup&communicationId={request.pk}"
    assert gateway.post(url, content=b"[]").status_code == 200
    return request.responses.get()


@only_on_linux
def test_our_delay_is_stored_but_not_slow_sending_slow_reading_or_a_second_fetch(gateway, sent):
    with connect(gateway) as caller:
        caller.sendall(fetch("2")[:-1])
        time.sleep(0.05)
        began = timezone.now()
        caller.sendall(b"\n")
        caller.recv(1, socket.MSG_PEEK)
        first_byte_came = timezone.now()
        time.sleep(0.05)
        assert read_reply(caller)[1].decode().count("\U0001f48a") == 900_000
        caller.sendall(fetch("2"))
        assert read_reply(caller)[0] == 200

    response = call_back(gateway, sent)

    assert response.fetch_wait >= OUR_DELAY
    assert began <= response.fetched_at <= first_byte_came - timedelta(seconds=response.fetch_wait)


@only_on_linux
def test_a_wait_that_the_server_causes_is_not_left_out(gateway, sent):
    with connect(gateway) as caller, caller.makefile("rb") as replies:
        caller.sendall(fetch("unknown") + fetch("1").replace(b"Host", b"Connection: close\r\nHost"))
        assert b"Short." in replies.read()
    assert len(gateway.post("/abstractserver/json", json={"abstracts": ["2", "unknown"]}).json()) == 1

    assert call_back(gateway, sent).fetch_wait is None


def test_a_commit_is_put_off_only_while_the_team_has_no_other_work(db, time_machine):
    time_machine.move_to(at(0), tick=False)
    challenge, cache = make_challenge(), RequestCache(None, None)
    make_dataset(challenge)
    entries = [make_entry(challenge, name, team=team) for name, team in zip("abcd", "AABC", strict=True)]
    due = zip([*entries, entries[3]], (0, 0, 0, 0, 0.01), strict=True)
    requests = [make_request(entry, None, second) for entry, second in due]
    cache._apply(cache._reader.read((), False))

    assert [cache.compute_commit_delay(each.pk) for each in requests[:4]] == [0, 0, 0.02, 0.005]
    cache.note_answer(requests[0].pk)
    assert cache.compute_commit_delay(requests[1].pk) == 0.02
