"""The `demo` command, which starts a whole installation with sample data and sample servers."""

import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from metaserver import environment
from metaserver.commands.options import PATH, PORT, host_option, report_bad_input
from metaserver.commands.roles import describe_conflict, start_roles
from metaserver.demo import DICTIONARY_VARIABLE, SAMPLE_DICTIONARY, SAMPLE_DIR, fleet
from metaserver.demo.mail_server import MailServer
from metaserver.ops.supervisor import Supervisor
from metaserver.startup import BadInput, find_free_port, hold_lock
from textmining.model import FormatError
from textmining.protocols import PROTOCOLS
from textmining.protocols.connected import KEY_VARIABLE

START_TIMEOUT = 120
# The demo must never reach a real installation's data, whatever the shell has set.
_IGNORED = (
    "DATABASE_URL",
    "REDIS_URL",
    "METASERVER_SECRET_KEY",
    "METASERVER_METRICS_TOKEN",
    "METASERVER_MAIL_URL",
    "METASERVER_INTERNAL_GATEWAY_URL",
)
_CHALLENGE_FILE, _MAIL_FILE = "demo.toml", "mail.txt"


class DemoData(NamedTuple):
    name: str
    corpora: dict[str, Path]
    dictionary: Path
    gold: list[Path]
    types: list[str]


@click.command()
@click.option("--corpus", type=PATH, help="Use this corpus instead of the sample.")
@host_option
@click.option(
    "--port", type=PORT, help="The port of the pages. The default is 8000, or any free port if that is taken."
)
@click.option(
    "--gateway-port", type=PORT, help="The port of the gateway. The default is 8001, or any free port if that is taken."
)
@click.option(
    "--data-dir", type=PATH, help="Keep the demo's data in this new folder. By default it is deleted at the end."
)
def demo(corpus: Path | None, host: str, port: int | None, gateway_port: int | None, data_dir: Path | None) -> None:
    """Start a demo challenge in which sample servers are measured."""
    with (
        _use_demo_folder(data_dir) as folder,
        Supervisor() as supervisor,
        hold_lock("serve", refusal=describe_conflict()),
    ):
        click.echo("Starting the metaserver and the sample servers…", err=True)
        has_fake_pubmed = _start_fake_pubmed()
        data, servers = _load_data(corpus, folder), fleet.build_servers()
        port, gateway_port = port or find_free_port(host, 8000), gateway_port or find_free_port(host, 8001)
        # The demo's servers run on this machine, wherever it listens.
        gateway_url = environment.local_url(host, gateway_port)
        os.environ.setdefault("METASERVER_GATEWAY_URL", gateway_url)
        start_roles(supervisor, host, port, gateway_port)
        listening = [server for server in servers if PROTOCOLS[server.protocol].has_url]
        for server in listening:
            server.port = find_free_port("127.0.0.1")
            _start_server(supervisor, server, data, gateway_url)
        _wait(supervisor, lambda: _is_ready(environment.local_url(host, port), listening))
        (folder / _CHALLENGE_FILE).write_text(fleet.build_challenge_file(data.name, data.corpora, data.types, servers))
        _apply_challenge_file(folder)
        for server in servers:
            if server not in listening:
                _connect_server(supervisor, server, data, gateway_url)
        _fill_and_announce(folder, gateway_url, has_fake_pubmed)
        _run(supervisor, data)


@contextmanager
def _use_demo_folder(data_dir: Path | None) -> Iterator[Path]:
    if data_dir and data_dir.exists() and (not data_dir.is_dir() or any(data_dir.iterdir())):
        raise BadInput(f"--data-dir: {data_dir} is not an empty folder.")
    for name in _IGNORED:
        os.environ.pop(name, None)
        os.environ.pop(f"{name}_FILE", None)
    networks = ["127.0.0.0/8", "::1/128", os.environ.get("METASERVER_ALLOWED_NETWORKS")]
    os.environ["METASERVER_ALLOWED_NETWORKS"] = ",".join(filter(None, networks))
    os.environ["METASERVER_DATA_DIR"] = str(data_dir or tempfile.mkdtemp(prefix="metaserver-demo-"))
    os.environ["METASERVER_METRICS_TOKEN"] = secrets.token_hex(10)
    folder = environment.data_dir()
    try:
        (folder / _MAIL_FILE).touch()
        with MailServer(folder / _MAIL_FILE) as mail:
            os.environ["METASERVER_MAIL_URL"] = f"smtp://127.0.0.1:{mail.port}"
            yield folder
    finally:
        if not data_dir:
            shutil.rmtree(folder)


