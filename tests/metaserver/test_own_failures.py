"""When we fail, no server is blamed."""

import os
import signal
import time

import pytest

from tests.support.fleet import challenge_for
from tests.support.installation import descendants, running_processes, status_of, wait_for

pytestmark = pytest.mark.processes


def pid_of(role, serve):
    return next(pid for pid, command in descendants(serve.pid).items() if f"-m metaserver {role}" in command)


def test_crashes_and_a_freeze_void_requests_and_blame_nobody(installation, scripted):
    server = scripted("innocent", delay=0.7)
    serve = installation.serve()
    installation.apply(challenge_for([server], duration=28, rate=5))

    def after_more_answers():
        enough = len(server.jobs) + 10
        wait_for(lambda: len(server.jobs) >= enough, "traffic", every=0.05)

    after_more_answers()
    os.kill(pid_of("gateway", serve), signal.SIGKILL)
    after_more_answers()
    os.kill(pid_of("dispatcher", serve), signal.SIGKILL)
    after_more_answers()
    os.kill(frozen := pid_of("gateway", serve), signal.SIGSTOP)
    time.sleep(1.5)
    os.kill(frozen, signal.SIGCONT)
    os.kill(pid_of("worker", serve), signal.SIGKILL)
    figures = installation.settled("trial", 140)["innocent"]

    assert figures["answered"] + figures["void"] == figures["requests"] == 140
    assert figures["answered"] > 10 and figures["void"] > 10
    assert (figures["outages"], figures["availability"]) == (0, 1)
    rows = [row for row in installation.export("trial", "requests") if row["outcome"] == "answered"]
    assert len(rows) == figures["answered"]
    assert all(float(row["response_time"]) - server.jobs[int(row["id"])].seconds < 0.6 for row in rows)
    assert {row["fault"] for row in installation.export("trial", "incidents")} == {"platform"}


def test_a_killed_supervisor_leaves_no_role_behind(installation):
    serve = installation.serve()
    roles = set(descendants(serve.pid))

    serve.kill()

    wait_for(lambda: not roles & set(running_processes()), "the roles to end", timeout=20)
    assert len(roles) >= 5


def test_roles_started_by_hand_are_healthy_only_once_all_work(installation):
    installation.start("web", "--port", installation.port)
    installation.start("gateway", "--port", installation.gateway_port)
    wait_for(lambda: status_of(f"{installation.gateway_url}/healthz") == 200, "the gateway")
    installation.start("dispatcher")
    installation.start("beat")
    assert wait_for(lambda: status_of(f"{installation.url}/healthz"), "the pages") == 503

    installation.start("worker")
    installation.wait_until_healthy()

    installation.start("dispatcher")
    wait_for(lambda: "Another dispatcher is running" in installation.log(), "a second dispatcher to wait")
    assert "Cannot listen" in installation.run("serve", *installation.ports, status=2).stderr
