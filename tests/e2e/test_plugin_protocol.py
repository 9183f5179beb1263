"""The protocol of the example plug-in, once it is installed, works wherever a built-in protocol does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.e2e.test_queue_journey import TOKENS, Caller
from tests.support.fleet import LONG_WORD, challenge_for, registration
from tests.support.installation import wait_for
from tests.support.plugin import install_example
from tests.support.stored import in_shell

READ_BACK = """
import json
from django.conf import settings
from django.test import Client
from challenges.models import User
from scheduler.models import Request
from scheduler.results.annotations import read_predictions
requests = Request.objects.filter(purpose="queue").select_related("version")
documents = [each for found in read_predictions(list(requests)).values() for each in found.values()]
client = Client(HTTP_HOST="127.0.0.1")
client.force_login(User.objects.get(email="team@example.org"))
page = f"/challenges/trial/servers/{requests[0].entry_id}/"
pages = [client.get(page + ending).text for ending in ("", "edit/")]
print(json.dumps([[each.relations[0].type for each in documents], *pages, client.get(page + "starter/").status_code]))
"""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.models.add(self.headers["X-Model"])
        result = {"links": [["repeats", "title0", "abstract0"]]}
        for section, text in json.loads(self.rfile.read(int(self.headers["Content-Length"]))).items():
            result[section] = [
                {"id": f"{section}{n}", "start": word.start(), "end": word.end(), "text": word[0], "type": "Chemical"}
                for n, word in enumerate(LONG_WORD.finditer(text))
            ]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        listener.models, listener.url = set(), f"http://127.0.0.1:{listener.server_port}/"
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield listener
        listener.shutdown()


def build_challenge(folder, server):
    title = "Paracetamol overdose"
    word = LONG_WORD.search(title)
    mention = f"{word.start()}\t{word.end()}\t{word[0]}\tCHEMICAL"
    (folder / "drugs.txt").write_text("".join(f"{n}|t|{title}\n{n}|a|Case {n}.\n{n}\t{mention}\n\n" for n in (1, 2)))
    challenge = challenge_for([], deadline=10, duration=600, rate=1)
    own = {"url": server.url, "protocol": "sections", "settings.model_size": "large"}
    return challenge | {
        "phases": [{"slug": "practice", "kind": "practice", "starts": "2020-01-01T00:00:00Z"}],
        "tasks": [{"slug": "drugs", "published": True}],
        "corpora": [*challenge["corpora"], {"slug": "cases", "path": "drugs.txt", "split": "training"}],
        "servers": [registration("own", 0, "key-of-own", "secret") | own],
    }


def test_a_plugin_protocol_works_in_check_registration_windows_ping_and_queues(installation, server, tmp_path):
    installation.env["PYTHONPATH"] = str(install_example(tmp_path / "plugin"))

    checked = installation.run("check", server.url, "--protocol", "sections", "--model-size", "large")
    assert "passed   Caching" in checked.stdout and "warning" not in checked.stdout

    installation.serve()
    installation.apply(build_challenge(installation.folder, server))
    team = Caller(installation, in_shell(installation, TOKENS).split()[1])
    (entry,) = team("GET", "servers/")["results"]
    path = f"servers/{entry['id']}/"
    assert entry["current"]["model_size"] == "large"
    assert "small, large" in str(team("PATCH", path, {"model_size": "huge"}, 400))

    ping = team("POST", f"{path}pings/", {}, 201)
    (queue,) = team("POST", "queues/", {"corpus": "cases", "servers": [entry["id"]]}, 201)
    team("POST", f"queues/{queue['id']}/start/")
    answered = "SELECT DISTINCT purpose FROM scheduler_request WHERE outcome = 'answered' AND annotations > flagged"
    wait_for(lambda: len(installation.sql(answered)) == 3, "a Ping, a window and a queue", timeout=180, every=0.5)
    wait_for(lambda: team("GET", f"queues/{queue['id']}/")["answered"] == 2, "the queue's end", timeout=120, every=1)

    assert {step["result"] for step in team("GET", f"{path}pings/{ping['id']}/")["steps"]} == {"passed"}
    assert server.models == {"large"}
    relations, page, form, starter_status = json.loads(in_shell(installation, READ_BACK).splitlines()[-1])
    assert relations == ["repeats", "repeats"]
    assert "We POST <code>title</code>" in page and "--model-size large" in page and "X-Model: large" in page
    assert '<option value="large" selected>' in form
    assert starter_status == 404 and "starter_server.py" not in page
