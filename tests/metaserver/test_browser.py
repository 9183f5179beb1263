"""From an empty installation to a measured server, as an organizer and a team would get there."""

import re

import pytest
from playwright.sync_api import expect

from metaserver.startup import free_port
from tests.support.fleet import challenge_for
from tests.support.installation import status_of, wait_for

pytestmark = pytest.mark.processes
expect.set_options(timeout=30_000)


def sign_up(browser, link, email, errors):
    page = browser.new_context().new_page()
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(link)
    page.get_by_label("E-mail address").fill(email)
    for field in page.locator("input[type=password]").all():
        field.fill("a long enough phrase")
    page.get_by_role("button", name="Create the account").click()
    return page


def register(page, url):
    page.get_by_role("link", name="Register a server").click()
    texts = {"name": "tagger", "url": url, "institution": "Test bench", "administrator": "Desk"}
    for name, text in (texts | {"email": "desk@example.org", "language": "Python", "version": "1"}).items():
        page.locator(f"[name={name}]").fill(text)
    for name in ("CHEMICAL", "DISEASE"):
        page.get_by_label(name).check()
    page.get_by_role("button", name="Register").click()


def ping(page, *results):
    page.get_by_role("button", name="Ping").click()
    expect(page.locator("#steps .badge")).to_have_text(list(results))


def test_invite_register_ping_approve_and_watch(installation, browser):
    errors, port = [], free_port("127.0.0.1")
    installation.serve()
    installation.apply(challenge_for([], duration=600, rate=3))
    organizer = sign_up(
        browser, re.search(r"http\S+/invitations/\S+", installation.log())[0], "chair@example.org", errors
    )
    organizer.get_by_role("link", name="Invite a team").click()
    organizer.get_by_label("Team").fill("Lab")
    organizer.get_by_role("button", name="Make a link").click()
    team = sign_up(browser, organizer.locator("#link").inner_text(), "lab@example.org", errors)
    register(team, f"http://127.0.0.1:{port}/")

    ping(team, "failed", "failed", "skipped", "skipped", "skipped")
    expect(team.locator("#steps")).to_contain_text("Connection refused")
    keys = ("--api-key", team.locator("#api-key").inner_text(), "--secret", team.locator("#secret").inner_text())
    server = installation.start("reference-server", "--port", port, "--gateway", installation.gateway_url, *keys)
    wait_for(lambda: status_of(f"http://127.0.0.1:{port}/"), "the reference server")
    ping(team, *["passed"] * 5)
    expect(team.locator("#steps")).to_contain_text("Aspirin (CHEMICAL)")

    team.get_by_role("link", name="Dashboard").click()
    organizer.get_by_role("link", name="Dashboard").click()
    expect(team.locator(".server")).to_contain_text("Awaiting approval")
    expect(team.locator(".server")).to_contain_text("No request has been settled yet")
    organizer.get_by_role("button", name="Approve").click()

    # Neither page is reloaded from here on.
    expect(organizer.locator("#metrics-table tbody")).to_contain_text(re.compile(r"100 %\s*[\d.]+ m?s"))
    expect(team.locator(".server tbody th")).to_have_text(["Patents", "Abstracts", "PubMed"])
    installation.stop(server)
    expect(organizer.locator("#servers-table")).to_contain_text("Down")
    expect(team.locator("#incidents-table")).to_contain_text("Check that the server runs on that port")

    team.get_by_role("link", name="Keys, Ping and settings").click()
    team.get_by_role("button", name="Halt").click()
    expect(organizer.locator("#incidents-table")).to_contain_text("Halted by its team")
    assert errors == []
