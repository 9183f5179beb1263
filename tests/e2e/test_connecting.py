"""A team connects its server to the running product, with only what the server's page gives it."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from metaserver.startup import find_free_port
from tests.support.fleet import registration
from tests.support.installation import Installation, status_of, wait_for
from tests.support.unusual_servers import UnusualServer

pytestmark = pytest.mark.xdist_group("one installation")
QUIRKS = {
    "never-fetches": "never_fetched",
    "never-calls-back": "never_called_back",
    "wrong-key": "callback_refused",
    "wrong-path": "callback_refused",
    "wrong-method": "callback_refused",
    "bytes": "passed_with_warnings",
}
_TOKEN = """
from challenges import api_tokens
from challenges.models import Team, User
user = User.objects.create_user("member@example.org")
user.teams.set(Team.objects.all())
print(api_tokens.make_token(user, "test")[1])
"""
_LOOPBACK_ONLY = {"PATH": os.environ["PATH"], "no_proxy": "*"}


class Site:
    def __init__(self, installation, api, quirky):
        self.installation, self.api, self.quirky = installation, api, quirky
        self.ids = {each["name"]: each["id"] for each in api.get("servers/").json()["results"]}

    def ping(self, *pairs):
        """Each name and provider at once. One that our own stall made void is tried again."""
        urls = {pair: self._start(*pair) for pair in pairs}
        found = {}

        def finished():
            for pair in set(urls) - set(found):
                ping = self.api.get(urls[pair]).json()
                if ping["diagnosis"]["code"] == "our_fault":
                    urls[pair] = self._start(*pair)
                elif ping["diagnosis"]["code"] != "waiting":
                    found[pair] = ping
            return len(found) == len(pairs)

        wait_for(finished, "the Pings", timeout=120, every=0.5)
        return [found[pair] for pair in pairs]

    def _start(self, name, provider):
        url = f"servers/{self.ids[name]}/pings/"
        started = wait_for(lambda: self.api.post(url, json={"provider": provider}).json().get("id"), "a Ping", 90, 2)
        return f"{url}{started}/"

    @contextmanager
    def starter(self):
        file = self.installation.folder / "starter_server.py"
        file.write_bytes(self.api.get(f"servers/{self.ids['starter']}/starter/").content)
        assert len(file.read_text().splitlines()) < 100
        # -S leaves it only the standard library.
        with subprocess.Popen([sys.executable, "-IS", file], env=_LOOPBACK_ONLY, stderr=subprocess.DEVNULL) as process:
            try:
                url = self.api.get(f"servers/{self.ids['starter']}/").json()["current"]["url"]
                wait_for(lambda: status_of(url), "the starter server")
                yield
            finally:
                process.kill()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("site"), {}) as installation, ExitStack() as stack:
        quirky = {quirk: UnusualServer(quirk, installation.gateway_url) for quirk in QUIRKS}
        for server in quirky.values():
            stack.callback(server.close)
        installation.serve()
        others = [
            registration(name, find_free_port("127.0.0.1"), f"{name}-key", f"{name}-secret")
            for name in ("starter", "off")
        ]
        servers = [*(server.table() for server in quirky.values()), *others]
        installation.apply({"slug": "trial", "name": "Trial", "deadline": 3, "servers": servers})
        token = installation.run("manage", "shell", "-v0", "-c", _TOKEN).stdout.strip()
        options = {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False, "timeout": 60}
        with httpx.Client(base_url=f"{installation.url}/api/v1/challenges/trial/", **options) as api:
            yield Site(installation, api, quirky)


def test_pings_at_the_same_moment_each_get_their_own_diagnosis(site):
    expected = QUIRKS | {"off": "unreachable"}

    pings = dict(zip(expected, site.ping(*((name, "abstracts") for name in expected)), strict=True))

    assert {name: ping["diagnosis"]["code"] for name, ping in pings.items()} == expected
    assert "these look like byte offsets" in pings["bytes"]["steps"][-1]["detail"]
    for name in ("wrong-key", "wrong-path", "wrong-method"):
        timeline = site.api.get(f"requests/{pings[name]['id']}/").json()["details"]["timeline"]
        assert name.replace("-", "_") in [moment["event"] for moment in timeline]


def test_the_starter_server_passes_ping_and_lives_through_a_rotation(site):
    server = f"servers/{site.ids['starter']}/"
    site.api.post(server + "keys/next/").raise_for_status()

    with site.starter():
        pings = site.ping(("starter", "patents"), ("starter", "pubmed"))
        site.api.post(server + "keys/switch/").raise_for_status()
        pings += site.ping(("starter", "abstracts"))

    assert [[step["result"] for step in ping["steps"]] for ping in pings] == [["passed"] * 5] * 3


def test_a_request_is_sent_again_while_halted_and_counts_in_no_figure(site):
    [ping] = site.ping(("bytes", "patents"))
    site.api.post(f"servers/{site.ids['bytes']}/halt/").raise_for_status()

    def answered_again():
        made = site.api.post(f"requests/{ping['id']}/resend/").json()
        url = f"requests/{made['id']}/"
        request = wait_for(lambda: (each := site.api.get(url).json())["outcome"] and each, "the request")
        return request["outcome"] != "void" and request

    again = wait_for(answered_again, "a request that no stall of ours voids")

    assert (again["outcome"], again["annotations"], again["details"]["resend_of"]) == ("answered", 6, ping["id"])
    job, rebuilt = site.quirky["bytes"].jobs[again["id"]], json.loads(again["details"]["sent_body"])
    assert (rebuilt["parameters"]["documents"], rebuilt["becalm_key"]) == (
        [{"document_id": job.documents[0], "source": job.source}],
        "secret-of-bytes",
    )
    assert site.installation.report("trial")["bytes"]["requests"] == 0


def test_every_curl_command_works_when_pasted(site):
    if not shutil.which("curl"):
        pytest.skip("curl is needed on the PATH")
    server = f"servers/{site.ids['starter']}/"
    site.api.patch(server, json={"custom_parameters": {"note": "it's $HOME & `more`"}}).raise_for_status()

    with site.starter():
        lines = [each["line"] for each in site.api.get(server + "connection/").json()["commands"]]
        state, request, *fetched, callback = (
            subprocess.check_output(["sh", "-c", line], env=_LOOPBACK_ONLY, text=True, timeout=60) for line in lines
        )

    assert json.loads(state)["data"]["state"] == "Running"
    assert json.loads(request)["success"] and json.loads(callback)["success"]
    assert len(fetched) == 3 and all("Aspirin and ibuprofen" in each for each in fetched)
