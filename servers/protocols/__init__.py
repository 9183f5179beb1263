"""The table of wire protocols. Plain Python: nothing here imports Django."""

from servers.protocols.base import WireProtocol
from servers.protocols.becalm import calls as becalm_calls

PROTOCOLS: dict[str, WireProtocol] = {"becalm": becalm_calls}
