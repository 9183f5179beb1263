"""How far a PubAnnotation server's measured time is from its true one, replying at once or polled."""

import asyncio
import random
import statistics
import time
from ipaddress import ip_network

import uvloop

from benchmarks.bench import heading, row
from tests.support.direct_servers import PubAnnotator
from textmining.http.client import ServerClient
from textmining.protocols.base import Target
from textmining.protocols.sync_exchange import SyncExchange
from textmining.providers import ServedText

REQUESTS = 100
SHORTEST, LONGEST = 0.02, 0.2
TEXT = ServedText("1", "Aspirin", "It relieves headaches.")


async def keep_busy(seconds: float) -> None:
    """Blocks the event loop for half of the time."""
    while seconds:
        time.sleep(seconds)
        await asyncio.sleep(seconds)


async def errors(server: PubAnnotator, blocked_for: float) -> list[float]:
    client = ServerClient(server.url, [ip_network("127.0.0.1/32")])
    target = Target(server.url, "pubannotation", ["CHEMICAL"], "", "", {})
    busy, draw, found = asyncio.create_task(keep_busy(blocked_for)), random.Random(1), []
    for _ in range(REQUESTS):
        server.delay = draw.uniform(SHORTEST, LONGEST)
        conversation = SyncExchange(client, target, 10)
        await conversation.ask("pubmed", [TEXT])
        found.append((conversation.seconds - server.delay) * 1000)
    busy.cancel()
    return found


def main() -> None:
    heading("Reply", "Our event loop", "Mean error, ms", "5th percentile", "95th")
    for loop, blocked_for in (("Idle", 0.0), ("Blocked for 20 ms in every 40", 0.02)):
        for reply, retry_after in (("Direct", None), ("Polled", "0")):
            with PubAnnotator(retry_after=retry_after) as server:
                found = uvloop.run(errors(server, blocked_for))
            low, *_, high = statistics.quantiles(found, n=20)
            row(reply, loop, *(f"{each:+.1f}" for each in (statistics.mean(found), low, high)))


if __name__ == "__main__":
    main()
