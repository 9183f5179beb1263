"""How much of a reported response time is ours: the reported time, less what the server itself recorded."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import NamedTuple

from benchmarks.bench import SET_UPS, SLUG, Bench, heading, installed, percentile, row
from benchmarks.fleet import running_fleet
from benchmarks.flood import flooding
from tests.support.installation import wait_for

SERVERS, REQUESTS_A_SECOND, DEADLINE = 15, 200, 10
COLUMNS = (
    *("Load", "Set-up", "Answered", "Error, % (p50 / p99)", "Fetch, ms (p50 / p99)", "Lateness, ms (p50 / p99)"),
    *("Settled after, s", "Processor, % of a core"),
)


class Scenario(NamedTuple):
    name: str
    hung: int = 0
    window: dict[str, object] = {}
    beside: Callable[[Bench], AbstractContextManager[None]] = lambda bench: nullcontext()


STEADY = Scenario("Steady")
SCENARIOS = (
    STEADY,
    Scenario("3 servers hung", hung=3),
    Scenario("One team floods", beside=flooding),
    Scenario("Bursts of 150", window={"pattern": "burst", "burst_size": 10}),
)


def spread(values: list[float], scale: float) -> str:
    return " / ".join(f"{percentile(values, percent) * scale:.1f}" for percent in (50, 99))


def run_load(
    bench: Bench, scenario: Scenario, seconds: int, each_second: Callable[[], None] = lambda: None
) -> list[str]:
    """The cells of its row, from `Answered` on."""
    healthy, organizer = SERVERS - scenario.hung, bench.organizer()
    with running_fleet(bench.gateway_port, healthy, scenario.hung) as fleet:
        window = {"rate": REQUESTS_A_SECOND / SERVERS, "duration": seconds, **scenario.window}
        bench.apply_load(fleet.ports, window, deadline=DEADLINE, heartbeat=10)
        [(opens,)] = bench.sql("SELECT starts_at FROM scheduler_window")
        opens_at = (opens if isinstance(opens, datetime) else datetime.fromisoformat(f"{opens}Z")).timestamp()
        with bench.dashboard_open(organizer), scenario.beside(bench):
            time.sleep(max(0, opens_at - time.time()))
            before = bench.processor_seconds()
            while time.time() < opens_at + seconds:
                time.sleep(1 - (time.time() - opens_at) % 1)
                each_second()
            used = bench.processor_seconds() - before
            wait_for(lambda: not bench.open_requests(), "the last request to settle", timeout=600)
            settled_after = time.time() - opens_at - seconds
    due = [each for each in bench.export(SLUG, "requests") if int(each["server"][1:]) < healthy]
    answered = [(each, fleet.records[int(each["id"])]) for each in due if each["outcome"] == "answered"]
    others = Counter(f"{each['outcome']} ({each['reason']})" for each in due if each["outcome"] != "answered")
    instants = [[datetime.fromisoformat(each[name]) for name in ("planned_at", "sent_at")] for each, _ in answered]
    return [
        f"{len(answered):,} of {len(due):,}" + "".join(f", {count:,} {name}" for name, count in others.items()),
        spread([abs(float(each["response_time"]) / own.sent - 1) for each, own in answered], 100),
        spread([own.fetch_took for _, own in answered], 1000),
        spread([(sent - planned).total_seconds() for planned, sent in instants], 1000),
        f"{settled_after:.1f}",
        f"{sum(used.values()) / seconds:.0%}" + str({k: round(v / seconds * 100) for k, v in used.items()}),
    ]


def main(seconds: int = 60) -> None:
    heading(*COLUMNS)
    for scenario in SCENARIOS:
        for set_up in SET_UPS:
            with installed(set_up) as bench:
                bench.start_serving()
                row(scenario.name, set_up, *run_load(bench, scenario, seconds))
