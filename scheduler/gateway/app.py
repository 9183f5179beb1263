"""The gateway: all that annotation servers call, on a port and event loop of its own."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from django.db import Error as DatabaseError
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from scheduler.database_thread import DatabaseThread
from scheduler.gateway import providers
from scheduler.gateway.callbacks import Callbacks
from scheduler.gateway.catalogue import Catalogue, record_sample_fetches
from scheduler.models import Gap
from scheduler.observation import SELF_CHECK_PATH, SelfCheck, record_self_check, self_check_token
from scheduler.timing import Blindness, LoopWatch


class Gateway:
    def __init__(self) -> None:
        self._incarnation = uuid.uuid4().hex
        self._database, self._watch = DatabaseThread(), LoopWatch()
        self._catalogue = Catalogue(self._database)
        self._callbacks = Callbacks(self._database, self._catalogue, self._watch)
        self.app = Starlette(
            routes=[
                *self._callbacks.routes(),
                *providers.routes(self._catalogue),
                Route("/healthz", self._health),
                Route(SELF_CHECK_PATH, self._self_check, methods=["POST"]),
            ],
            middleware=[Middleware(self._owning_faults)],
            lifespan=self._lifespan,
        )
        self.app.router.redirect_slashes = False  # servers built on curl follow no redirect

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        await self._catalogue.refresh()
        async with asyncio.TaskGroup() as group:
            loops = [group.create_task(loop) for loop in (self._watch.run(), self._catalogue.run())]
            yield
            for loop in loops:
                loop.cancel()
        await self._database.close()

    def _owning_faults(self, app: ASGIApp) -> ASGIApp:
        """A server that we failed cannot be judged, so our error makes the moment unobserved."""

        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            began = timezone.now()
            try:
                await app(scope, receive, send)
            except ClientDisconnect:
                return
            except Exception as error:
                self._watch.add(Blindness(began, timezone.now(), Gap.Reason.GATEWAY_FAULT))
                if not isinstance(error, DatabaseError):
                    raise
                await PlainTextResponse("Our database failed. Try again.", 503)(scope, receive, send)

        return guarded

    async def _health(self, request: Request) -> Response:
        return JSONResponse({"gateway": "working"})

    async def _self_check(self, request: Request) -> Response:
        if not constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {self_check_token()}"):
            return PlainTextResponse("Only the dispatcher, with the same secret key, may call this.", 403)
        check = msgspec.json.decode(await request.body(), type=SelfCheck)
        check.blind += self._watch.take()
        check.as_of = min(check.as_of, self._callbacks.oldest_uncommitted() or check.as_of)
        await self._database.run(record_sample_fetches, self._catalogue.take_sample_fetches())
        await self._database.run(record_self_check, check, self._incarnation)
        return Response(status_code=204)
