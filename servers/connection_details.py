"""Builds the help for connecting a server: URLs, firewall rules, commands and the starter server."""

import json
import re
import shlex
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Any, NamedTuple

import httpx
from django.conf import settings
from django.http import Http404, HttpResponse

from challenges.access import is_member
from challenges.models import User
from common.downloads import build_download
from servers.models import Entry, ServerVersion
from textmining.http.addresses import is_same_origin
from textmining.http.messages import Call
from textmining.protocols import DEFAULT_PROTOCOL
from textmining.protocols.base import Target
from textmining.protocols.connected import KEY_VARIABLE

TOKEN_VARIABLE = "TOKEN"  # the commands that a page shows take the token from it
STARTER_NAME = "starter_server.py"
# The starter listens on this port if a proxy must serve the registered URL.
STARTER_PORT_BEHIND_PROXY = 8100


class FirewallRule(NamedTuple):
    """A connection that the team's firewall must let through."""

    direction: str
    origin: str
    host: str
    port: int
    purpose: str


class CurlCommand(NamedTuple):
    title: str
    line: str
    expect: str


def describe_connection(user: User, entry: Entry) -> dict[str, Any]:
    """Return what both the server's page and the API say about connecting it."""
    version = entry.server.current_version()
    return {
        "callback_urls": version.get_protocol().list_callback_urls(version.settings, settings.GATEWAY_URL),
        "provider_urls": version.get_protocol().list_provider_urls(settings.GATEWAY_URL),
        "deadline": entry.challenge.deadline,
        "firewall": list_firewall_rules(version),
        "commands": list_curl_commands(version) if is_member(user, entry.server.team) else [],
    }


def _split_address(url: str) -> tuple[str, int]:
    parsed = httpx.URL(url)
    return parsed.host, parsed.port or (443 if parsed.scheme == "https" else 80)


def list_firewall_rules(version: ServerVersion) -> list[FirewallRule]:
    gateway = _split_address(settings.GATEWAY_URL)
    if not version.url:
        return [FirewallRule("out", "your machine", *gateway, "Requests and their results")]
    ours = ", ".join(settings.OUTBOUND_ADDRESSES) or f"the machine behind {gateway[0]}"
    inward = FirewallRule("in", ours, *_split_address(version.url), "Health checks and requests")
    if not version.get_protocol().uses_gateway:
        return [inward]
    return [
        inward,
        FirewallRule("out", "your server", *gateway, "Fetching documents, and the callback"),
        FirewallRule("out", "your server", "eutils.ncbi.nlm.nih.gov", 443, "Only if you fetch PubMed from NCBI"),
    ]


def list_curl_commands(version: ServerVersion) -> list[CurlCommand]:
    """Return the curl commands that try each step. They hold the keys, so only the team may see them."""
    target = version.build_target()
    examples = version.get_protocol().list_examples(target, settings.GATEWAY_URL)
    return [CurlCommand(each.title, _format_curl(each.call, target), each.hint) for each in examples]


def _format_curl(call: Call, target: Target) -> str:
    words = ["curl", "-sSg"]
    if call.accept != "*/*":
        words += ["-i", "-H", f"Accept: {call.accept}"]
    if call.method not in ("GET", "POST"):
        words += ["-X", call.method]
    words.append(call.url)
    for name, value in call.headers.items():
        words += ["-H", f"{name}: {value}"]
    if call.body:
        words += ["-H", f"Content-Type: {call.content_type}", "--data-raw", call.body.decode(errors="replace")]
    if not is_same_origin(call.url, target.url):
        return shlex.join(words)
    for name in target.headers:
        words += ["-H", f"{name}: VALUE"]
    return shlex.join(words) + (f' -H "Authorization: Bearer ${TOKEN_VARIABLE}"' if target.token else "")


def build_check_command(version: ServerVersion) -> str:
    server, protocol = version.server, version.get_protocol()
    words = ["metaserver", "check", version.url]
    if protocol.name != DEFAULT_PROTOCOL:
        words += ["--protocol", protocol.name]
    if protocol.uses_gateway:
        words += ["--api-key", server.api_key, "--secret", server.secret]
    for name in version.types:
        words += ["--type", name]
    if protocol.takes_custom_parameters and server.custom_parameters:
        words += ["--custom-parameters", json.dumps(server.custom_parameters, ensure_ascii=False)]
    for setting in protocol.settings:
        value = setting.read(version.settings)
        if setting.nested and value != setting.default:
            words += ["--set", f"{setting.name}={setting.describe(value)}"]
        elif value and not (setting.nested or setting.is_list):
            words += [setting.option, value]
    for old, new in version.type_map.items():
        words += ["--map", f"{old}={new}"]
    if version.build_target().token:
        words += ["--set", f"token_env={TOKEN_VARIABLE}"]
    return shlex.join(words)


def build_connect_command(version: ServerVersion) -> str:
    key = version.server.next_api_key or version.server.api_key
    words = ["metaserver", "connect", settings.GATEWAY_URL, "python:my_model:annotate"]
    return f"{KEY_VARIABLE}={shlex.quote(key)} {shlex.join(words)}"


def get_starter_address(version: ServerVersion) -> tuple[str, int]:
    """Return the starter's host and port. A URL with TLS or a privileged port needs a proxy in front of it."""
    host, port = _split_address(version.url)
    if version.url.lower().startswith("https") or port < 1024:
        return "127.0.0.1", STARTER_PORT_BEHIND_PROXY
    with suppress(ValueError):
        if IPv4Address(host).is_loopback:
            return host, port
    return ("127.0.0.1" if host == "localhost" else "0.0.0.0"), port


def starter_needs_proxy(version: ServerVersion) -> bool:
    return version.url.lower().startswith("https") or get_starter_address(version)[1] != _split_address(version.url)[1]


def build_starter_source(version: ServerVersion) -> str:
    """Return the starter's code, with this server's keys and addresses as its defaults."""
    starter = version.get_protocol().starter
    if starter is None:
        raise Http404("This protocol has no starter server.")
    server, (host, port) = version.server, get_starter_address(version)
    defaults = {
        "NER_GATEWAY": settings.GATEWAY_URL,
        "NER_API_KEY": server.next_api_key or server.api_key,
        "NER_SECRETS": ",".join(filter(None, (server.secret, server.next_secret))),
        "NER_HOST": host,
        "NER_PORT": str(port),
        "NER_TYPES": ",".join(version.types),
    }

    def fill_in(found: re.Match[str]) -> str:
        return f'"{found[1]}", {json.dumps(defaults.get(found[1], found[2]))}'

    return re.sub(r'"(NER_\w+)", "([^"]*)"', fill_in, starter.read_text(encoding="utf-8"))


def download_starter(entry: Entry) -> HttpResponse:
    source = build_starter_source(entry.server.current_version())
    return build_download(source, STARTER_NAME, "text/x-python; charset=utf-8")
