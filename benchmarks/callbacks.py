"""Durable callbacks a second, beside what pgbench gets for the same inserts into the same table."""

import asyncio
import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator

import uvloop

from benchmarks.bench import SET_UPS, Bench, heading, installed, row
from benchmarks.fleet import callback_target, mentions, post, running_fleet
from scheduler.results.body_compression import pack
from tests.support.installation import http, wait_for

SERVERS, ROUNDS = 15, 3
# Connections, and the callbacks that each makes in a round.
LOADS = ((1, 1500), (15, 400))
DOCUMENT = "99100001"
_OPEN_REQUESTS = """
from datetime import timedelta
from django.utils import timezone
from common.bulk_writes import insert_rows
from scheduler.models import Request, Window
from scheduler.runtime.clock import Timestamp
from servers.models import Entry
entries, now, window = list(Entry.objects.order_by("pk")), Timestamp.now(), Window.objects.get()
times = dict(starts_at=now.at, opens_at=now.at, ends_at=now.at)
occurrence = window.occurrences.create(phase=window.phase, load=dict(), corpus_ids=[], fully_planned=True, **times)
sent = dict(planned_at=now.at, sent_at=now.at, sent_clock=now.clock, deadline_at=now.at + timedelta(seconds=600))
sent |= dict(allowance=600, state="claimed", provider="abstracts", documents=["{document}"], size=300)
sent |= dict(occurrence=occurrence.pk)
rows = [dict(entry=each.pk, version=each.server.current_version().pk, **sent) for each in entries]
first = (Request.objects.order_by("pk").values_list("pk", flat=True).last() or 0) + 1
for _ in range({count} // len(rows) // 20):
    insert_rows(Request, [each | dict(planned_at=timezone.now()) for each in rows] * 20)
print(first)
"""
_INSERT = r"""
\set done :done + 1
\set id :first + :client_id * :each + :done
INSERT INTO scheduler_response
    (request_id, received_at, received_clock, verdict, format, compressed_body, error, reviewed)
VALUES (:id, now(), {clock}, 'accepted', 'JSON', '\x{body}', '', true);
"""


class _Caller(asyncio.Protocol):
    def __init__(self, requests: Iterator[bytes]) -> None:
        self._requests, self._reply = requests, b""
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._transport = transport
        transport.write(next(self._requests))

    def data_received(self, data: bytes) -> None:
        self._reply += data
        if not self._reply.endswith(b"}"):
            return
        reply, self._reply = self._reply, b""
        if not reply.startswith(b"HTTP/1.1 200"):
            self.done.set_exception(AssertionError(reply))
        elif request := next(self._requests, None):
            self._transport.write(request)
        else:
            self._transport.close()
            self.done.set_result(None)


async def _call_back(port: int, requests: list[bytes], connections: int) -> None:
    loop, remaining = asyncio.get_running_loop(), iter(requests)
    opened = [await loop.create_connection(lambda: _Caller(remaining), "127.0.0.1", port) for _ in range(connections)]
    await asyncio.gather(*(caller.done for _, caller in opened))


def through_gateway(bench: Bench, body: bytes, first: int, connections: int, each: int) -> float:
    requests = [
        post(callback_target(f"key-{number % SERVERS}", first + number), body, "1.1")
        for number in range(connections * each)
    ]
    began = time.perf_counter()
    uvloop.run(_call_back(bench.gateway_port, requests, connections))
    return len(requests) / (time.perf_counter() - began)


def through_pgbench(bench: Bench, body: bytes, first: int, connections: int, each: int) -> float:
    script = bench.folder / "insert.sql"
    script.write_text(_INSERT.format(body=pack(body).hex(), clock=time.monotonic_ns()))
    variables = [f"--define={name}={value}" for name, value in {"first": first, "each": each, "done": -1}.items()]
    load = [f"--client={connections}", f"--transactions={each}", f"--file={script}"]
    command = ["pgbench", "--no-vacuum", "--protocol=prepared", *load, *variables, bench.env["DATABASE_URL"]]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"tps = ([\d.]+)", printed)[0])


def measure(bench: Bench, connections: int, each: int) -> list[list[float]]:
    [(sections,)] = bench.sql(f"SELECT CAST(sections AS text) FROM documents_document WHERE served_id = '{DOCUMENT}'")
    body, count = json.dumps(mentions(DOCUMENT, json.loads(sections)[1]["text"])).encode(), connections * each
    ways = [through_gateway, through_pgbench] if "DATABASE_URL" in bench.env else [through_gateway]
    rates: list[list[float]] = [[] for _ in ways]
    for _ in range(ROUNDS):
        for way, found in zip(ways, rates, strict=True):
            first = int(bench.python(_OPEN_REQUESTS.format(document=DOCUMENT, count=count)))
            http.get(f"{bench.gateway_url}/abstractserver/json/unknown")  # a miss makes the gateway read them
            found.append(way(bench, body, first, connections, each))
            assert bench.sql(f"SELECT count(*) FROM scheduler_response WHERE request_id >= {first}") == [(count,)]
            wait_for(lambda: not bench.open_requests(), "them to settle", timeout=300)
    return rates


def main() -> None:
    heading("Set-up", "Connections", "Callbacks a second", "pgbench", "Ratio")
    for set_up in SET_UPS:
        with installed(set_up) as bench, running_fleet(bench.gateway_port, SERVERS) as fleet:
            bench.start_serving()
            bench.apply_load(fleet.ports, {"rate": 1, "duration": 1, "starts": "2099-01-01T00:00:00Z"})
            with bench.dashboard_open(bench.organizer()):
                for connections, each in LOADS:
                    ours, *theirs = map(statistics.median, measure(bench, connections, each))
                    compared = (f"{theirs[0]:,.0f}", f"{ours / theirs[0]:.2f}") if theirs else ("", "")
                    row(set_up, connections, f"{ours:,.0f}", *compared)


if __name__ == "__main__":
    main()
