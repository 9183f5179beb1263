"""`metaserver check`: our part of a protocol, played on a team's own machine. Nothing here imports Django.

`steps` knows no protocol. A new one is a `probing.Prober` and a line in `PROBERS`.
"""

from metaserver.checking.becalm import BecalmProber
from metaserver.checking.probing import Prober

PROBERS: dict[str, type[Prober]] = {"becalm": BecalmProber}
