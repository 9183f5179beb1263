"""The minute before a deadline: uploads, downloads and paused clients, beside a running window.

Run alone, from the checkout:  .venv/bin/python -m benchmarks.rush --teams 4 --set-up embedded
"""

import argparse
import json
import os
import re
import signal
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx

from benchmarks import rush_data
from benchmarks.bench import SET_UPS, SLUG, Bench, heading, installed, percentile, row
from benchmarks.fleet import running_fleet
from tests.support.installation import wait_for

SECONDS_PER_TEAM, SERVERS, REQUESTS_PER_SECOND = 2, 15, 30
DOWNLOADS, PAUSED_UPLOADS = 4, 60
PAGES = ("/", f"/challenges/{SLUG}/", f"/challenges/{rush_data.SLUG}/tasks/mentions/", "/healthz?role=web")
API, EXPORT = f"/api/v1/challenges/{rush_data.SLUG}", "/challenges/old/export/?table=requests"


class Rush:
    def __init__(self, bench: Bench, teams: int, requests: int) -> None:
        self.bench, self.requests = bench, requests
        bench.env["PYTHONPATH"] = str(Path(__file__).parents[1])
        bench.copy_template()
        bench.run("manage", "migrate")
        self.tokens = json.loads(bench.python(f"from benchmarks.rush_data import fill; fill({teams}, {requests})"))
        self.runs = [rush_data.write_run(team) for team in range(teams)]
        self.organizer = bench.organizer()
        self._certificates = ssl.create_default_context()  # loading them for each client would add to the load

    def time_page(self, page: str) -> float:
        return self.organizer.get(page).raise_for_status().elapsed.total_seconds()

    def measure(self, name: str, load: Callable[[], str], idle: dict[str, float]) -> list[str]:
        """Load a page five times a second during the load. Each time is divided by that page's idle time."""
        ratios, slowest, megabytes, before = [], 0.0, [0.0], self.count_requests()
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(load)
            while not running.done():
                for page in PAGES:
                    ratios.append((seconds := self.time_page(page)) / idle[page])
                    slowest = max(slowest, seconds)
                    time.sleep(0.2)
                with suppress(OSError, IndexError):  # a job's process may end meanwhile
                    megabytes.append(self.bench.megabytes())
        result = running.result()
        [(last,)] = self.bench.sql("SELECT max(id) FROM scheduler_request WHERE sent_at IS NOT NULL")
        wait_for(
            lambda: not self.bench.sql(f"SELECT 1 FROM scheduler_request WHERE id <= {last} AND outcome = ''"), name
        )
        due, lost = (now - then for now, then in zip(self.count_requests(), before, strict=True))
        pages = f"{median(ratios):.1f} / {percentile(ratios, 95):.1f} / {max(ratios):.1f}"
        return [name, pages, f"{slowest:.2f}", f"{lost} of {due:,}", f"{max(megabytes):,.0f}", result]

    def count_requests(self) -> tuple[int, int]:
        [(due, lost)] = self.bench.sql(
            "SELECT count(*), count(*) FILTER (WHERE outcome <> 'answered') FROM scheduler_request "
            "WHERE occurrence_id IS NOT NULL AND purpose = 'window' AND outcome <> ''"
        )
        return due, lost

    def upload(self, team: int) -> tuple[float, float]:
        """Return the seconds until the reply, and until the score."""
        time.sleep(team * SECONDS_PER_TEAM)
        (data, f1), began = self.runs[team], time.monotonic()
        headers, path = {"Authorization": f"Bearer {self.tokens[team]}"}, f"{API}/corpora/test/upload-run/"
        with httpx.Client(
            base_url=self.bench.url, headers=headers, trust_env=False, timeout=600, verify=self._certificates
        ) as client:
            reply = client.post(path, files={"files": ("run.tsv", data)})
            assert reply.status_code == 202, reply.text
            replied, run = time.monotonic() - began, f"{API}/runs/{reply.json()['id']}/"
            wait_for(lambda: client.get(run).json()["state"] in ("done", "failed"), "a score", timeout=600, every=2)
        assert abs(self.organizer.get(run).json()["score"]["value"] - f1) < 1e-9
        return replied, time.monotonic() - began

    def upload_all(self) -> str:
        with ThreadPoolExecutor(len(self.tokens)) as pool:
            replies, scores = zip(*pool.map(self.upload, range(len(self.tokens))), strict=True)
        return f"The slowest reply took {max(replies):.0f} s, and the slowest score {max(scores):.0f} s (target 90)"

    def download(self, number: int) -> float:
        began = time.monotonic()
        with self.organizer.stream("GET", EXPORT) as reply:
            assert sum(piece.count(b"\n") for piece in reply.raise_for_status().iter_bytes()) == self.requests + 1
        return time.monotonic() - began

    def download_all(self) -> str:
        with ThreadPoolExecutor(DOWNLOADS) as pool:
            return f"The slowest took {max(pool.map(self.download, range(DOWNLOADS))):.0f} s"

    def pause(self) -> str:
        cookie = f"Cookie: sessionid={self.organizer.cookies['sessionid']}"
        heads = [f"GET {EXPORT} HTTP/1.1\r\n{cookie}"] * DOWNLOADS
        heads += [f"POST {API}/imports/ HTTP/1.1\r\nContent-Length: 50000000"] * PAUSED_UPLOADS
        with ExitStack() as sockets:
            for head in heads:
                client = sockets.enter_context(socket.create_connection(("127.0.0.1", self.bench.port)))
                client.sendall(f"{head}\r\nHost: localhost\r\n\r\n".encode())
            time.sleep(8)
        return ""


