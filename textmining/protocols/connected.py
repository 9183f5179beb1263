"""The connected protocol: `metaserver connect` holds a connection to the gateway, so the server needs no address.

The gateway writes one JSON `Message` on each line of that connection. The command posts each request's result as one
JSON `Document` on each line, in the order of the texts. Its offsets count over the title and the abstract together.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from textmining.files.syntax import require_storable
from textmining.formats.pubannotation import MAX_PIECES
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.messages import Call
from textmining.model import Document
from textmining.protocols.base import Example, Target
from textmining.protocols.direct import PlainTextProtocol, build_document, convert_reply, read_json
from textmining.protocols.openai import KIND, OpenAI
from textmining.providers import ServedText

KEY_VARIABLE = "METASERVER_API_KEY"
REQUESTS_PATH, RESULTS_PATH = "/connect/requests", "/connect/results/"
STREAM_TYPE = "application/x-ndjson"
# The gateway writes an empty line this often, in seconds, so that a dead connection is noticed and a proxy keeps it.
KEEP_ALIVE_EVERY = 3.0
# A health check with this provider tests our own network. The command answers it without asking the model.
NETWORK_PROBE = "network"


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


class Connected(PlainTextProtocol):
    name = "connected"
    label = "A function or a model, through metaserver connect"
    transport = "connected"
    kinds = ("mentions", "concepts", "linking", "relations", "labels")
    has_url = False
    settings = (KIND,)
    firewall_help = "It only connects outwards, and uses the proxy that `HTTPS_PROXY` names."

    def list_kinds(self, types: Sequence[str], settings: Mapping[str, Any]) -> tuple[str, ...]:
        return OpenAI().list_kinds(types, settings)

    def build_call(self, target: Target, provider: str, text: ServedText, topic: str) -> Call:
        """Return what the request's page shows. It has no address, because it is handed over and not sent."""
        return Call("", "", msgspec.json.encode({"provider": provider, "types": target.types, "texts": [text]}))

    def list_examples(self, target: Target, gateway_url: str) -> list[Example]:
        return []

    def parse(self, body: bytes, text: ServedText, topic: str, target: Target) -> Document:
        require_storable(tree := read_json(body))
        sent = convert_reply(tree, Document, "the result")
        if sent.id != text.id:
            raise ExchangeFailed(Cause.INVALID_RESULT, "the result is about another document.")
        if any(len(mention.spans) > MAX_PIECES for mention in sent.mentions):
            raise ExchangeFailed(Cause.INVALID_RESULT, f"a mention may have {MAX_PIECES} pieces at most.")
        document = build_document(text, (replace(each, section=0, given=False) for each in sent.mentions))
        for placed, mention in zip(document.mentions, sent.mentions, strict=True):
            placed.text = mention.text or placed.text  # so that offsets which miss these words are flagged
        return replace(document, relations=sent.relations, labels=sent.labels)
