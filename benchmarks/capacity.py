"""How close `metaserver benchmark --find-rate` comes to a known capacity, and how its figures compare with hey's."""

import csv
import json
import shutil
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from benchmarks.bench import heading, percentile, row
from metaserver import library
from metaserver.demo import SAMPLE_DIR

SERVERS = {5: (0.2, 1), 20: (0.1, 2), 200: (0.02, 4)}  # by capacity: the seconds for a request, and the workers
TEXTS = [library.Document(each.id, each.sections) for each in library.read(SAMPLE_DIR / "abstracts.pubtator").documents]
BODY = json.dumps({"text": "\n".join(section.text for section in TEXTS[0].sections)})
HEY_SECONDS = 8


@contextmanager
def serving(seconds: float, workers: int) -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.fixed_server", str(seconds), str(workers)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/"
        finally:
            server.kill()


def measure(url: str, copies: int = 1, **options: Any) -> dict[str, Any]:
    corpus = [library.Document(f"{each.id}-{copy}", each.sections) for copy in range(copies) for each in TEXTS]
    return library.benchmark(corpus, f"pubannotation:{url}", **options)["targets"][0]


def run_hey(url: str, *options: str) -> list[float]:
    """Return the response times. Like us, it opens a connection for each request."""
    command = ["hey", "-disable-keepalive", "-m", "POST", "-T", "application/json", "-d", BODY, "-o", "csv"]
    output = subprocess.run([*command, *options, url], capture_output=True, text=True, check=True).stdout
    return [
        float(each["response-time"]) for each in csv.DictReader(output.splitlines()) if each["status-code"] == "200"
    ]


def find_hey_rate(url: str) -> float:
    began = time.monotonic()
    return len(run_hey(url, "-c", "16", "-z", f"{HEY_SECONDS}s")) / (time.monotonic() - began)


def search(capacity: int) -> list[object]:
    with serving(*SERVERS[capacity]) as url:
        began = time.monotonic()
        rate = measure(url, find_rate=True, max_p95=1)["max_rate"]
        took, theirs = time.monotonic() - began, find_hey_rate(url)
    found = [f"{rate:.1f}", f"{100 * (rate / capacity - 1):+.1f}"] if rate else [rate, "–"]
    return [capacity, *found, f"{took:.0f}", f"{theirs:.1f}"]


def compare_latencies() -> None:
    heading("Server's work, ms", "Our median / p95, ms", "hey's median / p95, ms", "Medians differ by, %")
    for seconds, copies in ((0.02, 25), (0.1, 6)):
        with serving(seconds, 1) as url:
            ours, theirs = measure(url, copies), run_hey(url, "-c", "1", "-n", str(copies * len(TEXTS)))
        median = statistics.median(theirs)
        pairs = (ours["median"], ours["p95"]), (median, percentile(theirs, 95))
        shown = [f"{1000 * first:.1f} / {1000 * second:.1f}" for first, second in pairs]
        row(f"{1000 * seconds:g}", *shown, f"{100 * (ours['median'] / median - 1):+.1f}")


def compare_own_limits() -> None:
    heading("Highest rate that we held", "Why the next failed", "hey's rate")
    with serving(0, 1) as url:
        ours = measure(url, find_rate=True)
        failed = min((level for level in ours["levels"] if not level["held"]), key=lambda level: level["rate"])
        row(f"{ours['highest_rate_held']:,.0f}", failed["result"], f"{find_hey_rate(url):,.0f}")


def main() -> None:
    if not shutil.which("hey"):
        sys.exit("This benchmark needs hey. On Debian: apt-get install hey")
    warnings.simplefilter("ignore", library.FormatWarning)  # that there is no gold
    heading("Capacity, a second", "Found", "Error, %", "Search, s", "hey's rate")
    with ThreadPoolExecutor(len(SERVERS)) as pool:  # the servers mostly sleep, so the three searches run together
        for cells in pool.map(search, SERVERS):
            row(*cells)
    compare_latencies()
    compare_own_limits()


if __name__ == "__main__":
    main()
