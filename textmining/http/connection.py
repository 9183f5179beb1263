"""One connection to a server, which knows how much of the time before the request left was the server's.

Our event loop may come back to a finished connect late. The kernel timed the handshake itself, so that wait
can be left out of the response time.
"""

import asyncio
import socket
import ssl
import struct
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import h11

from textmining.http.causes import Cause, ExchangeFailed

CONNECT_TIMEOUT = 10.0
MAX_REPLY_BYTES = 1024**2
_READ_AT_ONCE = 64 * 1024
_EVENTS_AT_ONCE = 200
_HTTP = b"HTTP/"
_ROUND_TRIP_AND_RETRANSMISSIONS = struct.Struct("68xI28xI")  # of Linux's struct tcp_info


@dataclass(frozen=True)
class Call:
    method: str
    url: str
    body: bytes = b""
    content_type: str = ""
    accept: str = "*/*"


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    headers: Sequence[tuple[bytes, bytes]] = field(default=(), repr=False)
    arrived: float = 0  # by `time.monotonic`, from a `StampedWire` only

    def header(self, name: str) -> str:
        return dict(self.headers).get(name.encode(), b"").decode("latin-1")

    @property
    def location(self) -> str:
        return self.header("location")


class Readable(Protocol):
    async def read(self, size: int, /) -> bytes: ...


def handshake_seconds(connected: socket.socket, at_most: float) -> float:
    if sys.platform != "linux":
        return at_most
    info = connected.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _ROUND_TRIP_AND_RETRANSMISSIONS.size)
    microseconds, retransmissions = _ROUND_TRIP_AND_RETRANSMISSIONS.unpack(info)
    # The round trip is that of the last attempt, but a server that ignored earlier ones has taken all of the time.
    return min(microseconds / 1e6, at_most) if microseconds and not retransmissions else at_most


class Wire:
    def __init__(self, on_start: Callable[[], None], on_delivery: Callable[[float], None]) -> None:
        self.stage: Literal["new", "connecting", "tls", "delivering"] = "new"
        self._on_start, self._on_delivery = on_start, on_delivery

    async def exchange(
        self,
        address: tuple[str, int],
        tls: tuple[ssl.SSLContext, str] | None,
        head: h11.Request,
        body: bytes,
        max_reply: int,
    ) -> Reply:
        http = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_REPLY_BYTES)
        request = http.send(head) + http.send(h11.Data(body)) + http.send(h11.EndOfMessage())
        self.stage, began = "connecting", time.monotonic()
        self._on_start()
        async with asyncio.timeout(CONNECT_TIMEOUT):
            reader, writer = await asyncio.open_connection(*address)
        try:
            self.stage, connected = "tls" if tls else "delivering", time.monotonic()
            _require_open(writer)
            took = handshake_seconds(writer.get_extra_info("socket"), connected - began)
            if tls:
                await writer.start_tls(tls[0], server_hostname=tls[1], ssl_handshake_timeout=CONNECT_TIMEOUT)
                self.stage, took = "delivering", took + time.monotonic() - connected
                _require_open(writer)
            self._on_delivery(took)
            writer.write(request)
            return await read_reply(http, reader, max_reply)
        finally:
            writer.transport.abort()  # a polite close would wait for a hung server to read


def _require_open(writer: asyncio.StreamWriter) -> None:
    if writer.is_closing():
        raise ConnectionResetError("The server closed the connection at once.")


async def read_reply(http: h11.Connection, reader: Readable, max_bytes: int) -> Reply:
    """The body stays as it came: nothing inflates here."""
    status, parts, size, ended = 0, [], 0, False
    headers: Sequence[tuple[bytes, bytes]] = ()
    opening, events = b"", 0
    while True:
        if (events := events + 1) % _EVENTS_AT_ONCE == 0:
            await asyncio.sleep(0)  # a long reply in tiny chunks would stall the loop, and void everybody's requests
        try:
            event = http.next_event()
        except h11.RemoteProtocolError as error:
            if not _HTTP.startswith(opening):
                raise ExchangeFailed(Cause.NOT_HTTP, "It does not start with a status line.") from None
            if ended:
                raise ExchangeFailed(Cause.CONNECTION_LOST, "The reply was cut short." if size else "") from None
            raise ExchangeFailed(Cause.NOT_HTTP, str(error)) from None
        if event is h11.NEED_DATA:
            data = await reader.read(_READ_AT_ONCE)
            if (size := size + len(data)) > max_bytes:
                raise ExchangeFailed(Cause.REPLY_TOO_LARGE, f"It passed {max_bytes:,} bytes.")
            http.receive_data(data)
            opening, ended = (opening + data[: len(_HTTP)])[: len(_HTTP)], not data
        elif isinstance(event, h11.Response):
            status, headers = event.status_code, event.headers
        elif isinstance(event, h11.Data):
            parts.append(event.data)
        elif not isinstance(event, h11.InformationalResponse):
            return Reply(status, b"".join(parts), headers)
