"""A Python function takes part through `metaserver connect`, on the real processes."""

import json
import os
import signal

from tests.e2e.test_queue_journey import TOKENS, Caller
from tests.support.connecting import Connection, register_connected, wait_for_score
from tests.support.fleet import challenge_for
from tests.support.installation import http, pid_of, wait_for
from tests.support.stored import in_shell

# The module has the name of one of our packages.
MODEL = """
import re, time
def annotate(text):
    time.sleep(0.05)
    return [(found.start(), found.end(), "Drug") for found in re.finditer("[Aa]spirin", text)]
"""
TARGET = "python:evaluation:annotate", "--map", "Drug=Chemical"
READ_PAGES = """
import json
from django.test import Client
from challenges.models import User
from scheduler.models import Request
sent = Request.objects.filter(purpose="queue", outcome="answered").first()
client, pages = Client(HTTP_HOST="127.0.0.1"), []
for email in ("team@example.org", "organizer@example.org"):
    client.force_login(User.objects.get(email=email))
    for path in (f"servers/{sent.entry_id}", f"requests/{sent.pk}"):
        pages.append(client.get(f"/challenges/trial/{path}/").text)
print(json.dumps(pages))
"""


def build_challenge(folder):
    title, abstract = "On 💊 aspirin", "We gave\u2028aspirin."
    gold = [(5, 12), (len(title) + 9, len(title) + 16)]
    spans = [{"start": start, "end": end, "label": "CHEMICAL"} for start, end in gold]
    lines = [
        json.dumps({"id": str(number), "text": f"{title}\n{abstract} {number}", "spans": spans}) for number in (1, 2)
    ]
    (folder / "drugs.jsonl").write_text("\n".join(lines))
    challenge = challenge_for([], deadline=10, duration=600, rate=2, batch=[1, 3])
    return challenge | {
        "phases": [{"slug": "practice", "kind": "practice", "starts": "2020-01-01T00:00:00Z"}],
        "tasks": [{"slug": "drugs", "published": True}],
        "corpora": [*challenge["corpora"], {"slug": "cases", "path": "drugs.jsonl", "split": "training"}],
        "servers": [register_connected("laptop")],
    }


def test_a_function_is_measured_while_it_is_connected_and_down_when_it_is_not(installation):
    def list_requests(condition):
        return installation.sql(f"SELECT id, outcome, response_time FROM scheduler_request WHERE {condition}")

    def ping():
        path = f"{server}pings/{team('POST', f'{server}pings/', {}, 201)['id']}/"
        wait_for(lambda: team("GET", path)["diagnosis"]["code"] != "waiting", "a Ping", every=0.5)
        return team("GET", path)["diagnosis"]["headline"]

    (installation.folder / "evaluation.py").write_text(MODEL)
    serve = installation.serve()
    installation.apply(build_challenge(installation.folder))
    with Connection(installation, "laptop", *TARGET) as laptop:
        team = Caller(installation, in_shell(installation, TOKENS).split()[1])
        (entry,) = team("GET", "servers/")["results"]
        server = f"servers/{entry['id']}/"
        laptop.wait_until_connected()
        (queue,) = team("POST", "queues/", {"corpus": "cases", "servers": [entry["id"]]}, 201)
        team("POST", f"queues/{queue['id']}/start/")

        assert ping() == "Your server works."
        answered = wait_for(lambda: list_requests("purpose = 'window' AND outcome = 'answered'"), "an answer")
        assert all(seconds >= 0.05 for _, _, seconds in answered)

        wait_for(lambda: team("GET", f"queues/{queue['id']}/")["run"], "the queue's run", every=0.5)
        team("PATCH", server, {"annotates_for_users": True, "annotates_while_measured": True})
        (offer,) = team("GET", "../../annotate/servers/")
        query = team("POST", "../../annotate/", {"text": "Take 💊 aspirin.", "servers": [offer["id"]]}, 201)
        merged = wait_for(
            lambda: team("GET", f"../../annotate/{query['id']}/")["documents"][0]["consensus"], "Annotate"
        )
        assert [(each["spans"], each["type"]) for each in merged] == [([[7, 14]], "CHEMICAL")]

        # An outage of ours counts against nobody, and the command connects again by itself.
        os.kill(pid_of("gateway", serve), signal.SIGKILL)
        laptop.wait_until_connected(times=2)
        [(sent,)] = installation.sql(
            "SELECT max(id) FROM scheduler_request WHERE sent_at IS NOT NULL AND purpose = 'window'"
        )
        wait_for(lambda: list_requests(f"id > {sent} AND purpose = 'window' AND outcome = 'answered'"), "recovery")
        since = f"id > {min(answered)[0]} AND purpose = 'window' AND outcome <> ''"
        assert {outcome for _, outcome, _ in list_requests(since)} <= {"answered", "void"}
        first_up = "SELECT min(starts_at) FROM scheduler_heartbeat WHERE failure = '' AND finished_at IS NOT NULL"
        down = f"SELECT 1 FROM scheduler_heartbeat WHERE failure = 'not_connected' AND starts_at > ({first_up})"
        assert not installation.sql(down)

        assert laptop.stop() == 0 and "Stopped: " in laptop.log() and "Traceback" not in laptop.log()

    assert ping() == "Your server is not connected."
    wait_for(lambda: installation.sql(down), "downtime")
    assert wait_for_score(installation)["f1"] == 1
    page, request_page, organizers_page, _ = json.loads(in_shell(installation, READ_PAGES).splitlines()[-1])
    assert f"METASERVER_API_KEY=key-of-laptop metaserver connect {installation.gateway_url} python:" in page
    assert "What we sent" in request_page and "On 💊 aspirin" in request_page
    assert "metaserver connect" in organizers_page and "key-of-laptop" not in organizers_page
    assert http.post(f"{installation.gateway_url}/internal/relay").status_code == 403
    assert "Traceback" not in installation.log()
