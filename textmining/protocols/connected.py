"""The connected protocol: `metaserver connect` holds a connection to the gateway, so the server needs no address.

The gateway writes one JSON `Message` on each line of that connection. The command posts each request's result as one
JSON `Document` on each line, in the order of the texts.
"""

from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from textmining.files.syntax import decode, parse_json, require_storable
from textmining.formats.pubannotation.reader import MAX_PIECES
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.messages import Call
from textmining.model import ABSTRACT, TITLE, Document
from textmining.protocols.base import Example, Target
from textmining.protocols.direct import DirectProtocol
from textmining.protocols.limits import OFFSETS_BELOW
from textmining.providers import ServedText

KEY_VARIABLE = "METASERVER_API_KEY"
REQUESTS_PATH, RESULTS_PATH = "/connect/requests", "/connect/results/"
STREAM_TYPE = "application/x-ndjson"
# The gateway writes an empty line this often, in seconds, so that a dead connection is noticed and a proxy keeps it.
KEEP_ALIVE_EVERY = 3.0


class Welcome(Struct, tag="welcome"):
    server: str


class Job(Struct, tag="request"):
    """A request. One without texts is a health check, whose result is empty."""

    id: str
    seconds: float  # until its deadline
    provider: str
    types: Sequence[str]
    texts: Sequence[ServedText]


class Goodbye(Struct, tag="goodbye"):
    """Tells the command to stop, and not to connect again."""

    reason: str


Message = Welcome | Job | Goodbye


def encode_line(message: Message | Document) -> bytes:
    return msgspec.json.encode(message) + b"\n"


class Connected(DirectProtocol):
    name = "connected"
    label = "A function or a model, through metaserver connect"
    transport = "connected"
    has_url = False
    firewall_help = "It only connects outwards, and uses the proxy that `HTTPS_PROXY` names."

    def build_call(self, target: Target, provider: str, text: ServedText, topic: str) -> Call:
        """Return what the request's page shows. It has no address, because it is handed over and not sent."""
        return Call("", "", msgspec.json.encode({"provider": provider, "types": target.types, "texts": [text]}))

    def list_examples(self, target: Target, gateway_url: str) -> list[Example]:
        return []

    def parse(self, body: bytes, text: ServedText, topic: str, types: Sequence[str]) -> Document:
        tree = parse_json(decode(body))
        require_storable(tree)
        try:
            document = msgspec.convert(tree, Document)
        except msgspec.ValidationError as error:
            raise ExchangeFailed(Cause.INVALID_RESULT, f"{error}.") from None
        if document.id != text.id:
            raise ExchangeFailed(Cause.INVALID_RESULT, "the result is about another document.")
        for mention in document.mentions:
            offsets_fit = all(abs(offset) < OFFSETS_BELOW for span in mention.spans for offset in span)
            if mention.section not in (TITLE, ABSTRACT) or len(mention.spans) > MAX_PIECES or not offsets_fit:
                raise ExchangeFailed(Cause.INVALID_RESULT, "a mention has an impossible section or offsets.")
        return replace(document, sections=[], mentions=[replace(each, given=False) for each in document.mentions])
