"""Receives each web request at once, notes when it arrived, and then makes it wait for its turn in Django.

The web server has a thread for every open request, so that an upload is read and dated however busy the site is.
Only a few requests are worked on at a time. Each of those borrows one of a fixed set of database connections.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from tempfile import SpooledTemporaryFile
from threading import BoundedSemaphore
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils import timezone

from common.uploads import ARRIVED_AT, ENVELOPE_BYTES, MAX_RUN_BYTES

WORKED_ON_AT_ONCE = 4
THREADS = 512
# The other threads are kept for requests with a body, so that waiting page loads cannot delay an upload's arrival.
MAX_WITHOUT_BODY = 256
_READ_AT_ONCE = 4 * 1024**2  # large, because every read ends with a wait for Python's global lock
_KEPT_IN_MEMORY = 1024**2
_BUSY = b"The site is too busy to answer. Try again in a few seconds.\n"


class RequestQueue:
    """WSGI middleware."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        self._places_without_body = BoundedSemaphore(MAX_WITHOUT_BODY)
        self._free_connections: SimpleQueue[BaseDatabaseWrapper] = SimpleQueue()
        for _ in range(WORKED_ON_AT_ONCE):
            connection = connections.create_connection(DEFAULT_DB_ALIAS)
            connection.inc_thread_sharing()
            self._free_connections.put(connection)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        length = int(environ.get("CONTENT_LENGTH") or 0)
        with ExitStack() as cleanup:
            if length == 0:
                if not self._places_without_body.acquire(blocking=False):
                    start_response("503 Service Unavailable", [("Content-Type", "text/plain"), ("Retry-After", "5")])
                    return [_BUSY]
                cleanup.callback(self._places_without_body.release)
                environ[ARRIVED_AT] = timezone.now()
            # A body over this size cannot be a run, so we do not time it. Django reads or refuses it.
            elif length <= MAX_RUN_BYTES + ENVELOPE_BYTES:
                body = cleanup.enter_context(SpooledTemporaryFile(_KEPT_IN_MEMORY))
                shutil.copyfileobj(environ["wsgi.input"], body, _READ_AT_ONCE)
                environ[ARRIVED_AT] = timezone.now()
                body.seek(0)
                environ["wsgi.input"] = body
            cleanup.enter_context(self._borrow_connection())
            response: Any = self._application(environ, start_response)
            cleanup.callback(response.close)
            return _Response(response, cleanup.pop_all())

    @contextmanager
    def _borrow_connection(self) -> Iterator[None]:
        connection = self._free_connections.get()
        connections[DEFAULT_DB_ALIAS] = connection
        try:
            yield
        finally:
            self._free_connections.put(connection)


class _Response:
    """Keeps the database connection until the response ends, because a streamed export still runs queries."""

    def __init__(self, chunks: Iterable[bytes], cleanup: ExitStack) -> None:
        self._chunks = chunks
        self.close = cleanup.close

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks)
