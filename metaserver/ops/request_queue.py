"""Receives each web request at once, notes when it arrived, and then makes it wait for its turn in Django.

The web server has a thread for every open request, so that an upload is read and dated however busy the site is.
A thread never has a turn while it waits for its client. Pages, uploads, downloads and /healthz each have threads and
turns of their own, so that none of them can hold up the others.
"""

import logging
import shutil
import sys
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import Any, NoReturn
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import FileResponse
from django.utils import timezone

from common.turns import Turns
from common.uploads import ARRIVED_AT, ENVELOPE_BYTES
from metaserver.ops.paused_uploads import PausedUploads
from metaserver.ops.proxies import get_client_address
from metaserver.ops.storage_failures import build_unavailable_response, describe_storage_failure

logger = logging.getLogger(__name__)
THREADS = 512  # more than the limits in `RequestQueue` add up to
_READ_AT_ONCE = 4 * 1024**2  # large, because every read ends with a wait for Python's global lock
_SMALL_BODY = 1024**2


class _Refused(Exception):
    def __init__(self, status: str, message: str, *headers: tuple[str, str]) -> None:
        self.status, self.headers = status, [("Content-Type", "text/plain"), *headers]
        self.body = f"{message}\n".encode()


class _ThreadLimit:
    """Limits the threads that one kind of request may hold: in all, and for one client's address."""

    def __init__(self, in_all: int, per_client: int, reserved: int = 0) -> None:
        """The last `reserved` threads go only to addresses that hold none, so that a few cannot take them all."""
        self._in_all, self._per_client, self._reserved = in_all, per_client, reserved
        self._held: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def hold(self, client: str) -> Iterator[None]:
        with self._lock:
            free, own = self._in_all - self._held.total(), self._held[client]
            if free <= (self._reserved if own else 0) or own >= self._per_client:
                message = "The site is too busy to answer. Try again in a few seconds."
                raise _Refused("503 Service Unavailable", message, ("Retry-After", "5"))
            self._held[client] += 1
        try:
            yield
        finally:
            with self._lock:
                self._held -= Counter([client])


class RequestQueue:
    """WSGI middleware."""

    def __init__(self, application: WSGIApplication) -> None:
        self._application = application
        self._without_body, self._page_turns = _ThreadLimit(192, 192), Turns(4)
        self._with_body, self._upload_turns = _ThreadLimit(192, 64, reserved=64), Turns(2)
        self._downloads, self._download_turns = _ThreadLimit(64, 16), Turns(1)
        self._health_checks, self._health_turns = _ThreadLimit(32, 32), Turns(1)
        self._paused = PausedUploads()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        try:
            return self._answer(environ, start_response)
        except _Refused as refusal:
            start_response(refusal.status, refusal.headers, sys.exc_info())
            return [refusal.body]
        except OSError as error:
            if not describe_storage_failure(error):
                raise
            logger.error("An upload could not be stored: %s", error)
            response = build_unavailable_response(environ["PATH_INFO"])
            start_response("503 Service Unavailable", list(response.items()), sys.exc_info())
            return [response.content]

    def _answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        length, client = int(environ.get("CONTENT_LENGTH") or 0), get_client_address(environ)
        threads, turns = self._choose_limits(environ["PATH_INFO"], length)
        if length and "SERVER_PORT" in environ:
            self._paused.watch(int(environ["SERVER_PORT"]))
        with (
            threads.hold(client),
            _receive_body(environ, length),
            self._paused.answering(),
            turns.take(),
            ExitStack() as cleanup,
        ):
            response: Any = self._application(environ, start_response)
            cleanup.callback(response.close)
            if not response.streaming or isinstance(response, FileResponse):  # only static files, which are small
                return [b"".join(response)]  # the web server sends a list without a thread
            cleanup.enter_context(self._downloads.hold(client))
            return _Download(iter(response), self._download_turns, self._paused, cleanup.pop_all())

    def _choose_limits(self, path: str, length: int) -> tuple[_ThreadLimit, Turns]:
        if length:
            return self._with_body, self._upload_turns if length > _SMALL_BODY else self._page_turns
        if path == "/healthz":
            return self._health_checks, self._health_turns
        return self._without_body, self._page_turns


@contextmanager
def _receive_body(environ: WSGIEnvironment, length: int) -> Iterator[None]:
    with SpooledTemporaryFile(_SMALL_BODY) as body:
        if length > settings.MAX_UPLOAD_BYTES + ENVELOPE_BYTES:
            environ["wsgi.input"] = _UnreadBody()
        elif length:
            try:
                shutil.copyfileobj(environ["wsgi.input"], body, _READ_AT_ONCE)
            except OSError:
                while environ["wsgi.input"].read(_READ_AT_ONCE):  # a client that is still sending would miss our reply
                    pass
                raise
            if body.tell() < length:
                raise _Refused("400 Bad Request", "The request was cut off. Send it again.")
            body.seek(0)
            environ["wsgi.input"] = body
        environ[ARRIVED_AT] = timezone.now()
        yield


class _UnreadBody:
    """A body that is larger than any view takes. A view for uploads refuses it by its length, naming its limit."""

    def read(self, size: int = -1) -> NoReturn:
        raise RequestDataTooBig

    readline = read


class _Download:
    """A streamed response, which takes a turn for each piece because it may run queries."""

    def __init__(self, pieces: Iterator[bytes], turns: Turns, paused: PausedUploads, cleanup: ExitStack) -> None:
        self._pieces, self._turns, self._paused, self._cleanup = pieces, turns, paused, cleanup

    def __iter__(self) -> "_Download":
        return self

    def __next__(self) -> bytes:
        with self._paused.answering(), self._turns.take():
            return next(self._pieces)

    def close(self) -> None:
        with self._turns.take():
            self._cleanup.close()
