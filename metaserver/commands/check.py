"""The `check` command, with which a team tests its server from its own machine."""

import asyncio
import socket
from collections import Counter
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import click

from metaserver.startup import BadInput, find_free_port, listen
from textmining.check import PROBERS
from textmining.check.prober import Prober
from textmining.check.steps import Check
from textmining.check.texts import SampleTexts
from textmining.files.syntax import parse_json
from textmining.http.addresses import find_url_fault
from textmining.model import FormatError
from textmining.protocols import (
    DEFAULT_PROTOCOL,
    PROTOCOLS,
    find_type_fault,
    list_settings,
    name_protocols_with,
)
from textmining.protocols.base import BUILT_IN_TYPES, TASK_TYPES, Target, normalize_type
from textmining.providers import PROVIDERS

USUAL_HOST, USUAL_PORT = "127.0.0.1", 8001
_COLOURS = {"passed": "green", "warning": "yellow", "failed": "red", "skipped": None}
_SETTINGS = {name: setting for name, setting in list_settings().items() if not setting.is_list}


def _one_of(names: Any) -> click.Choice[str]:
    return click.Choice(list(names), case_sensitive=False)


def _add_setting_options(command: Callable[..., None]) -> Callable[..., None]:
    for setting in _SETTINGS.values():
        values = _one_of(filter(None, setting.choices)) if setting.choices else str
        help = f"With {name_protocols_with(setting)}, as registered. {setting.help}"
        command = click.option(setting.option, type=values, help=help)(command)
    return command


@click.command()
@click.argument("url")
@click.option("--protocol", type=_one_of(PROBERS), default=DEFAULT_PROTOCOL)
@click.option("--listen", "address", metavar="HOST:PORT", help="Where the server calls us. Left out: 127.0.0.1:8001.")
@click.option("--api-key", default="", metavar="KEY", help="That the server must send. Left out, any is taken.")
@click.option("--secret", default="no-secret-given", show_default=False, help="To send the server as becalm_key.")
@click.option("--deadline", type=click.FloatRange(0.1, 3600), default=15, metavar="SECONDS", help="For each request.")
@click.option(
    "--provider", "providers", type=_one_of(PROVIDERS), multiple=True, help="Left out: each. May be repeated."
)
@click.option("--type", "types", multiple=True, help="A type that it declares. Left out: all that its protocol has.")
@click.option("--text", default="", help="A sentence to add to each document, in which the server finds something.")
@click.option("--custom-parameters", default="{}", metavar="JSON", help="As registered.")
@_add_setting_options
def check(url: str, protocol: str, address: str | None, api_key: str, secret: str, **options: Any) -> None:
    """Test your annotation server from your own machine, and learn what to fix.

    It needs no account. It exits 1 if a step fails.
    """
    if fault := find_url_fault(url):
        raise BadInput(f"{url!r}: {fault}")
    if not options["deadline"] > 0:  # click's range lets NaN through
        raise BadInput("--deadline must be a number of seconds.")
    types = [normalize_type(name) for each in options["types"] for name in each.split(",") if name.strip()]
    if fault := find_type_fault(protocol, types):
        raise BadInput(f"--type: {fault}")
    settings = _read_settings(protocol, options)
    keys = api_key, secret, _parse_custom_parameters(options["custom_parameters"])
    target = Target(url, protocol, types or _usual_types(protocol, url), *keys, settings=settings)
    new_prober, new_steps = PROBERS[protocol]
    prober, providers = new_prober(target, options["deadline"]), dict.fromkeys(options["providers"] or PROVIDERS)
    steps = new_steps(prober, list(providers), SampleTexts(options["text"]), options["offsets"] or "")
    results = asyncio.run(_run(prober, steps, _parse_address(address) if address else None))
    counts = ", ".join(f"{results[name]} {name}" for name in ("failed", "passed", "skipped") if results[name])
    warnings = f", {results['warning']} with a warning" if results["warning"] else ""
    click.echo(f"\nThe server {'fails' if results['failed'] else 'passes'}: {counts}{warnings}.")
    if results["failed"]:
        raise SystemExit(1)


def _read_settings(protocol: str, options: dict[str, Any]) -> dict[str, Any]:
    own = PROTOCOLS[protocol].settings
    given = {name: options[name] for name in _SETTINGS if options[name] is not None}
    for name in given:
        if _SETTINGS[name] not in own:
            raise BadInput(f"{_SETTINGS[name].option} needs --protocol {name_protocols_with(_SETTINGS[name])}.")
    settings = {}
    for setting in own:
        try:
            settings[setting.name] = setting.clean(setting.read(given))
        except ValueError as error:
            raise BadInput(f"{setting.option}: {error}") from None
    return settings


def _usual_types(protocol: str, url: str) -> list[str]:
    allowed = [name for name in (*BUILT_IN_TYPES, *TASK_TYPES) if PROTOCOLS[protocol].can_declare(name)]
    return PROTOCOLS[protocol].suggest_types(url) or allowed


async def _run(prober: Prober, steps: Check, address: tuple[str, int] | None) -> Counter[str]:
    results: Counter[str] = Counter()
    async with prober.running(lambda: _listen(*address or _usual_address())):
        if urls := prober.urls():
            lines = (f"  {label:<10} {url}\n" for label, url in urls.items())
            click.echo(f"For this check, configure your server with:\n{''.join(lines)}")
        async for step in steps.run():
            results[step.result] += 1
            click.echo(f"{click.style(f'{step.result:<8}', _COLOURS[step.result])} {step.name}: {step.detail}")
            if step.fix:
                click.echo(f"{'':<8} {'To fix: ' if step.result == 'failed' else ''}{step.fix}")
    return results


def _parse_custom_parameters(text: str) -> dict[str, Any]:
    try:
        value = parse_json(text)
    except FormatError as error:
        raise BadInput(f"--custom-parameters, {error}") from None
    if not isinstance(value, dict):
        raise BadInput('--custom-parameters must be a JSON object, such as {"model": "large"}.')
    return value


def _parse_address(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address.removeprefix('http://')}")
        if parts.hostname and parts.port is not None and parts.path in ("", "/"):
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise BadInput(f"--listen must be HOST:PORT, such as {USUAL_HOST}:{USUAL_PORT}, not {address!r}.")


def _usual_address() -> tuple[str, int]:
    if (port := find_free_port(USUAL_HOST, USUAL_PORT)) != USUAL_PORT:
        click.echo(f"Warning: port {USUAL_PORT} is taken. Give --listen a port that stays the same.", err=True)
    return USUAL_HOST, port


def _listen(host: str, port: int) -> tuple[socket.socket, str]:
    listener = listen(host, port)
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return listener, f"http://{name}:{listener.getsockname()[1]}"
