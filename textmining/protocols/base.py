"""What the registry and the dispatcher need of a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from textmining.http.causes import Cause, ExchangeFailed, printable
from textmining.http.connection import Reply
from textmining.protocols.annotations import SentAnnotation
from textmining.protocols.offsets import CheckedAnnotation, check_annotations
from textmining.protocols.secret_masks import masked, strings_in
from textmining.providers import ServedText
from textmining.registry import Registry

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
# Not entities: what a chemical does to a gene, an article's class, and its interaction methods.
ACTION_TERM, ACT, IMT = TASK_TYPES = ("ACTION_TERM", "ACT", "IMT")
LABEL_TYPES = (ACT, IMT)


def is_entity_type(name: str) -> bool:
    return name not in TASK_TYPES


def type_name(text: str) -> str:
    return "_".join(text.upper().replace("-", " ").split())


@dataclass(frozen=True)
class Target:
    """A server as one exchange sees it."""

    url: str
    protocol: str
    types: Sequence[str]
    api_key: str = field(repr=False)
    secret: str = field(repr=False)
    custom_parameters: dict[str, Any] = field(repr=False)
    # Pairs of API key and secret.
    next_keys: tuple[str, str] = field(default=("", ""), repr=False)
    retired_keys: Sequence[tuple[str, str]] = field(default=(), repr=False)
    carrier: str = ""

    @cached_property
    def _stand_ins(self) -> dict[str, str]:
        stand_ins = dict.fromkeys(strings_in(self.custom_parameters), "[custom parameter]")
        keys: dict[str, str] = {}
        for api_key, secret in (*self.retired_keys, self.next_keys, (self.api_key, self.secret)):
            keys |= {secret: "[request secret]", api_key: "[API key]"}
        return stand_ins | {secret.upper(): stand_in for secret, stand_in in keys.items()} | keys

    def mask(self, text: str) -> str:
        return masked(text, self._stand_ins)

    def quote(self, text: str) -> str:
        """The server's own words, fit for a log that organizers read: servers echo their keys."""
        return printable(self.mask(text[:_QUOTED_FROM]), 300)


@dataclass(frozen=True)
class ServerState:
    state: str
    version: str = ""
    max_documents: int | None = None
    key_matches: bool | None = None


PROTOCOLS: Registry["Protocol"] = Registry("textmining.protocols", "metaserver.protocols")


class Protocol(ABC):
    """The messages that we exchange with a server. A subclass that has a `name` registers itself."""

    name: str
    label: str
    url_help: str
    transport: str  # "direct" or "callback"
    # The ways in which a request can travel, if there is a choice. The first is the default.
    carriers: dict[str, str] = {}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            PROTOCOLS.add(cls.name, cls())

    def can_declare(self, name: str) -> bool:
        return is_entity_type(name)

    @abstractmethod
    def scoring_kinds(self, types: Sequence[str]) -> tuple[str, ...]: ...

    def check(
        self, annotations: Sequence[SentAnnotation], texts: Mapping[str, ServedText], pinned: str = ""
    ) -> list[CheckedAnnotation]:
        """Compare each mention with the text at its offsets."""
        return check_annotations(annotations, texts, pinned)


class CallbackProtocol(Protocol):
    transport = "callback"
    CONTENT_TYPE: str

    @abstractmethod
    def state_request(self, target: Target) -> bytes: ...

    @abstractmethod
    def read_state(self, target: Target, reply: Reply) -> ServerState: ...

    @abstractmethod
    def annotation_request(
        self, target: Target, request_id: int, provider: str, documents: Sequence[str], deadline: datetime
    ) -> bytes: ...

    @abstractmethod
    def read_acknowledgement(self, target: Target, reply: Reply) -> None: ...


def require_http_success(target: Target, reply: Reply) -> None:
    if 200 <= reply.status < 300:
        return
    if 300 <= reply.status < 400:
        raise ExchangeFailed(Cause.REDIRECT, f"HTTP {reply.status} to {target.quote(reply.location)}")
    named = {401: Cause.UNAUTHORIZED, 403: Cause.UNAUTHORIZED, 404: Cause.NOT_FOUND, 405: Cause.NOT_FOUND}
    cause = named.get(reply.status, Cause.HTTP_CLIENT_ERROR if reply.status < 500 else Cause.HTTP_SERVER_ERROR)
    raise ExchangeFailed(cause, f"HTTP {reply.status} {target.quote(reply.body.decode(errors='replace'))}".strip())