@contextmanager
def second_worker(bench: Bench, killed_after: float, notes: list[str]) -> Iterator[None]:
    """Start a worker that shares only PostgreSQL and Redis, and kill it in the middle of a scoring."""
    (folder := bench.folder / "second").mkdir()
    services = {name: bench.env[name] for name in ("DATABASE_URL", "REDIS_URL")}
    with Bench(folder, services | {"METASERVER_LOG_LEVEL": "info"}) as other:
        worker = other.start("worker")
        wait_for(lambda: "Started" in other.log(), "the second worker")

        def is_scoring() -> bool:
            events = re.findall(r"scoring job \d+ (started|ended)", other.log())
            return events.count("started") > events.count("ended")

        def kill() -> None:
            wait_for(is_scoring, "a scoring on the second worker", every=0.05)
            os.killpg(worker.pid, signal.SIGKILL)

        (timer := threading.Timer(killed_after, kill)).start()
        yield
        timer.join()
        [(repeated,)] = bench.sql("SELECT count(*) FROM evaluation_scoringjob WHERE attempts > 1")
        ended = other.log().count(" ended after")
        notes.append(f"The second worker finished {ended} jobs and was killed. Scorings taken over: {repeated}")


def _wait() -> str:
    time.sleep(15)
    return "For comparison: a page is slower after a pause than when it is loaded again at once"


def run(set_up: str, teams: int, requests: int) -> Iterator[Sequence[str]]:
    with installed(set_up) as bench, running_fleet(bench.gateway_port, SERVERS) as fleet:
        rush = Rush(bench, teams, requests)
        bench.start_serving()
        window = {"rate": REQUESTS_PER_SECOND / SERVERS, "duration": 1800}
        bench.apply_load(fleet.ports, window, deadline=10, heartbeat=10)
        wait_for(lambda: rush.count_requests()[0], "the window to open")
        idle = {page: median(rush.time_page(page) for _ in range(15)) for page in PAGES}
        yield rush.measure("None", _wait, idle)
        yield rush.measure(f"{DOWNLOADS} downloads of {requests:,} rows", rush.download_all, idle)
        yield rush.measure(f"{DOWNLOADS} downloads and {PAUSED_UPLOADS} uploads, all paused", rush.pause, idle)
        notes: list[str] = []
        with ExitStack() as stack:
            if set_up == "postgresql":
                stack.enter_context(second_worker(bench, teams * SECONDS_PER_TEAM / 2, notes))
            *figures, result = rush.measure(
                f"{teams} runs of {len(rush.runs[0][0]) / 1e6:.0f} MB", rush.upload_all, idle
            )
        yield [*figures, ". ".join([result, *notes])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teams", type=int, default=30)
    parser.add_argument("--rows", type=int, default=150_000, help="In each download; a multiple of 10,000.")
    parser.add_argument("--set-up", choices=SET_UPS)
    given = parser.parse_args()
    pages = "Pages against idle: median / p95 / worst (target 3)"
    heading("Set-up", "Load", pages, "Slowest page, s", "Requests lost (target 0)", "Peak memory, MB", "Result")
    for set_up in [given.set_up] if given.set_up else SET_UPS:
        for cells in run(set_up, given.teams, given.rows):
            row(set_up, *cells)


if __name__ == "__main__":
    main()
