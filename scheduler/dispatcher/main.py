"""The dispatcher's loops: claim and commit, beat, and check itself through the gateway."""

import asyncio
import itertools
import logging
import signal
import time
import uuid
from collections.abc import Coroutine
from typing import Any

import httpx
import msgspec
from django.conf import settings
from django.db import Error as DatabaseError
from django.utils import timezone

from scheduler.database_thread import DatabaseThread
from scheduler.dispatcher import store
from scheduler.dispatcher.caller import Caller
from scheduler.dispatcher.heartbeats import Heartbeats
from scheduler.dispatcher.sending import Sender
from scheduler.dispatcher.store import Facts, Recipient
from scheduler.health import pulse
from scheduler.limits import CHECK_EVERY
from scheduler.observation import SELF_CHECK_PATH, SelfCheck, self_check_token
from scheduler.timing import LoopWatch, prepare_timed_process
from servers.client import shared_ssl_context

logger = logging.getLogger(__name__)
TICK = 0.1
CHECK_TIMEOUT = 5.0
# The gateway may simply be starting too.
QUIET_FAILURES = 15


class Dispatcher:
    def __init__(self) -> None:
        self._database, self._facts, self._watch = DatabaseThread(), Facts(), LoopWatch()
        self._caller = Caller(settings.ALLOWED_NETWORKS)
        self._sender = Sender(self._caller, self._facts, self._database)
        self._heartbeats = Heartbeats(self._caller, self._facts)
        self._monitored: dict[int, Recipient] = {}
        self._committing = asyncio.Lock()
        self._calls: set[asyncio.Task[None]] = set()
        # While false nothing is sent: a server could neither fetch nor answer.
        self._gateway_works = False

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as loops:
                for loop in (self._watch.run(), self._claim(), self._beat(), self._check()):
                    loops.create_task(loop)
        finally:
            await self._commit()

    def _start(self, call: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(call)
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)

    async def _commit(self) -> None:
        async with self._committing:
            facts = self._facts.take()
            try:
                await self._database.run(store.commit, facts)
            except BaseException:
                self._facts.put_back(facts)
                raise

    async def _claim(self) -> None:
        while True:
            try:
                for claim in await self._database.run(store.claim_due) if self._gateway_works else ():
                    self._start(self._sender.send(claim))
                await self._commit()
            except DatabaseError as error:
                logger.warning("The database failed: %s", error)
                await asyncio.sleep(1)
            await asyncio.sleep(TICK)

    async def _beat(self) -> None:
        while True:
            for recipient, instant in self._heartbeats.due(self._monitored) if self._gateway_works else ():
                self._start(self._heartbeats.beat(recipient, instant))
            await self._caller.tidy(self._monitored.values())
            await asyncio.sleep(TICK)

    async def _check(self) -> None:
        incarnation, failures = uuid.uuid4().hex, 0
        async with httpx.AsyncClient(
            base_url=settings.INTERNAL_GATEWAY_URL,
            headers={"Authorization": f"Bearer {self_check_token()}"},
            # A new connection each time, as a server's callback would need.
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=CHECK_TIMEOUT,
            verify=shared_ssl_context(),
            trust_env=False,
        ) as gateway:
            for sequence in itertools.count():
                began = time.monotonic()
                try:
                    await self._check_once(gateway, incarnation, sequence)
                    failures = 0
                except (httpx.HTTPError, DatabaseError) as error:
                    failures += 1
                    if failures % 60 == QUIET_FAILURES:
                        logger.warning("Sending nothing: the self-check at %s fails. %r", gateway.base_url, error)
                self._gateway_works = not failures
                await asyncio.sleep(CHECK_EVERY.total_seconds() - (time.monotonic() - began))

    async def _check_once(self, gateway: httpx.AsyncClient, incarnation: str, sequence: int) -> None:
        as_of, unreachable = self._caller.reachability.report(timezone.now())
        check = SelfCheck(incarnation, sequence, as_of, [*unreachable, *self._watch.take()])
        # If this fails, the skipped sequence number makes a gap that covers whatever it reported.
        await self._commit()
        self._monitored = await self._database.run(store.monitored)
        await self._database.run(pulse, "dispatcher")
        (await gateway.post(SELF_CHECK_PATH, content=msgspec.json.encode(check))).raise_for_status()


async def run_until_signalled() -> None:
    shared_ssl_context()
    prepare_timed_process()
    running = asyncio.create_task(Dispatcher().run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    await asyncio.wait([running])
    if not running.cancelled():
        running.result()
