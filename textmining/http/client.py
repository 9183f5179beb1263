"""The HTTP client for the teams' servers. It checks addresses, limits time and size, and follows no redirect."""

import asyncio
import errno
import math
import resource
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from ipaddress import ip_address
from typing import TypeVar
from urllib.parse import quote, urlsplit

import h11
import httpx

from textmining.http.addresses import Network, select_allowed
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.messages import MAX_REPLY_BYTES, Call, Reply
from textmining.http.timed_connection import TimedConnection

T = TypeVar("T")
DNS_TIMEOUT = 5.0
DNS_KEPT_FOR = 10.0
_WANTED_FILES = 65_536
_NOT_ESCAPED = "%/?:@!$&'()*+,;=[]"
_OUR_ERRNOS = {errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL}
_NO_IPV6_ERRNOS = {errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT, errno.ENETUNREACH}
# After these failures, the next address is tried. Those that tell most about the server come first.
_NOT_REACHED = (Cause.CONNECTION_REFUSED, Cause.CONNECT_TIMEOUT, Cause.UNREACHABLE, Cause.NO_IPV6)

Resolver = Callable[[str], Awaitable[list[str]]]
# Each client runs one look-up at a time, so a name server that never answers blocks only one thread.
_lookups = ThreadPoolExecutor(max_workers=512, thread_name_prefix="dns")


def raise_open_file_limit() -> None:
    # Hung servers hold a socket for each open request.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = min(hard, _WANTED_FILES) if hard != resource.RLIM_INFINITY else 10_240
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


@cache
def get_ssl_context() -> ssl.SSLContext:
    return ssl.create_default_context()


async def resolve_host(host: str) -> list[str]:
    try:
        return [str(ip_address(host))]
    except ValueError:
        found = await asyncio.get_running_loop().run_in_executor(
            _lookups, lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        )
        return [str(info[4][0]) for info in found]


def build_request_head(call: Call) -> bytes:
    scheme, netloc, path, query, _ = urlsplit(call.url)
    target = quote((path or "/") + (f"?{query}" if query else ""), safe=_NOT_ESCAPED)
    headers = _build_headers(call.method, f"{scheme}://{netloc}", call.content_type, call.accept, *call.headers.items())
    length = b"" if call.method == "GET" else b"Content-Length: %d\r\n" % len(call.body)
    return b"%s %s HTTP/1.1\r\n%s%s\r\n" % (call.method.encode(), target.encode(), headers, length)


@lru_cache(maxsize=1024)
def _build_headers(method: str, origin: str, content_type: str, accept: str, *further: tuple[str, str]) -> bytes:
    """Return the header lines that are the same in each call to a server."""
    headers = httpx.Headers({"Host": httpx.URL(origin).netloc.decode()})
    # A connection that stayed open would block a single-threaded server, and we would blame the server for that.
    headers["Connection"] = "close"
    if method != "GET":
        headers["Content-Type"] = content_type
    headers.update({"Accept": accept, "Accept-Encoding": "identity", "User-Agent": "annotation-metaserver"})
    headers.update(dict(further))
    checked = h11.Request(method=method, target="/", headers=headers.raw)  # it refuses a line break in a header
    return b"".join(b"%s: %s\r\n" % header for header in checked.headers.raw_items())


