"""One connection to a server, timed by the kernel so that delays in our event loop do not count as its time.

The kernel times the handshake and the arrival of each byte. No asyncio transport passes those times on, so this module
drives its own socket and its own TLS.
"""

import asyncio
import os
import socket
import ssl
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, TypeVar

from textmining.http.messages import Reply, read_reply

T = TypeVar("T")
CONNECT_TIMEOUT = 10.0
SO_TIMESTAMPNS = 35  # Linux's; Python does not name it
_TIMESPEC = struct.Struct("ll")
_TIMESPEC_SPACE = socket.CMSG_SPACE(_TIMESPEC.size)
_READ_AT_ONCE = 64 * 1024
_ROUND_TRIP_AND_RETRANSMISSIONS = struct.Struct("68xI28xI")  # two fields of Linux's struct tcp_info


def measure_handshake(connected: socket.socket, at_most: float) -> float:
    if sys.platform != "linux":
        return at_most
    info = connected.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _ROUND_TRIP_AND_RETRANSMISSIONS.size)
    microseconds, retransmissions = _ROUND_TRIP_AND_RETRANSMISSIONS.unpack(info)
    # The kernel reports only the last attempt. If the server ignored earlier ones, the whole time counts.
    return min(microseconds / 1e6, at_most) if microseconds and not retransmissions else at_most


class _Socket:
    def __init__(self, host: str) -> None:
        self.raw = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.raw.setblocking(False)
        self.raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sys.platform == "linux":
            self.raw.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        # When bytes last left or arrived, and how long we have waited for arrivals in all.
        self.last_traffic_at = self._opened_at = time.monotonic()
        self.waited = 0.0

    async def connect(self, address: tuple[str, int]) -> None:
        with suppress(BlockingIOError):
            self.raw.connect(address)
        with suppress(OSError):
            self.raw.getpeername()
            return  # a host that is very near has answered already
        async with asyncio.timeout(CONNECT_TIMEOUT):
            await self._wait_until_ready(writing=True)
        if number := self.raw.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(number, os.strerror(number))

    async def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            try:
                self.last_traffic_at = time.monotonic()
                rest = rest[self.raw.send(rest) :]
            except BlockingIOError:
                await self._wait_until_ready(writing=True)

    async def read(self, size: int) -> bytes:
        while True:
            try:
                data, ancillary, _, _ = self.raw.recvmsg(size, _TIMESPEC_SPACE)
            except BlockingIOError:
                await self._wait_until_ready(writing=False)
                continue
            if data:
                self._record_arrival(*(_TIMESPEC.unpack(ancillary[0][2]) if ancillary else (0, 0)))
            return data

    def _record_arrival(self, seconds: int, nanoseconds: int) -> None:
        ago, now = (time.time_ns() - seconds * 10**9 - nanoseconds) / 1e9, time.monotonic()
        # Use the present time if the kernel gave no timestamp, or if the system clock has been changed since.
        at = now - ago if 0 <= ago <= now - self._opened_at else now
        self.waited += max(at - self.last_traffic_at, 0)
        self.last_traffic_at = max(at, self.last_traffic_at)

    async def _wait_until_ready(self, *, writing: bool) -> None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        watch, unwatch = (loop.add_writer, loop.remove_writer) if writing else (loop.add_reader, loop.remove_reader)
        watch(self.raw.fileno(), ready.set)
        try:
            await ready.wait()
        finally:
            unwatch(self.raw.fileno())


class _Tls:
    def __init__(self, connection: _Socket, context: ssl.SSLContext, host: str) -> None:
        self._socket, self._incoming, self._outgoing = connection, ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)

    async def do_handshake(self) -> None:
        await self._run_operation(self._session.do_handshake)

    async def write(self, data: bytes) -> None:
        await self._run_operation(lambda: self._session.write(data))

    async def read(self, size: int) -> bytes:
        try:
            return await self._run_operation(lambda: self._session.read(size))
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):  # the HTTP parser will notice if the reply is incomplete
            return b""

    async def _run_operation(self, step: Callable[[], T]) -> T:
        while True:
            try:
                result = step()
            except ssl.SSLWantReadError:
                await self._socket.write(self._outgoing.read())
                if data := await self._socket.read(_READ_AT_ONCE):
                    self._incoming.write(data)
                else:
                    self._incoming.write_eof()
            else:
                await self._socket.write(self._outgoing.read())
                return result


class TimedConnection:
    def __init__(self, on_start: Callable[[], None], on_delivery: Callable[[float], None]) -> None:
        self.stage: Literal["new", "connecting", "tls", "delivering"] = "new"
        self._on_start, self._on_delivery = on_start, on_delivery

    async def exchange(
        self, address: tuple[str, int], tls: tuple[ssl.SSLContext, str] | None, request: bytes, max_reply: int
    ) -> Reply:
        connection = _Socket(address[0])
        with connection.raw:
            took = await self._connect(connection, address)
            stream: _Socket | _Tls = connection
            if tls:
                self.stage, stream = "tls", _Tls(connection, *tls)
                async with asyncio.timeout(CONNECT_TIMEOUT):
                    await stream.do_handshake()
            self.stage = "delivering"
            self._on_delivery(took + connection.waited)
            with suppress(ConnectionError):  # a server may refuse a long request, and say so, before it has all of it
                await stream.write(request)
            reply = await read_reply(stream, max_reply)
            return Reply(reply.status, reply.body, reply.headers, connection.last_traffic_at)

    async def probe_tcp(self, address: tuple[str, int], *, is_half_open: bool = False) -> None:
        """Connect, and close without sending anything.

        A half-open probe ends the handshake with a reset. It fills no backlog of a busy server.
        """
        connection = _Socket(address[0])
        with connection.raw:
            if is_half_open and sys.platform == "linux":
                connection.raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
                connection.raw.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            await self._connect(connection, address)

    async def _connect(self, connection: _Socket, address: tuple[str, int]) -> float:
        self.stage, began = "connecting", time.monotonic()
        self._on_start()
        await connection.connect(address)
        return measure_handshake(connection.raw, time.monotonic() - began)
