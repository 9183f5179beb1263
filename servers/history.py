"""What changed from each of a server's versions to the next."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from servers.models import ServerVersion
from servers.protocols.becalm.offsets import CONVENTIONS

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
