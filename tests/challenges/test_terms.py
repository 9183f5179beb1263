"""Tests that terms hold back a challenge's data until they are accepted. test_planning.py has the scheduled load."""

import pytest
import time_machine
from django.core.exceptions import ValidationError

from challenges.audit import FILE_ACTOR, page_actor
from challenges.models import Challenge, Task, TermsAcceptance, User
from consensus import queries, texts
from consensus.models import Voter
from consensus.silver.control import advance_silver_corpora, start_silver
from documents.gold import publish_gold
from documents.models import Dataset
from organizer.challenge_file.loader import apply_file
from organizer.setup import save_challenge
from scheduler.models import Request
from scheduler.probes import pings, resends
from scheduler.queues import control
from servers.models import Server
from tests.permissions.crawler import Crawler, list_routes
from tests.permissions.sample import SampleChallenge
from tests.support.mailbox import send_all_queued
from tests.support.rows import at, make_occurrence, make_request
from textmining.consensus.merge import VotingRule
from textmining.model import Collection, Document, Mention, title_and_abstract

PAGES, API = "/challenges/trial/", "/api/v1/challenges/trial/"
TEXTS = "datasets/abstracts/texts/"


def set_terms(people, text):
    assert people.organizer.patch(API, {"terms": text}, "application/json").status_code == 200


def accept(client, version=None):
    version = version or client.get(f"{API}about/").json()["terms_version"]
    return client.post(f"{API}acceptances/", {"version": version}).status_code


@pytest.fixture
def dataset(people):
    Task.objects.update(published=True)
    Dataset.objects.update(blinded=False)
    set_terms(people, "Do not\npass it on.")
    people.entry.challenge.refresh_from_db()
    return Dataset.objects.get()


def test_a_member_accepts_for_the_team_and_a_new_text_must_be_accepted_again(people, dataset):
    def statuses():
        return [each.get(API + TEXTS).status_code for each in (people.member, people.rival, people.organizer)]

    assert statuses() == [403, 403, 200]
    assert people.member.get(PAGES + TEXTS)["Location"] == f"{PAGES}terms/"
    first = people.member.get(f"{API}about/").json()["terms_version"]
    assert accept(people.member) == accept(people.member) == 204
    assert statuses() == [200, 403, 200]
    people.entry.server.team.members.add(User.objects.get(email="outsider@example.org"))
    assert people.outsider.get(API + TEXTS).status_code == 200

    set_terms(people, "Do not\r\npass it on.\r\n")
    assert statuses() == [200, 403, 200]
    set_terms(people, "Cite us.")
    assert statuses() == [403, 403, 200]
    assert (accept(people.member, first), accept(people.outsider)) == (400, 204)
    assert statuses() == [200, 403, 200]

    records = people.organizer.get(f"{API}acceptances/").json()["results"]
    assert [(each["team_name"], each["email"], each["text"]) for each in records] == [
        ("Team lookup", "outsider@example.org", "Cite us."),
        ("Team lookup", "member@example.org", "Do not\npass it on."),
    ]
    assert "Team rival" in people.organizer.get(f"{PAGES}terms/").text
    assert "Team rival" not in people.member.get(f"{PAGES}terms/").text
    assert people.rival.get(f"{API}acceptances/").json()["results"] == []


def test_somebody_without_a_team_accepts_for_themselves_once_results_are_published(people, dataset):
    Task.objects.update(results_published=True)
    assert people.outsider.get(API + TEXTS).status_code == 403

    accept(people.outsider)

    assert people.outsider.get(API + TEXTS).status_code == 200
    assert people.organizer.get(f"{API}acceptances/").json()["results"][0]["team_name"] is None


def test_a_server_gets_only_pings_until_its_team_accepts(people, dataset):
    entry, organizer = people.entry, User.objects.get(email="organizer@example.org")
    Server.objects.update(annotates_for_users=True)
    people.challenge.phases.update(kind="practice")
    earlier = make_request(entry, None, 0, outcome="answered")
    gold = Collection(
        [Document("1", title_and_abstract("Aspirin", ""), mentions=[Mention(0, [(0, 7)], "Aspirin", "CHEMICAL")])]
    )
    scored = publish_gold(dataset.task, "scored", gold, "patents", FILE_ACTOR, split="training")
    queue = control.load(entry, scored, page_actor(organizer))

    def ask():
        queries.start_query(organizer, lambda: texts.read_from_dataset(organizer, "trial/abstracts", []), [server], [])

    server = entry.server_id
    senders = [ask, lambda: resends.resend(earlier), lambda: control.start(queue, page_actor(organizer))]
    for send in senders:
        with pytest.raises(ValidationError, match="has not accepted"):
            send()
    silver = start_silver(organizer, dataset, [server], [], VotingRule())
    advance_silver_corpora()
    assert silver.voters.get().state == Voter.State.STOPPED
    pings.start_ping(entry, "abstracts")
    assert [each.purpose for each in Request.objects.exclude(pk=earlier.pk)] == ["ping"]

    accept(people.member)
    set_terms(people, "A corrected text.")
    for send in senders:
        send()


@pytest.mark.slow
def test_no_route_shows_a_text_to_a_team_that_has_not_accepted(db, time_machine):
    time_machine.move_to(at(400), tick=False)
    crawler = Crawler(SampleChallenge())
    Task.objects.update(published=True)
    Dataset.objects.update(blinded=False)

    def find_routes():
        routes = [each for each in list_routes() if each.name != "api-schema"]
        return {each.name for each in routes if "trial in" in crawler.request("member", crawler.build_path(each)).text}

    assert find_routes() >= {"download-texts", "api-download-gold", "request", "api-request-texts"}
    TermsAcceptance.objects.all().delete()
    assert find_routes() == set()


def test_a_challenge_file_sets_the_terms_and_keeps_them_if_it_names_none(db, tmp_path):
    def apply(line):
        (tmp_path / "c.toml").write_text(f'slug = "c"\nname = "C"\n{line}')
        apply_file(tmp_path / "c.toml")
        return Challenge.objects.values_list("terms", "public").get()

    assert apply("") == ("", False)
    assert apply('public = true\nterms = """\nCite us.\n"""') == apply("") == ("Cite us.", True)
    assert apply('terms = ""') == ("", True)


def test_teams_get_one_mail_when_the_terms_change(people, mailbox):
    for text in ("Cite us.", "Cite us.", ""):
        set_terms(people, text)
    send_all_queued()

    members = User.objects.filter(teams__participations__challenge=people.challenge)
    assert sorted(each["To"] for each in mailbox.messages) == sorted(each.email for each in members)
    assert mailbox.link_for("member@example.org").endswith(f"{PAGES}terms/")


def test_terms_cannot_be_added_while_a_window_is_sending(people):
    challenge = people.entry.challenge
    make_occurrence(challenge, opens=5000, ends=6000)

    with time_machine.travel(at(5500)), pytest.raises(ValidationError, match="while a window or a queue is sending"):
        save_challenge(challenge, {"terms": "Cite us."}, FILE_ACTOR)
    with time_machine.travel(at(6500)):
        assert save_challenge(challenge, {"terms": "Cite us."}, FILE_ACTOR)
