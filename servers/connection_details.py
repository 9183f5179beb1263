"""All that a team needs to connect its server: URLs, firewall rules, commands to paste and the starter server."""

import json
import re
import shlex
from datetime import timedelta
from importlib.resources import files
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlencode

import httpx
from django.conf import settings
from django.utils import timezone

from servers.models import ServerVersion
from textmining.protocols import DIRECT_PROTOCOLS, is_direct
from textmining.protocols.becalm import BeCalm
from textmining.protocols.becalm.errors import TRIAL_ID
from textmining.protocols.becalm.paths import PROVIDER_PATHS, callback_path
from textmining.providers import ABSTRACTS, PATENTS, PUBMED, SAMPLES

STARTER_NAME = "starter_server.py"
# Where the starter listens when the registered URL must be a proxy's.
STARTER_PORT_BEHIND_PROXY = 8100


class Passage(NamedTuple):
    """A connection that the team's firewall must let through."""

    direction: str
    origin: str
    host: str
    port: int
    purpose: str


class Command(NamedTuple):
    title: str
    line: str
    expect: str


def callback_urls(version: ServerVersion) -> dict[str, str]:
    return {format: settings.GATEWAY_URL + callback_path(format) for format in version.formats}


def provider_urls() -> dict[str, str]:
    return {provider: settings.GATEWAY_URL + path for provider, path in PROVIDER_PATHS.items()}


def _host_and_port(url: str) -> tuple[str, int]:
    parsed = httpx.URL(url)
    return parsed.host, parsed.port or (443 if parsed.scheme == "https" else 80)


def passages(version: ServerVersion) -> list[Passage]:
    gateway = _host_and_port(settings.GATEWAY_URL)
    ours = ", ".join(settings.OUTBOUND_ADDRESSES) or f"the machine behind {gateway[0]}"
    inward = Passage("in", ours, *_host_and_port(version.url), "Heartbeats and requests")
    if is_direct(version.protocol):
        return [inward]
    return [
        inward,
        Passage("out", "your server", *gateway, "Fetching documents, and the callback"),
        Passage("out", "your server", "eutils.ncbi.nlm.nih.gov", 443, "Only if you fetch PubMed from NCBI"),
    ]


def _curl(url: str, body: str = "", content_type: str = "application/json", *options: str) -> str:
    sending = ["-H", f"Content-Type: {content_type}", "--data-raw", body] if body else []
    return shlex.join(["curl", "-sSg", *options, url, *sending])


def commands(version: ServerVersion) -> list[Command]:
    """They hold the keys, so they are for the team alone."""
    return _direct_commands(version) if is_direct(version.protocol) else _callback_commands(version)


def _direct_commands(version: ServerVersion) -> list[Command]:
    protocol, target, found = DIRECT_PROTOCOLS[version.protocol], version.target(), []
    for topic in protocol.topics(version.types):
        call = protocol.call(target, ABSTRACTS, SAMPLES[ABSTRACTS], topic)
        line = _curl(call.url, call.body.decode(), call.content_type, "-i", "-H", f"Accept: {call.accept}")
        title = f"Send your server a text{f' for {topic}' if topic else ''}"
        found.append(Command(title, line, "Run it from outside your network."))
    return found


def _callback_commands(version: ServerVersion) -> list[Command]:
    target, sample, urls = version.target(), SAMPLES[ABSTRACTS], provider_urls()
    deadline = timezone.now() + timedelta(days=1)
    request = BeCalm().annotation_request(target, TRIAL_ID, ABSTRACTS, [sample.id], deadline)
    word = sample.title.split()[0]
    mention = {"document_id": sample.id, "section": "T", "init": 0, "end": len(word), "annotated_text": word}
    query = urlencode({"apikey": target.api_key, "communicationId": TRIAL_ID})
    return [
        Command(
            "Ask your server for its state",
            _curl(target.url, BeCalm().state_request(target).decode()),
            'Run it from outside your network. Expect "state": "Running".',
        ),
        Command(
            "Send your server a request",
            _curl(target.url, request.decode()),
            'Expect "success": true. Its callback is checked and answered, but not stored.',
        ),
        *(
            Command(title, _curl(urls[provider], json.dumps({provider: [SAMPLES[provider].id]})), expect)
            for provider, title, expect in (
                (PATENTS, "Fetch a patent", "Run this and those below on your server's machine."),
                (ABSTRACTS, "Fetch an abstract", "The abstract is in text here, and in abstractText for a patent."),
            )
        ),
        Command(
            "Fetch from PubMed",
            _curl(f"{urls[PUBMED]}?db=pubmed&retmode=xml&id={SAMPLES[PUBMED].id}"),
            "Expect PubMed's XML.",
        ),
        Command(
            "Call back",
            _curl(
                f"{settings.GATEWAY_URL}{callback_path('JSON')}?{query}", json.dumps([mention | {"type": "CHEMICAL"}])
            ),
            'Expect "success": true. This communicationId is for trials: try your own body with it.',
        ),
    ]


def check_command(version: ServerVersion) -> str:
    server = version.server
    words = ["metaserver", "check", version.url]
    types = [word for name in version.types for word in ("--type", name)]
    if is_direct(version.protocol):
        carrier = ["--carrier", version.carrier] if version.carrier else []
        return shlex.join([*words, "--protocol", version.protocol, *carrier, *types])
    words += ["--api-key", server.api_key, "--secret", server.secret, *types]
    if server.custom_parameters:
        words += ["--custom-parameters", json.dumps(server.custom_parameters, ensure_ascii=False)]
    return shlex.join([*words, *(["--offsets", version.offsets] if version.offsets else [])])


def starter_address(version: ServerVersion) -> tuple[str, int]:
    """Where the starter listens. It speaks no TLS and takes no privileged port, so such a URL needs a proxy."""
    host, port = _host_and_port(version.url)
    if version.url.lower().startswith("https") or port < 1024:
        return "127.0.0.1", STARTER_PORT_BEHIND_PROXY
    try:
        return host if ip_address(host).is_loopback and ":" not in host else "0.0.0.0", port
    except ValueError:
        return "127.0.0.1" if host == "localhost" else "0.0.0.0", port


def starter_needs_proxy(version: ServerVersion) -> bool:
    return version.url.lower().startswith("https") or starter_address(version)[1] != _host_and_port(version.url)[1]


def starter_source(version: ServerVersion) -> str:
    """With this server's keys and addresses as the defaults of its settings."""
    server, (host, port) = version.server, starter_address(version)
    defaults = {
        "NER_GATEWAY": settings.GATEWAY_URL,
        "NER_API_KEY": server.next_api_key or server.api_key,
        "NER_SECRETS": ",".join(filter(None, (server.secret, server.next_secret))),
        "NER_HOST": host,
        "NER_PORT": str(port),
        "NER_TYPES": ",".join(version.types),
    }
    name = f"starters/{version.protocol}_server.py"
    source = files("textmining").joinpath(name).read_text(encoding="utf-8")
    return re.sub(r'"(NER_\w+)", "[^"]*"', lambda found: f'"{found[1]}", {json.dumps(defaults[found[1]])}', source)
