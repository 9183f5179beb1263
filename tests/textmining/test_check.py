"""`metaserver check` against working and faulty servers."""

import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from metaserver.commands.check import check
from metaserver.startup import find_free_port
from tests.support.unusual_servers import UnusualServer


def checked(quirk, *options):
    """The result of each step that did not pass, and the output."""
    address = f"127.0.0.1:{find_free_port('127.0.0.1')}"
    server = UnusualServer(quirk, f"http://{address}")
    keys = ["--api-key", server.api_key, "--secret", server.secret]
    try:
        run = CliRunner().invoke(check, [server.table()["url"], "--listen", address, *keys, *options])
    finally:
        server.close()
    steps = {name: result for result, name in re.findall(r"^(failed|warning) +([^:]+):", run.output, re.MULTILINE)}
    assert run.exit_code == ("failed" in steps.values()) and "\nThe server " in run.output, run.output
    assert f"http://{address}/api/saveAnnotations/JSON" in run.output
    return steps, run.output


def test_an_honest_server_passes_every_step():
    steps, output = checked("none")

    assert steps == {} and output.endswith("The server passes: 8 passed.\n")


@pytest.mark.parametrize(
    ("quirk", "failing", "words"),
    [
        ("bytes", ["Non-ASCII text"], "these look like byte offsets"),
        ("utf16", ["Non-ASCII text"], "these look like UTF-16 units"),
        ("inclusive", ["Offsets", "Non-ASCII text"], "these look like inclusive ends"),
        ("from-title", ["Offsets", "Non-ASCII text"], "counted from the title"),
        ("first-only", ["A batch"], "It fetched 1 of 5 documents"),
        ("caches-texts", ["Caching"], "The new text was not fetched"),
        ("caches-results", ["Caching"], "The new text was fetched"),
        ("wrong-key", ["Patents", "Abstracts", "PubMed"], "wrong API key"),
        ("wrong-path", ["Patents", "Abstracts", "PubMed"], "POST /saveAnnotations."),
        ("wrong-method", ["Patents", "Abstracts", "PubMed"], "It used PUT"),
        ("cut-off", ["Patents", "Abstracts", "PubMed"], "error 17"),
    ],
)
def test_a_mistake_fails_its_own_step_and_is_named(quirk, failing, words):
    steps, output = checked(quirk)

    assert steps == dict.fromkeys(failing, "failed")
    assert words in output and "To fix: " in output


@pytest.mark.parametrize(
    ("quirk", "words"), [("never-fetches", "but never fetched"), ("never-calls-back", "but never called back")]
)
def test_silence_is_told_apart(quirk, words):
    steps, output = checked(quirk, "--deadline", "2", "--provider", "patents")

    assert steps == {"Patents": "failed"} and words in output


def test_fetching_from_the_wrong_provider_is_noticed():
    assert checked("wrong-provider")[0] == {"Patents": "failed", "PubMed": "warning"}


def test_finding_nothing_is_no_failure_but_proves_little():
    steps, output = checked("finds-nothing")

    assert steps == dict.fromkeys(["Offsets", "Non-ASCII text", "Caching"], "warning") and "--text" in output


def test_a_pinned_convention_passes():
    assert checked("bytes", "--offsets", "utf8-bytes")[0] == {}


def test_a_wrong_secret_stops_it_at_once():
    steps, output = checked("none", "--secret", "another")

    assert steps == {"State": "failed"} and "7 skipped" in output


@pytest.mark.parametrize(
    "arguments",
    [
        ["127.0.0.1:9"],
        ["http://127.0.0.1:9", "--listen", "127.0.0.1"],
        ["http://127.0.0.1:9", "--listen", "127.0.0.1:99999"],
        ["http://127.0.0.1:9", "--protocol", "gopher"],
        ["http://127.0.0.1:9", "--deadline", "nan"],
        ["http://127.0.0.1:9", "--custom-parameters", "[1]"],
    ],
)
def test_bad_input_exits_2(arguments):
    assert CliRunner().invoke(check, arguments).exit_code == 2


def test_it_needs_no_django_and_leaves_no_file(tmp_path):
    url = f"http://127.0.0.1:{find_free_port('127.0.0.1')}/"
    command = [sys.executable, "-P", "-X", "importtime", "-m", "metaserver", "check", url, "--listen", "127.0.0.1:0"]
    env = {"HOME": str(tmp_path), "METASERVER_DATA_DIR": str(tmp_path / "data")}

    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=60)

    assert (run.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "Connection refused" in run.stdout and "django" not in run.stderr