class ServerClient:
    """Calls one URL. Each call has a connection of its own."""

    def __init__(
        self,
        url: str,
        allowed: Sequence[Network],
        resolver: Resolver = resolve_host,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        self.url = httpx.URL(url)
        self.host = self.url.raw_host.decode()
        self.addresses: list[str] = []  # from the last look-up that succeeded
        self._allowed, self._resolver = allowed, resolver
        self._lookup: asyncio.Future[list[str]] | None = None
        self._checked: list[str] | None = None  # the look-up's result from which `addresses` were selected
        self._looked_up_at = 0.0
        self._last_good = ""
        self._ssl_context = ssl_context or get_ssl_context()
        self._tls = (self._ssl_context, self.host) if self.url.scheme == "https" else None

    @property
    def has_name(self) -> bool:
        try:
            ip_address(self.host)
        except ValueError:
            return True
        return False

    @property
    def is_looking_up(self) -> bool:
        return self._lookup is not None and not self._lookup.done()

    def expire_addresses(self) -> None:
        """Make the next call look the name up again."""
        self._looked_up_at = -math.inf

    async def send(
        self,
        call: Call,
        timeout: float,
        max_reply: int = MAX_REPLY_BYTES,
        on_start: Callable[[], None] = lambda: None,
        on_delivery: Callable[[float], None] = lambda connecting_took: None,
    ) -> Reply:
        """Send the call once, to this client's host.

        `on_start` is called when connecting starts, and `on_delivery` when the request leaves.
        """
        request = build_request_head(call) + call.body

        def exchange(connection: TimedConnection, address: tuple[str, int]) -> Awaitable[Reply]:
            return connection.exchange(address, self._tls, request, max_reply)

        return await self._try_addresses(TimedConnection(on_start, on_delivery), exchange, timeout)

    async def probe_tcp(self, timeout: float, *, is_half_open: bool = False) -> None:
        """Open a connection and close it again, to see whether the server is listening."""
        probe = partial(TimedConnection.probe_tcp, is_half_open=is_half_open)
        await self._try_addresses(TimedConnection(lambda: None, lambda took: None), probe, timeout)

    def for_url(self, url: str) -> "ServerClient":
        """Return a client, with the same restrictions, for a URL that the server has named."""
        other = httpx.URL(url)
        if (other.scheme, other.netloc) == (self.url.scheme, self.url.netloc):
            return self
        return ServerClient(url, self._allowed, self._resolver, self._ssl_context)

    async def _try_addresses(
        self,
        connection: TimedConnection,
        use: Callable[[TimedConnection, tuple[str, int]], Awaitable[T]],
        timeout: float,
    ) -> T:
        failures: dict[str, ExchangeFailed] = {}
        port = self.url.port or (443 if self._tls else 80)
        for address in sorted(await self._resolve(), key=lambda address: address != self._last_good):
            connection.stage = "new"
            try:
                async with asyncio.timeout(timeout):
                    result = await use(connection, (address, port))
            except OSError as error:
                failures[address] = _explain_error(error, connection.stage, address)
            except ExchangeFailed as failure:
                failures[address] = failure
            else:
                self._last_good = address
                return result
            if failures[address].cause not in _NOT_REACHED:
                break
        raise _combine_failures(failures)

    async def _resolve(self) -> list[str]:
        lookup = self._lookup
        if lookup is None or (
            lookup.done() and (lookup.exception() or time.monotonic() - self._looked_up_at > DNS_KEPT_FOR)
        ):
            lookup = self._lookup = asyncio.ensure_future(self._resolver(self.host))
            self._looked_up_at = time.monotonic()
        try:
            found = lookup.result() if lookup.done() else await asyncio.wait_for(asyncio.shield(lookup), DNS_TIMEOUT)
        except TimeoutError:
            raise ExchangeFailed(Cause.DNS, f"{self.host}: no answer within {DNS_TIMEOUT:g} s.") from None
        except (OSError, UnicodeError) as error:
            cause = Cause.PLATFORM_ERROR if getattr(error, "errno", None) in _OUR_ERRNOS else Cause.DNS
            raise ExchangeFailed(cause, f"{self.host}: {error}") from None
        if found is not self._checked:
            self.addresses, self._checked = select_allowed(self.host, found, self._allowed), found
        return self.addresses


def _combine_failures(failures: dict[str, ExchangeFailed]) -> ExchangeFailed:
    """Combine the failures at each of the addresses that were tried into one."""
    *earlier, last = failures.values()
    if not earlier:
        return last
    causes = [failure.cause for failure in failures.values()]
    cause = min(causes, key=_NOT_REACHED.index) if last.cause in _NOT_REACHED else last.cause
    attempts = (f"{address}: {each.cause.label}. {each.detail}".strip() for address, each in failures.items())
    return ExchangeFailed(cause, " | ".join(attempts))


def _explain_error(error: OSError, stage: str, address: str) -> ExchangeFailed:
    number = None if isinstance(error, ssl.SSLError) else error.errno  # TLS errors have numbers of their own
    timed_out = isinstance(error, TimeoutError)
    detail = "" if timed_out else str(error)
    if ":" in address and stage in ("new", "connecting") and number in _NO_IPV6_ERRNOS:
        cause = Cause.NO_IPV6
    elif number in _OUR_ERRNOS or stage == "new":
        cause = Cause.PLATFORM_ERROR
    elif stage == "tls":
        cause, detail = Cause.TLS, detail or "The handshake did not finish."
    elif timed_out:
        cause = Cause.CONNECT_TIMEOUT if stage == "connecting" else Cause.NO_REPLY
    elif stage == "connecting":
        cause = Cause.CONNECTION_REFUSED if number == errno.ECONNREFUSED else Cause.UNREACHABLE
    else:
        cause = Cause.CONNECTION_LOST
    return ExchangeFailed(cause, detail)
