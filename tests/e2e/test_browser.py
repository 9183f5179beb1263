"""A team signs up by mail, asks to join a challenge, and is measured until the results are published."""

import csv
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from metaserver.startup import find_free_port
from tests.curation.editor.browsing import PATIENCE
from tests.support.fleet import challenge_for
from tests.support.installation import status_of, wait_for
from tests.support.mailbox import Mailbox

PASSWORD = "a long enough phrase"
NAME = "<script>tagger</script>"
expect.set_options(timeout=PATIENCE)


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).first.click()
        page.wait_for_load_state()


def submit(page, button, **fields):
    for name, text in fields.items():
        page.locator(f"main [name={name}]").fill(text)
    page.get_by_role("button", name=button).first.click()
    page.wait_for_load_state()


def sign_up(page, **email):
    submit(page, "Create the account", **email, password1=PASSWORD, password2=PASSWORD)
    return page


def first_link(installation):
    return wait_for(lambda: re.search(r"http\S+/invitations/\S+", installation.log()), "the administrator's link")[0]


def register(page, port):
    follow(page, "Register a server")
    page.get_by_label("A BeCalm server").check()
    for name in ("CHEMICAL", "DISEASE"):
        page.get_by_label(name).check()
    about = {"institution": "Test bench", "administrator": "Desk", "email": "desk@example.org", "language": "Python"}
    submit(page, "Register", name=NAME, url=f"http://127.0.0.1:{port}/", version="1", **about)


def ping(page, *results):
    page.get_by_role("button", name="Ping").click()
    expect(page.locator("#steps .steps .badge")).to_have_text(list(results))


def check_that_a_refresh_keeps_the_readers_place(page):
    page.set_viewport_size({"width": 375, "height": 500})
    page.locator("#metrics-table-sort-median").click()
    page.wait_for_url(re.compile("sort=median"))
    page.locator("#show-values-live-load").click()
    page.get_by_role("button", name="What p95 means").press("Enter")
    place = """() => [document.activeElement.id, document.getElementById("metrics-table").scrollLeft > 0,
        document.getElementById("values-live-load").open, document.querySelector("[aria-sort] a").id, scrollY > 0]"""

    for _ in range(2):
        expect(page.locator("#metrics-table tbody")).not_to_have_text(
            page.locator("#metrics-table tbody").text_content()
        )

    assert page.evaluate(place) == ["explain-metrics-table-p95", True, True, "metrics-table-sort-median", True]
    expect(page.locator("#about-metrics-table-p95")).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.locator("#about-metrics-table-p95")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.fixture
def mail_server(installation):
    with Mailbox() as mailbox:
        installation.env["METASERVER_MAIL_URL"] = f"smtp://127.0.0.1:{mailbox.port}"
        yield mailbox


@pytest.fixture
def run_python():
    started = []
    yield lambda path: started.append(subprocess.Popen([sys.executable, "-I", path], env={}))
    for process in started:
        process.terminate()
        process.wait()


def test_from_signing_up_to_published_results(mail_server, installation, run_python, visit, tmp_path):
    installation.serve()
    installation.apply(challenge_for([], duration=600, rate=3, deadline=10))
    organizer = sign_up(visit(first_link(installation)), email="chair@example.org")
    follow(organizer, "Set-up", "Settings")
    submit(organizer, "Save", description="Find **drugs**.", terms="Do not pass the texts on.")

    follow(team := visit(installation.url), "Sign up")
    sign_up(team, email="lab@example.org")
    team.goto(mail_server.link_for("lab@example.org"))
    submit(team, "Verify")
    follow(team, "Trial")
    expect(team.locator("#description strong")).to_have_text("drugs")
    follow(team, "Join this challenge")
    submit(team, "Ask to join", name="Lab")
    submit(team, "Invite", email="colleague@example.org")
    colleague = sign_up(visit(mail_server.link_for("colleague@example.org")))
    expect(colleague.locator("main")).to_contain_text("awaiting approval")
    follow(organizer, "Teams")
    submit(organizer, "Approve Lab")

    follow(team, "Open the dashboard")  # which a refresh brings
    follow(team, "Accept the terms")
    submit(team, "Accept the terms")
    follow(team, "Servers")
    register(team, port := find_free_port("127.0.0.1"))
    with team.expect_download() as starter:
        follow(team, "Download starter_server.py")
    starter.value.save_as(tmp_path / "starter_server.py")
    run_python(tmp_path / "starter_server.py")
    wait_for(lambda: status_of(f"http://127.0.0.1:{port}/"), "the starter server")
    ping(team, *["passed"] * 5)
    submit(organizer, f"Approve {NAME}")

    follow(team, "Servers")
    expect(team.locator("#metrics-table tbody")).to_contain_text(re.compile(r"100 %"))
    expect(team.locator(".server tbody th")).to_contain_text(["Patents", "Abstracts", "PubMed"])
    check_that_a_refresh_keeps_the_readers_place(team)
    follow(team, "Results")
    expect(team.locator("#blind")).to_be_visible()
    assert status_of(f"{installation.url}/challenges/trial/results/") == 404
    follow(organizer, "Set-up")
    submit(organizer, "Publish")
    expect(organizer.locator("#phases")).to_contain_text("published")

    follow(visitor := visit(installation.url), "Results")
    expect(visitor.locator("#leaderboard tbody th")).to_contain_text([NAME])
    with visitor.expect_download() as table:
        follow(visitor, "CSV")
    (row,) = csv.DictReader(table.value.path().read_text().splitlines())
    assert (row["name"], row["team"]) == (NAME, "Lab") and int(row["answered"]) > 0
    follow(visitor, "Server directory")
    expect(visitor.locator("main")).to_contain_text("Test bench")
    follow(visitor, "REST API")
    expect(visitor.locator("#api-browser")).to_contain_text("/api/v1/account/")
