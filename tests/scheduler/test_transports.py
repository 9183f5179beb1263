"""Every protocol has a transport, and no code outside the transports asks which one it is."""

import re
from pathlib import Path

from django.template.loader import get_template

from scheduler.transports.base import TRANSPORTS, get_transport
from textmining.protocols import PROTOCOLS

ROOT = Path(__file__).parents[2]
ASKS_WHICH = re.compile(
    r"\bis_direct\b"
    r"|\btransport(\.name)? (==|!=|in|not in) "
    r"|isinstance\(.*\b(Direct|Callback)(Protocol|Transport|Channel)\b"
    r"|scheduler\.transports(\.| import )(direct|callback)"
    r"|protocol = 'becalm'"
)


def test_every_protocol_has_a_transport_with_a_template():
    assert {get_transport(name).name for name in PROTOCOLS} == set(TRANSPORTS)
    for transport in TRANSPORTS.values():
        assert get_template(transport.sent_call_template).render()


def test_no_code_asks_which_transport_it_has():
    packages = [path.parent for path in ROOT.glob("*/__init__.py") if path.parent.name != "tests"]
    sources = [path for package in packages for path in package.rglob("*.py") if path.parent.name != "transports"]
    templates = list((ROOT / "templates").rglob("*.html"))

    asking = [path for path in sources + templates if ASKS_WHICH.search(path.read_text())]

    assert sources and templates
    assert asking == []
