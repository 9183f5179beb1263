"""A server's history: what changed from each version to the next, and what people did to it."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from challenges import audit
from servers.models import Entry, Server, ServerVersion
from textmining.protocols.offsets import CONVENTIONS

_KEYS = "server keys"
_LABELS = {
    "url": "URL",
    "version": "Software version",
    "protocol": "Protocol",
    "types": "Entity types",
    "formats": "Formats",
    "offsets": "Offsets",
    "carrier": "Carrier",
}


class Change(NamedTuple):
    at: datetime
    field: str
    label: str
    before: str
    after: str
    by: str = ""
    reason: str = ""


def record_event(entry: Entry, by: audit.Actor, action: str, reason: str = "", kind: str = "server") -> None:
    """Add it to the audit log and to the history, which the team reads too."""
    entry.events.add(audit.record(entry.challenge, by, action, kind, entry.server.name, reason=reason))


def record_key_event(server: Server, by: audit.Actor | None, action: str) -> None:
    if by:
        for entry in server.entries.all():
            record_event(entry, by, action, kind=_KEYS)


def history_of(entry: Entry) -> list[Change]:
    """Newest first. An event has its verb in `after`, and nothing in `before`."""
    changes = list(changes_in(entry.server.versions.all()))
    for event in entry.events.order_by("pk"):
        field, noun = ("keys", "keys") if event.kind == _KEYS else ("state", "the server")
        label, by = f"{event.action.capitalize()} {noun}", event.actor or "the challenge file"
        changes.append(Change(event.at, field, label, "", event.action, by, event.reason))
    return sorted(changes, key=lambda change: change.at)[::-1]


def changes_in(versions: Iterable[ServerVersion]) -> Iterator[Change]:
    """Of one server's versions, oldest first."""
    for old, new in pairwise(sorted(versions, key=lambda version: version.pk)):
        for field, label in _LABELS.items():
            if getattr(old, field) != getattr(new, field):
                yield Change(new.created_at, field, label, _worded(old, field), _worded(new, field))


def _worded(version: ServerVersion, field: str) -> str:
    value = getattr(version, field)
    if field == "offsets":
        return CONVENTIONS.get(value, "detected")
    return (", ".join(value) if isinstance(value, list) else str(value)) or "none"
