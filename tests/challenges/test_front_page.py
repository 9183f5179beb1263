"""Tests what a challenge's front page shows to whom, and the lists of next steps."""

import pytest
from lxml import html

from challenges.models import Challenge, Task
from common.markdown import render_markdown
from scheduler.models import Ping
from tests.support.rows import make_entry, make_request, make_window

PAGE, API = "/challenges/trial/about/", "/api/v1/challenges/trial/about/"
PARTS = {"the-description", "blind-phase", "open-task", "task-description", "draft-task"}


@pytest.fixture
def shown(people):
    Challenge.objects.update(description="the-description", accepts_teams=False)
    people.challenge.phases.create(slug="blind-phase", starts_at=people.challenge.created_at)
    people.challenge.tasks.create(slug="open-task", description="task-description", published=True)
    people.challenge.tasks.create(slug="draft-task")

    def find(client):
        page, answer = client.get(PAGE), client.get(API)
        assert answer.status_code == page.status_code
        return {part for part in PARTS if part in page.text + answer.text} if page.status_code == 200 else None

    return find


def test_a_visitor_sees_only_what_was_public_until_the_page_is_made_public(people, shown):
    assert shown(people.stranger) is shown(people.outsider) is None
    assert shown(people.member) == PARTS - {"draft-task"}

    people.challenge.phases.filter(slug="main").update(published=True)
    assert shown(people.stranger) == set()
    Task.objects.filter(slug="open-task").update(results_published=True)
    assert shown(people.stranger) == {"open-task"}
    Task.objects.update(results_published=False)
    Challenge.objects.update(accepts_teams=True)
    assert shown(people.stranger) == {"the-description", "blind-phase"}

    Challenge.objects.update(accepts_teams=False, public=True)
    assert shown(people.stranger) == PARTS - {"draft-task"}
    assert PAGE in people.stranger.get("/").text


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <img src=x onerror=alert(1)>",
        "[a](javascript:alert(1)) [b](JaVaScRiPt&#58;alert(1)) <vbscript:x> [c](data:text/html,x)",
        "[a]\n\n[a]: javascript:alert(1)",
    ],
)
def test_markdown_has_no_raw_html_and_no_unsafe_link(text):
    assert {element.tag for element in html.fragment_fromstring(render_markdown(text), "main").iter()} == {"main", "p"}


def test_markdown_headings_fit_under_those_of_the_page():
    rendered = render_markdown("# A\n## B\n[C](https://example.org/)")

    assert rendered == '<h3>A</h3>\n<h4>B</h4>\n<p><a href="https://example.org/">C</a></p>\n'


def list_open_steps(client, path):
    page = html.fromstring(client.get(path, follow=True).text)
    return [each.text_content() for each in page.xpath("//*[@id='next-steps']//li[not(@class)]/strong")]


def test_an_organizers_steps_end_once_the_needed_ones_are_done(people):
    for path in ("/challenges/trial/", "/challenges/trial/setup/"):
        assert list_open_steps(people.organizer, path) == ["Describe the challenge", "Schedule load, or open a task"]

    make_window(people.challenge)

    assert list_open_steps(people.organizer, "/challenges/trial/") == []


def test_a_teams_steps_follow_its_server(people):
    def steps():
        return list_open_steps(people.member, "/challenges/trial/")

    assert steps() == []
    people.challenge.entries.update(withdrawn_at=people.challenge.created_at)
    assert steps() == ["Register your server", "Test it", "Wait for approval"]
    Task.objects.update(published=True)
    assert steps() == ["Upload your first run"]
    entry = make_entry(
        people.challenge, "second", approved_at=None, team="Team lookup", url="http://127.0.0.1:9/second"
    )
    assert steps() == ["Test it", "Wait for approval"]
    Ping.objects.create(entry=entry, request=make_request(entry, None, 0, purpose="ping", outcome="answered"))
    assert steps() == ["Wait for approval"]
