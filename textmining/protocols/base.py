"""`Protocol`, the base class of all protocols, and `Target`, the server that a protocol calls."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, NamedTuple

from textmining.http.addresses import is_same_origin
from textmining.http.causes import Cause, ExchangeFailed, make_printable
from textmining.http.messages import Call, Reply
from textmining.protocols.annotations import SentAnnotation
from textmining.protocols.offsets import CheckedAnnotation, check_annotations, find_offset_doubts
from textmining.protocols.secret_masks import find_strings, mask_secrets
from textmining.protocols.settings import Setting
from textmining.providers import ServedText
from textmining.registry import PluginError, Registry

STARTERS = files("textmining") / "starters"
_QUOTED_FROM = 20_000
# The state of a server whose protocol has no call for it.
LISTENING = "Takes connections"
UNKNOWN_TYPE = "UNKNOWN"
BUILT_IN_TYPES = (
    "CHEMICAL",
    "PROTEIN",
    "GENE",
    "DISEASE",
    "ORGANISM",
    "MUTATION",
    "MIRNA",
    "ANATOMIC_COMPONENT",
    "CELL_LINE_AND_CELL_TYPE",
    "SUBCELLULAR_STRUCTURE",
    "TISSUE_AND_ORGAN",
    "GENE_ONTOLOGY",
)
# These are not entities. They are what a chemical does to a gene, an article's class, and its interaction methods.
ACTION_TERM, ACT, IMT = TASK_TYPES = ("ACTION_TERM", "ACT", "IMT")
LABEL_TYPES = (ACT, IMT)


def is_entity_type(name: str) -> bool:
    return name not in TASK_TYPES


@dataclass(frozen=True)
class Target:
    """All that a protocol needs to know about the server that it calls."""

    url: str
    protocol: str
    types: Sequence[str]
    api_key: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)
    custom_parameters: dict[str, Any] = field(default_factory=dict, repr=False)
    # Pairs of API key and secret.
    next_keys: tuple[str, str] = field(default=("", ""), repr=False)
    retired_keys: Sequence[tuple[str, str]] = field(default=(), repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict)
    token: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    is_token_lost: bool = False  # whether its stored token and headers can no longer be decrypted
    type_map: Mapping[str, str] = field(default_factory=dict)  # from the server's names of types to ours

    def add_credentials(self, call: Call) -> Call:
        """Add the token and the headers. Do this only when sending, so that no page can show them."""
        if self.is_token_lost:
            raise ExchangeFailed(Cause.TOKEN_LOST)
        if not (self.token or self.headers) or not is_same_origin(call.url, self.url):
            return call
        bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        return replace(call, headers={**call.headers, **self.headers, **bearer})

    @cached_property
    def _credential_placeholders(self) -> dict[str, str]:
        # A server may quote "Basic abc" without its first word.
        values = [part for value in self.headers.values() for part in (value, value.rpartition(" ")[2])]
        return dict.fromkeys(find_strings(values), "[header]") | {self.token: "[token]"}

    def mask_credentials(self, text: str) -> str:
        """Hide what not even the server's team may read."""
        return mask_secrets(text, self._credential_placeholders)

    @cached_property
    def _placeholders(self) -> dict[str, str]:
        placeholders = dict.fromkeys(find_strings(self.custom_parameters), "[custom parameter]")
        keys: dict[str, str] = {}
        for api_key, secret in (*self.retired_keys, self.next_keys, (self.api_key, self.secret)):
            keys |= {secret: "[request secret]", api_key: "[API key]"}
        return placeholders | {secret.upper(): placeholder for secret, placeholder in keys.items()} | keys

    def mask(self, text: str) -> str:
        return mask_secrets(self.mask_credentials(text), self._placeholders)

    def quote(self, text: str) -> str:
        """Shorten a server's message and hide any keys in it, so that organizers may read it."""
        return make_printable(self.mask(text[:_QUOTED_FROM]), 300)


@dataclass(frozen=True)
class ServerState:
    state: str
    version: str = ""
    max_documents: int | None = None
    key_matches: bool | None = None


PROTOCOLS: Registry["Protocol"] = Registry("textmining.protocols", "metaserver.protocols")


class Example(NamedTuple):
    """A call that the server's page shows as a curl command."""

    title: str
    call: Call
    hint: str


