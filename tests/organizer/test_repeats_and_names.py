"""Tests of forms that are sent twice or are out of date, and of names that differ only in case."""

import re
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from challenges.audit import FILE_ACTOR
from challenges.invitations import get_or_create_team
from challenges.models import Team
from documents.gold import publish_gold
from documents.models import CorpusImport
from organizer import entries
from scheduler.models import Gap
from servers import registry
from servers.models import Server
from tests.organizer.helpers import CORPUS, SETUP, call, run_next_import
from tests.support.fleet import registration
from tests.support.rows import make_window
from textmining.model import Collection, Document, title_and_abstract


def test_a_call_that_is_repeated_declares_and_ends_maintenance_once(cast):
    now, hour = timezone.now(), timedelta(hours=1)
    period = {"kind": "maintenance", "starts_at": now - hour, "ends_at": now + hour, "reason": "A disk."}
    path = f"periods/{call(cast.organizer, 'post', 'periods/', 201, **period)['id']}/"

    assert "declared already" in str(call(cast.organizer, "post", "periods/", 400, **period))
    assert "End it first" in str(call(cast.organizer, "post", path + "withdraw/", 400))
    call(cast.organizer, "post", path + "end/")
    call(cast.organizer, "post", path + "end/", 400)

    assert Gap.objects.get().withdrawn_at is None and Gap.objects.get().ends_at <= timezone.now()


def test_an_upload_that_is_sent_again_is_imported_once(cast):
    form_id = re.findall(r'name="form_id" value="(\w+)"', cast.organizer.get(SETUP + "upload/").text)[-1]
    values = {"form_id": form_id, "slug": "new", "provider": "patents", "replace": "on"}

    def upload():
        return cast.organizer.post(SETUP + "upload/", values | {"files": SimpleUploadedFile("a", CORPUS)}, follow=True)

    upload()
    run_next_import()

    assert "had been sent already" in upload().text
    assert CorpusImport.objects.count() == 1


def test_a_form_that_failed_can_be_sent_again(cast, mailbox):
    page, values = f"/teams/{cast.entry.server.team_id}/", {"form_id": "1", "email": "new@example.org"}
    mailbox.refusals["new@example.org"] = b"451 try later"
    assert cast.member.post(page, values).status_code == 503
    mailbox.refusals.clear()

    cast.member.post(page, values)
    cast.member.post(page, values)

    assert len(mailbox.messages) == 1


def test_a_window_cannot_be_put_after_its_phase_but_one_that_is_there_can_be_changed(cast):
    end = timezone.now().replace(microsecond=0) + timedelta(days=1)
    cast.challenge.phases.update(ends_at=end)
    make_window(cast.challenge, *cast.challenge.tasks.get().datasets.all(), starts_at=end)
    new = {"slug": "late", "corpora": ["abstracts"], "duration": 10, "rate": 1, "starts_at": end}

    assert "before its phase ends" in call(cast.organizer, "post", "windows/", 400, **new)["starts_at"][0]
    call(cast.organizer, "patch", "windows/load/", 400, starts_at=end + timedelta(days=1))
    call(cast.organizer, "patch", "windows/load/", rate=2)


def test_short_names_that_differ_only_in_case_are_refused(cast):
    assert "spelt main" in call(cast.organizer, "post", "phases/", 400, slug="MAIN")["slug"][0]
    assert "spelt mentions" in call(cast.organizer, "post", "tasks/", 400, slug="Mentions")["slug"][0]
    upload = {"slug": "ABSTRACTS", "provider": "patents", "files": SimpleUploadedFile("a", CORPUS), "replace": "on"}
    assert "spelt abstracts" in cast.organizer.post(SETUP + "upload/", upload).text
    texts = Collection([Document("1", title_and_abstract("A", "B"))])
    with pytest.raises(ValidationError, match="spelt abstracts"):
        publish_gold(cast.challenge.tasks.get(), "Abstracts", texts, "patents", FILE_ACTOR)


@pytest.mark.parametrize("name", ["équipe", "ÉQUIPE", "E\u0301quipe"])
def test_teams_and_servers_are_compared_in_any_alphabet(cast, name):
    registry.update_server(cast.rival_entry.server, {"name": "Équipe"})
    admitted, _ = get_or_create_team(cast.challenge, "Équipe")
    team = cast.outsider.post("/api/v1/teams/", {"name": name}).json()["id"]

    assert get_or_create_team(cast.challenge, name) == (admitted, False)
    assert cast.outsider.post("/api/v1/teams/", {"name": "Équipe"}).status_code == 400
    assert cast.outsider.post(f"/api/v1/teams/{team}/challenges/", {"challenge": "trial"}).status_code == 400
    assert "name" in call(cast.member, "patch", f"servers/{cast.entry.pk}/", 400, name=name)


def test_pairs_that_an_earlier_release_stored_stay_usable(cast):
    cast.challenge.phases.create(slug="MAIN", starts_at=timezone.now())
    for entry, name in ((cast.entry, "Équipe"), (cast.rival_entry, "équipe")):
        Server.objects.filter(pk=entry.server_id).update(name=name)
        Team.objects.filter(pk=entry.server.team_id).update(name=name)

    call(cast.organizer, "patch", "phases/MAIN/", kind="post")
    call(cast.member, "patch", f"servers/{cast.entry.pk}/", version="2")
    values = registration("équipe", 9, "key-of-rival", "secret-of-rival")

    assert entries.enter_server(cast.challenge, "équipe", values, FILE_ACTOR).entry == cast.rival_entry
