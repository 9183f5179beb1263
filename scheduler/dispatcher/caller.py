"""The dispatcher's HTTP clients, one for each server."""

import logging
from collections.abc import Collection, Sequence

from scheduler.dispatcher.reachability import Reachability
from scheduler.dispatcher.store import Recipient
from textmining.http.addresses import Network
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.client import ServerClient

logger = logging.getLogger(__name__)


class ServerClients:
    def __init__(self, allowed: Sequence[Network], probe_url: str = "") -> None:
        self.reachability = Reachability()
        self._allowed = allowed
        self._probes = {ServerClient(probe_url, allowed): None} if probe_url else {}
        self._clients: dict[tuple[int, str], ServerClient] = {}

    def set_probe_hosts(self, monitored: Collection[Recipient]) -> None:
        clients = {self.get_client(each): each.server_id for each in monitored if each.target.url and not each.stopped}
        self.reachability.probe_hosts = {**self._probes, **clients}

    def get_client(self, recipient: Recipient) -> ServerClient:
        key = recipient.entry_id, recipient.target.url
        if key not in self._clients:
            self._clients[key] = ServerClient(recipient.target.url, self._allowed)
        return self._clients[key]


def to_failure(error: Exception) -> ExchangeFailed:
    if isinstance(error, ExchangeFailed):
        return error
    logger.error("A call failed through our own fault.", exc_info=error)
    return ExchangeFailed(Cause.PLATFORM_ERROR, type(error).__name__)
