"""`metaserver check`: our part of a protocol, played on a team's own machine. Nothing here imports Django."""

from metaserver.checking.becalm import BecalmProber
from metaserver.checking.direct import DirectCheck, DirectProber
from metaserver.checking.probing import Prober
from metaserver.checking.steps import Check
from servers.protocols import DIRECT_PROTOCOLS

PROBERS: dict[str, tuple[type[Prober], type[Check]]] = {
    "becalm": (BecalmProber, Check),
    **dict.fromkeys(DIRECT_PROTOCOLS, (DirectProber, DirectCheck)),
}