def _start_fake_pubmed() -> bool:
    """Start a fake PubMed, unless the environment names one or turns it off. Return whether it was started."""
    from metaserver.demo.local_services import serve_fake_pubmed

    if os.environ.get("METASERVER_EUTILS_URL") or os.environ.get("METASERVER_EUTILS_URL_FILE"):
        return False
    os.environ["METASERVER_EUTILS_URL"] = serve_fake_pubmed()
    return True


@report_bad_input(FormatError)
def _load_data(corpus: Path | None, folder: Path) -> DemoData:
    from textmining.files.corpus import load_corpus
    from textmining.providers import PROVIDERS
    from textmining.reference.taggers import list_terms, read_dictionary

    sample_types = sorted({term.type for term in read_dictionary(SAMPLE_DICTIONARY)[0]})
    if corpus is None:
        corpora = {provider: SAMPLE_DIR / f"{provider}.pubtator" for provider in PROVIDERS}
        name = "Demo, on sample texts written for this project"
        return DemoData(name, corpora, SAMPLE_DICTIONARY, list(corpora.values()), sample_types)
    terms = list_terms(load_corpus(corpus).documents)
    name, corpora = f"Demo, on {corpus.resolve().name}"[:200], dict.fromkeys(PROVIDERS, corpus.resolve())
    if not terms:
        return DemoData(name, corpora, SAMPLE_DICTIONARY, [], sample_types)
    dictionary = folder / "dictionary.tsv"
    dictionary.write_text("".join("\t".join(term) + "\n" for term in terms if term.text.strip()), encoding="utf-8")
    return DemoData(name, corpora, dictionary, [corpus.resolve()], sorted({term.type for term in terms}))


def _start_server(supervisor: Supervisor, server: fleet.DemoServer, data: DemoData, gateway_url: str) -> None:
    gold = [f"--gold={path}" for path in data.gold if server.knows_gold]
    supervisor.start(
        f"The server {server.name}",
        *("reference-server", "--quiet", "--port", server.port, "--gateway", gateway_url, "--format", server.format),
        *("--api-key", server.api_key, "--secret", server.secret, "--protocol", server.protocol),
        *server.options.split(),
        *(gold or [f"--dictionary={data.dictionary}"]),
    )


def _connect_server(supervisor: Supervisor, server: fleet.DemoServer, data: DemoData, gateway_url: str) -> None:
    """Start it only once it is registered, since the gateway refuses an unknown key."""
    os.environ.update({KEY_VARIABLE: server.api_key, DICTIONARY_VARIABLE: str(data.dictionary), "no_proxy": "*"})
    target = "python:metaserver.demo.connected_model:annotate"
    supervisor.start(f"The server {server.name}", "connect", "--quiet", gateway_url, target)


def _wait(supervisor: Supervisor, ready: Callable[[], bool]) -> None:
    give_up_at = time.monotonic() + START_TIMEOUT
    supervisor.watch(until=lambda: time.monotonic() > give_up_at or ready())
    if time.monotonic() > give_up_at:
        raise click.ClickException(f"The demo did not start within {START_TIMEOUT} s.")


def _is_ready(url: str, servers: list[fleet.DemoServer]) -> bool:
    import httpx

    try:
        with httpx.Client(trust_env=False, verify=False) as client:  # plain HTTP: loading certificates is slow
            for server in servers:
                client.get(f"http://127.0.0.1:{server.port}/")
            return client.get(f"{url}/healthz").is_success
    except httpx.HTTPError:
        return False


def _run(supervisor: Supervisor, data: DemoData) -> None:
    from metaserver.demo.challenge import SECOND_VERSION_AFTER, serve_second_version

    due_at = time.monotonic() + SECOND_VERSION_AFTER
    supervisor.watch(until=lambda: time.monotonic() > due_at)
    serve_second_version(data.dictionary)
    supervisor.watch()


def _apply_challenge_file(folder: Path) -> None:
    from organizer.challenge_file.loader import apply_file
    from organizer.challenge_file.schema import ChallengeFileError

    with report_bad_input(ChallengeFileError):
        applied = apply_file(folder / _CHALLENGE_FILE)
    for warning in dict.fromkeys(applied.warnings):
        click.echo(f"Warning: {warning}", err=True)


def _fill_and_announce(folder: Path, gateway_url: str, has_fake_pubmed: bool) -> None:
    from django.conf import settings

    from metaserver.demo.tour import prepare_tour

    password = secrets.token_hex(6)
    organizer, member = prepare_tour(password, gateway_url, folder / _MAIL_FILE, has_fake_pubmed)
    click.echo(
        f"The demo is running at {settings.PUBLIC_URL}/\n\n"
        f"  Organizer  {organizer.email}  password {password}\n"
        f"  Team       {member.email}       password {password}\n\n"
        "Ctrl-C stops everything."
    )
