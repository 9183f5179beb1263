"""The table of wire protocols. Plain Python: nothing here imports Django."""

from collections.abc import Sequence

from textmining.protocols import bioc, pubannotation, xmlrpc
from textmining.protocols.base import CallbackProtocol, WireProtocol
from textmining.protocols.becalm import calls as becalm_calls
from textmining.protocols.direct import DirectProtocol

# We name the documents; the server fetches them and calls back.
CALLBACK_PROTOCOLS: dict[str, CallbackProtocol] = {"becalm": becalm_calls}
# We send the text, and the reply holds the result.
DIRECT_PROTOCOLS: dict[str, DirectProtocol] = {"bioc": bioc, "xmlrpc": xmlrpc, "pubannotation": pubannotation}
PROTOCOLS: dict[str, WireProtocol] = {**CALLBACK_PROTOCOLS, **DIRECT_PROTOCOLS}


def is_direct(protocol: str) -> bool:
    return protocol in DIRECT_PROTOCOLS


def scoring_kinds(protocol: str, types: Sequence[str]) -> tuple[str, ...]:
    """The kinds of scoring that such a server's answers allow, the main one first."""
    return PROTOCOLS[protocol].scoring_kinds(types)


def fault_of_types(protocol: str, types: Sequence[str]) -> str:
    """Empty if a server of this protocol can declare them."""
    for name in types:
        if not PROTOCOLS[protocol].can_declare(name):
            others = [other for other, each in PROTOCOLS.items() if each.can_declare(name)]
            return f"A server that speaks {protocol} cannot declare {name}. That needs {' or '.join(others)}."
    return ""