class Protocol(ABC):
    """The messages that we exchange with a server. A subclass that sets `name` registers itself.

    In the help texts, `backticks` mark code.
    """

    name: str
    label: str
    transport: str  # "direct", "callback" or "connected"
    kinds: tuple[str, ...] = ("mentions", "concepts")  # the task kinds that it can carry, the main one first
    settings: tuple[Setting, ...] = ()
    takes_custom_parameters = False
    has_url = True  # False if its servers connect to us, so that we never call them
    uses_gateway = False  # whether its servers call us, and so need keys and our URLs

    url_help = "Where we call your server."
    reply_help = ""
    # A regular expression that finds this protocol's replies, so that we can tell a team that chose another protocol.
    reply_pattern = b""
    is_general = False  # whether its pattern also finds replies that belong to a more specific protocol
    firewall_help = ""
    starter: Traversable | None = None  # a working server in one Python file, which teams can download
    starter_help = "`annotate`"  # the place in the starter for a team's own code

    url_categories: Mapping[str, str] = {}  # the words in a URL that suggest a type, each with that type
    allows_trials = False  # whether a team can test its server on one document of the learning corpus
    failures_that_pass_ping: tuple[Cause, ...] = ()  # Ping only warns of these
    empty_result_passes_ping = False

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            return
        # A stored response names its protocol in a column of this length.
        if not re.fullmatch(r"[a-z][a-z0-9_-]{0,15}", cls.name):
            raise PluginError(f"The protocol {cls.name!r} needs a name of up to 16 lower-case letters or digits.")
        cls.label = vars(cls).get("label", cls.name)
        PROTOCOLS.add(cls.name, cls())

    def can_declare(self, name: str) -> bool:
        return is_entity_type(name)

    def suggest_types(self, url: str) -> list[str]:
        """Return the types of a server that declares none."""
        return []

    def list_kinds(self, types: Sequence[str], settings: Mapping[str, Any]) -> tuple[str, ...]:
        return self.kinds

    def sends_given_mentions(self, settings: Mapping[str, Any]) -> bool:
        """Return whether a call includes `get_given_mentions(text)`, which some tasks need."""
        return False

    def describe(self, target: Target) -> list[str]:
        """Return the paragraphs that tell a team what we send and what to reply."""
        return [self.reply_help] if self.reply_help else []

    def list_callback_urls(self, settings: Mapping[str, Any], gateway_url: str) -> dict[str, str]:
        return {}

    def list_provider_urls(self, gateway_url: str) -> dict[str, str]:
        return {}

    @abstractmethod
    def list_examples(self, target: Target, gateway_url: str) -> list[Example]: ...

    def check(
        self, annotations: Sequence[SentAnnotation], texts: Mapping[str, ServedText], settings: Mapping[str, Any]
    ) -> list[CheckedAnnotation]:
        """Compare each mention with the text at its offsets, and convert offsets that are counted in another way."""
        return check_annotations(annotations, texts)

    def find_doubts(self, annotations: Sequence[CheckedAnnotation], settings: Mapping[str, Any]) -> dict[Cause, str]:
        """Return one example of each fault that the team should hear about, although the response counts."""
        return find_offset_doubts(annotations)


def require_http_success(target: Target, reply: Reply) -> None:
    if 200 <= reply.status < 300:
        return
    if 300 <= reply.status < 400:
        raise ExchangeFailed(Cause.REDIRECT, f"HTTP {reply.status} to {target.quote(reply.location)}")
    named = {401: Cause.UNAUTHORIZED, 403: Cause.UNAUTHORIZED, 404: Cause.NOT_FOUND, 405: Cause.NOT_FOUND}
    named[429] = Cause.RATE_LIMITED
    if retry_after := reply.header("retry-after"):
        named[503] = Cause.BUSY
    wait = f" with Retry-After: {target.quote(retry_after)}" if retry_after else ""
    cause = named.get(reply.status, Cause.HTTP_CLIENT_ERROR if reply.status < 500 else Cause.HTTP_SERVER_ERROR)
    message = target.quote(reply.body.decode(errors="replace"))
    raise ExchangeFailed(cause, f"HTTP {reply.status}{wait} {message}".strip())


def suggest_protocol(target: Target, body: bytes) -> str:
    """Return a sentence, after a space, if an unusable reply has the shape of another protocol's."""
    for protocol in sorted(PROTOCOLS.values(), key=lambda each: each.is_general):
        if protocol.reply_pattern and re.search(protocol.reply_pattern, body[:_QUOTED_FROM], re.DOTALL):
            if protocol.name == target.protocol:
                break
            return f" This looks like a reply in the protocol {protocol.name}, so choose that one."
    return ""
