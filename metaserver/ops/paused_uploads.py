"""Ends the uploads whose clients have stopped sending.

The web server has no time limit for a body, cannot interrupt a read, and does not say which connection a request came
on. So we ask Linux how long each connection has been silent, and shut the connection itself.
"""

import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MAX_PAUSE = 120.0  # seconds
# From `struct tcp_info`: the state, the milliseconds since data was last sent and received, and the bytes yet to send.
_TCP_INFO = struct.Struct("B43xI4xI88xI")
_ESTABLISHED = 1


class PausedUploads:
    def __init__(self) -> None:
        self._answering_since: list[float] = []
        self._is_watching = threading.Lock()

    def watch(self, port: int) -> None:
        """Start to watch the connections to this port, unless that has begun."""
        if hasattr(socket, "TCP_INFO") and self._is_watching.acquire(blocking=False):
            threading.Thread(target=self._watch_forever, args=[port], daemon=True).start()

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Mark a time in which a client waits for us. Its connection is silent then too, and must stay open."""
        self._answering_since.append(began := time.monotonic())
        try:
            yield
        finally:
            self._answering_since.remove(began)

    def _watch_forever(self, port: int) -> None:
        while True:
            time.sleep(MAX_PAUSE / 10)
            now = time.monotonic()
            longest_wait = now - min(self._answering_since, default=now)
            with suppress(OSError):  # the process may have run out of file descriptors
                for entry in Path("/proc/self/fd").iterdir():
                    with suppress(OSError):  # it is no TCP socket, or has just been closed
                        _end_if_silent(int(entry.name), port, MAX_PAUSE + longest_wait)


def _end_if_silent(descriptor: int, port: int, seconds: float) -> None:
    connection = socket.socket(fileno=descriptor)
    try:
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        state, since_sent, since_received, unsent = _TCP_INFO.unpack(info.ljust(_TCP_INFO.size, b"\0"))
        is_silent = state == _ESTABLISHED and min(since_sent, since_received) > seconds * 1000
        if is_silent and not unsent and connection.getsockname()[1] == port:  # a paused download has unsent bytes
            connection.shutdown(socket.SHUT_RD)
    finally:
        connection.detach()  # the descriptor is the web server's
