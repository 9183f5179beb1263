"""The interface through which the steps of a check talk to a server, whatever its transport."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from ipaddress import ip_network
from socket import socket
from typing import Any, NamedTuple

from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.client import ServerClient
from textmining.protocols.annotations import SentAnnotation
from textmining.protocols.base import ServerState, Target
from textmining.providers import ServedText

# The URL comes from the person at this machine, so no address is guarded.
_ANYWHERE = (ip_network("0.0.0.0/0"), ip_network("::/0"))


class CheckFailed(Exception):
    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail)
        self.detail, self.fix = detail, fix

    @classmethod
    def of(cls, failure: ExchangeFailed) -> "CheckFailed":
        option = " Give it to this command with --secret." if failure.cause == Cause.UNAUTHORIZED else ""
        return cls(f"{failure.cause.label}. {failure.detail}".strip(), failure.cause.advice + option)


class ProbeAnswer(NamedTuple):
    annotations: list[SentAnnotation]
    unfetched: list[str]  # ids; none where the request carries the text
    seconds: float


@dataclass
class Prober:
    """One server under test."""

    target: Target
    deadline: float

    def __post_init__(self) -> None:
        self.client = ServerClient(self.target.url, _ANYWHERE)

    def running(self, listen: Callable[[], tuple[socket, str]]) -> AbstractAsyncContextManager[Any]:
        """A protocol in which the server calls us gets a socket, and its URL, from `listen`."""
        return nullcontext()

    def urls(self) -> dict[str, str]:
        """Return the URLs that the server must be configured with, by label."""
        return {}

    async def state(self) -> ServerState:
        """Raises Fault."""
        raise NotImplementedError

    async def annotate(self, provider: str, texts: Sequence[ServedText]) -> ProbeAnswer:
        """Raises Fault."""
        raise NotImplementedError

    def list_warnings(self) -> list[CheckFailed]:
        """Return what the server did wrong without failing a request."""
        return []
