"""The tutorials, followed as they are written."""

import re

import pytest
from playwright.sync_api import expect

from tests.e2e.test_browser import follow, ping, submit
from tests.support.tutorial import Reader


def test_benchmark_a_model(installation, visit):
    with Reader(installation, visit) as reader:
        reader.follow("benchmark")

        with pytest.raises(AssertionError, match="cannot be read: Admire it"):
            reader.perform('You see "Verdict". Admire it.')


def take_part_in_the_demo(installation, visit):
    """The demo's own test calls this, since a second demo would take long to start."""
    with Reader(installation, visit) as reader:
        reader.already_running = "metaserver demo"
        reader.follow("take-part", until="Connect your function")
        reader.replacements["YOUR_KEY"] = re.search(r"KEY=(\S+)", reader.page.inner_text("#connect-command"))[1]
        reader.follow("take-part", "Connect your function")


def check_an_outage_and_a_halt(server, installation, organizer, team):
    # Neither page is reloaded until the server has stopped.
    expect(organizer.locator("#metrics-table tbody")).to_contain_text(re.compile(r"100 %.*\d m?s", re.DOTALL))
    expect(team.locator(".server tbody th")).to_contain_text(["Abstracts"])
    installation.stop(server)
    expect(organizer.locator("#servers-table")).to_contain_text("Down")
    expect(team.locator("#incidents-table")).to_contain_text("Check that the server runs on that port")

    follow(team, "Keys, Ping and settings")
    expect(team.locator("#state h2")).to_contain_text(re.compile("Down.*since"))
    expect(team.locator("#diagnosis")).to_have_class("notice")  # The earlier Ping is not shown in green.
    expect(team.locator("main")).not_to_contain_text(re.compile("online|Your server works"))
    submit(team, "Halt")
    expect(organizer.locator("#incidents-table")).to_contain_text("Halted by its team")


def test_curate_gold_and_run_a_challenge_through_an_outage(installation, visit):
    installation.env["METASERVER_DATA_DIR"] = str(installation.folder / "tutorial-data")
    installation.copy_template()
    with Reader(installation, visit) as reader:
        reader.follow("run-a-challenge", until="Set up the challenge")
        reader.follow("curate")
        reader.follow("run-a-challenge", "Set up the challenge", until="Start the team's server")
        organizer, team = reader.main_window, reader.private_window

        ping(team, "failed", "failed", "skipped", "skipped", "skipped")
        expect(team.locator("#steps")).to_contain_text("Connection refused")
        reader.replacements |= {"YOUR_KEY": team.inner_text("#api-key"), "YOUR_SECRET": team.inner_text("#secret")}
        reader.follow("run-a-challenge", "Start the team's server", until="Approve the server")
        expect(team.locator("#steps .steps .badge")).to_have_text(["passed"] * 5)
        follow(team, "Servers")
        expect(team.locator(".server")).to_contain_text("Awaiting approval")
        expect(team.locator(".server")).to_contain_text("No request has ended yet")

        reader.follow("run-a-challenge", "Approve the server", until="Publish the results")
        follow(organizer, "Servers")
        check_an_outage_and_a_halt(reader.processes[-1], installation, organizer, team)

        reader.follow("run-a-challenge", "Publish the results")
        follow(team, "Results")
        expect(team.locator("#published")).to_be_visible()
        follow(organizer, "Set-up", "Audit log")
        events = re.compile("published.*halted.*approved.*invited", re.IGNORECASE | re.DOTALL)
        expect(organizer.locator("main")).to_contain_text(events)
