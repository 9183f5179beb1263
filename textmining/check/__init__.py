"""`metaserver check`, which tests a server on the team's own machine by playing the metaserver's part."""

from textmining.check.becalm import BecalmProber
from textmining.check.direct import DirectCheck, DirectProber
from textmining.check.prober import Prober
from textmining.check.steps import Check
from textmining.protocols import PROTOCOLS

_BY_TRANSPORT: dict[str, tuple[type[Prober], type[Check]]] = {
    "callback": (BecalmProber, Check),
    "direct": (DirectProber, DirectCheck),
}
PROBERS = {name: _BY_TRANSPORT[protocol.transport] for name, protocol in PROTOCOLS.items()}
