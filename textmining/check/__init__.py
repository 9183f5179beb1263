"""`metaserver check`: our part of a protocol, played on a team's own machine. Nothing here imports Django."""

from textmining.check.becalm import BecalmProber
from textmining.check.direct import DirectCheck, DirectProber
from textmining.check.prober import Prober
from textmining.check.steps import Check
from textmining.protocols import PROTOCOLS, is_direct

PROBERS: dict[str, tuple[type[Prober], type[Check]]] = {
    "becalm": (BecalmProber, Check),
    **dict.fromkeys(filter(is_direct, PROTOCOLS), (DirectProber, DirectCheck)),
}
