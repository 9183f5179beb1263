"""How much of a reported response time is ours: reported time, less what the server itself recorded.

Run alone, from the checkout:  .venv/bin/python -m benchmarks.timing
With DATABASE_URL and REDIS_URL as its two arguments, it measures that set-up. The database must be empty.
"""

import asyncio
import gc
import json
import math
import re
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import uvloop

from tests.support.fleet import SAMPLE_CORPORA, registration
from tests.support.installation import Installation

DELAY, DURATION, DEADLINE = 0.25, 20, 10
_SUCCESS = b'{"success":true,"data":{"state":"Running"}}'
_MENTION = {"section": "T", "init": 0, "end": 1, "annotated_text": "x"}


class Scenario(NamedTuple):
    name: str
    healthy: int
    hung: int
    window: dict[str, object]


SCENARIOS = (
    Scenario("15 servers, 1 a second each", 15, 0, {"rate": 1}),
    Scenario("15 servers, 10 a second each", 15, 0, {"rate": 10}),
    Scenario("The same, 3 of them hung", 12, 3, {"rate": 10}),
    Scenario("15 servers, bursts of 10", 15, 0, {"rate": 2, "pattern": "burst", "burst_size": 10}),
)


class Fleet:
    """Servers that do almost nothing, so that they add as little error of their own as can be."""

    def __init__(self, gateway_port: int) -> None:
        self.gateway_port = gateway_port
        self.own_times: dict[int, float] = {}
        self._jobs: set[asyncio.Task[None]] = set()

    async def healthy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = await reader.readuntil(b"\r\n\r\n")
        call = json.loads(await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0])))
        arrived = time.monotonic()
        writer.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(_SUCCESS), _SUCCESS))
        writer.close()
        if call["method"] == "getAnnotations":
            job = asyncio.create_task(self._call_back(call["becalm_key"], call["parameters"], arrived))
            self._jobs.add(job)
            job.add_done_callback(self._jobs.discard)

    async def hung(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.read()
        writer.close()

    async def _call_back(self, key: str, parameters: dict, arrived: float) -> None:
        id, document = parameters["communication_id"], parameters["documents"][0]["document_id"]
        body = json.dumps([_MENTION | {"document_id": document, "init": at, "end": at + 1} for at in range(10)])
        await asyncio.sleep(DELAY)
        reader, writer = await asyncio.open_connection("127.0.0.1", self.gateway_port)
        self.own_times[id] = time.monotonic() - arrived
        target = f"/api/saveAnnotations/JSON?apikey={key}&communicationId={id}"
        writer.write(f"POST {target} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        await reader.read()
        writer.close()


def spread(seconds: list[float]) -> str:
    ordered = sorted(seconds)
    return " / ".join(f"{ordered[math.ceil(share * len(ordered)) - 1] * 1000:.1f}" for share in (0.5, 0.99))


async def measure(installation: Installation, slug: str, scenario: Scenario) -> str:
    fleet = Fleet(installation.gateway_port)
    handlers = [fleet.healthy] * scenario.healthy + [fleet.hung] * scenario.hung
    listeners = [await asyncio.start_server(handler, "127.0.0.1", 0, backlog=1024) for handler in handlers]
    servers = [
        registration(f"s{number}", each.sockets[0].getsockname()[1], f"{slug}-{number}", f"{slug}-{number}")
        for number, each in enumerate(listeners)
    ]
    window = {"slug": "load", "corpora": ["abstracts"], "duration": DURATION, **scenario.window}
    ends = datetime.fromtimestamp(time.time() + DURATION + 10).astimezone().isoformat()
    challenge = {"slug": slug, "name": slug, "deadline": DEADLINE, "phases": [{"slug": "only", "ends": ends}]}
    await asyncio.to_thread(
        installation.apply, challenge | {"corpora": SAMPLE_CORPORA, "windows": [window], "servers": servers}
    )
    await asyncio.sleep(DURATION + DEADLINE + 8)
    rows = installation.export(slug, "requests")
    due = [row for row in rows if int(row["server"][1:]) < scenario.healthy]
    answered = [row for row in due if row["outcome"] == "answered"]
    added = [float(row["response_time"]) - fleet.own_times[int(row["id"])] for row in answered]
    instants = [[datetime.fromisoformat(row[name]) for name in ("planned_at", "sent_at")] for row in answered]
    lateness = [(sent - planned).total_seconds() for planned, sent in instants]
    for listener in listeners:
        listener.close()
    return f"| {scenario.name} | {len(answered):,} of {len(due):,} | {spread(added)} | {spread(lateness)} |"


async def main() -> None:
    services = dict(zip(("DATABASE_URL", "REDIS_URL"), sys.argv[1:], strict=False))
    print("| Load | Answered, of healthy servers' | Added time, ms (median / p99) | Lateness, ms (median / p99) |")
    print("| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, Installation(Path(folder), services) as installation:
        installation.serve()
        gc.disable()  # a pause here would pass for the metaserver's
        for number, scenario in enumerate(SCENARIOS):
            print(await measure(installation, f"scenario-{number}", scenario), flush=True)


if __name__ == "__main__":
    uvloop.run(main())
