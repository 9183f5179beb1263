"""The protocols in which we talk to annotation servers. Each module or package here registers its own."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from textmining.protocols.base import PROTOCOLS, Protocol
from textmining.protocols.direct import DirectProtocol
from textmining.protocols.settings import Setting
from textmining.registry import PluginError

__all__ = ["PROTOCOLS", "DirectProtocol", "Protocol", "Setting"]

DEFAULT_PROTOCOL = "becalm"
# The same registry, typed for the code of the direct transport.
DIRECT_PROTOCOLS = cast(Mapping[str, DirectProtocol], PROTOCOLS)


def list_scoring_kinds(protocol: str, types: Sequence[str], settings: Mapping[str, Any] = {}) -> tuple[str, ...]:
    """Return the task kinds that such a server's answers can be scored as, the main one first."""
    return PROTOCOLS[protocol].list_kinds(types, settings)


def find_type_fault(protocol: str, types: Sequence[str]) -> str:
    """Return why a server of this protocol cannot declare these types, or an empty string if it can."""
    for name in types:
        if not PROTOCOLS[protocol].can_declare(name):
            others = [other for other, each in PROTOCOLS.items() if each.can_declare(name)]
            return f"A server that speaks {protocol} cannot declare {name}. That needs {' or '.join(others)}."
    return ""


def list_settings() -> dict[str, Setting]:
    """Return all settings that are not nested, by name. Two protocols may share one, if they declare it alike."""
    found: dict[str, Setting] = {}
    for protocol in PROTOCOLS.values():
        for setting in protocol.settings:
            if not setting.nested and found.setdefault(setting.name, setting) != setting:
                raise PluginError(f"The protocol {protocol.name} cannot use the name {setting.name!r} for a setting.")
    return found


def name_protocols_with(setting: Setting) -> str:
    return " or ".join(name for name, protocol in PROTOCOLS.items() if setting in protocol.settings)
