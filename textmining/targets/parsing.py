"""Turns targets, written as [NAME=]KIND:WHERE, and their settings into clients."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from textmining.http.addresses import find_url_fault
from textmining.model import format_type_name
from textmining.protocols import PROTOCOLS
from textmining.protocols.base import Target
from textmining.protocols.openai import KIND
from textmining.targets.becalm import BecalmClient, parse_address
from textmining.targets.client import Client, TargetError
from textmining.targets.model_process import LOADERS, Annotator
from textmining.targets.models import FunctionClient, ProcessClient
from textmining.targets.servers import DirectClient

_TARGET = re.compile(r"(?:(?P<name>[^=:]+)=)?(?P<kind>[\w-]+):(?P<where>.+)")
NO_SECRET = "no-secret-given"


class TargetParts(NamedTuple):
    name: str
    kind: str
    where: str


def list_url_kinds() -> list[str]:
    return [name for name, protocol in PROTOCOLS.items() if protocol.has_url]


def build_clients(
    targets: Sequence[str | Annotator],
    settings: Sequence[str] = (),
    type_map: Mapping[str, str] | None = None,
    types: Sequence[str] = (),
    deadline: float = 60,
    task_kind: str = "",
) -> list[Client]:
    """Return a client, not yet open, for each target or function. Raise TargetError if one is written wrongly.

    Each of the `settings` is NAME.KEY=VALUE. A target's kind may stand for its name, and a bare KEY is for all targets.
    A language model is asked for `task_kind`, unless its settings name another.
    """
    clients: list[Client] = []
    unused = set(settings)
    for target in targets:
        if callable(target):
            client: Client = FunctionClient(getattr(target, "__name__", type(target).__name__), target)
        else:
            name, kind, where = split_target(target)
            own = {each: pair for each in settings if (pair := _read_setting(each, name, kind))}
            unused -= own.keys()
            client = _build_client(name, kind, where, dict(own.values()), task_kind)
        if any(other.name == client.name for other in clients):
            raise TargetError(f"Two targets are named {client.name!r}. Put NAME= before one of them.")
        client.deadline, client.type_map = deadline, type_map or {}
        client.types = [format_type_name(each) for each in types] or client.types
        clients.append(client)
    if unused:
        raise TargetError(f"--set {min(unused).partition('=')[0]}: no target has that name.")
    return clients


def split_target(target: str) -> TargetParts:
    kinds = [*LOADERS, *list_url_kinds()]
    match = _TARGET.fullmatch(target.strip())
    if not match or match["kind"].lower() not in kinds:
        raise TargetError(f"{target!r} is not a target. Write KIND:WHERE, where KIND is one of: {', '.join(kinds)}.")
    return TargetParts(match["name"] or match[0], match["kind"].lower(), match["where"])


def _read_setting(setting: str, name: str, kind: str) -> tuple[str, str] | None:
    """Return the key and the value if the setting is for this target."""
    path, equals, value = setting.partition("=")
    owner, _, key = path.rpartition(".")
    if not equals or not key:
        raise TargetError(f"--set {setting!r} is not like NAME.KEY=VALUE.")
    return (key, value) if owner in ("", name, kind) else None


def _build_client(name: str, kind: str, where: str, given: dict[str, str], task_kind: str) -> Client:
    if kind in LOADERS:
        if given:
            raise TargetError(f"--set {min(given)}: a {kind} target has no settings.")
        if kind == "python" and ":" not in where:
            raise TargetError(f"{name} names no function. Write python:MODULE:FUNCTION.")
        return ProcessClient(name, kind, where)
    if fault := find_url_fault(where):
        raise TargetError(f"{where!r}: {fault}")
    protocol = PROTOCOLS[kind]
    keys = [*(each.name for each in protocol.settings), "token_env"]
    keys += ["listen", "secret_env"] if protocol.uses_gateway else []
    if unknown := given.keys() - keys:
        raise TargetError(f"--set {min(unknown)}: the settings of a {kind} target are {', '.join(keys)}.")
    if KIND in protocol.settings and task_kind in KIND.choices:
        given = {KIND.name: task_kind} | given
    secret = _read_variable(given, "secret_env") or NO_SECRET
    token = _read_variable(given, "token_env")
    server = Target(where, kind, (), secret=secret, settings=_clean_settings(name, kind, given), token=token)
    if not protocol.uses_gateway:
        return DirectClient(name, server)
    client = BecalmClient(name, server)
    if "listen" in given:
        client.address = parse_address(given["listen"])
    return client


def _read_variable(given: Mapping[str, str], key: str) -> str:
    if key not in given:
        return ""
    if not (value := os.environ.get(given[key], "").strip()):
        # The name is not repeated, because it may be the secret itself, given by mistake.
        raise TargetError(f"--set {key} must name an environment variable that is set and not empty.")
    return value


def _clean_settings(name: str, kind: str, given: Mapping[str, str]) -> dict[str, Any]:
    settings = {}
    for setting in PROTOCOLS[kind].settings:
        value = setting.read(given)
        try:
            is_typed_list = setting.is_list and isinstance(value, str)
            settings[setting.name] = setting.clean(value.split(",") if is_typed_list else value)
        except ValueError as error:
            raise TargetError(f"{name}, --set {setting.name}=...: {error}") from None
    return settings
