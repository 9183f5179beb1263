"""Tests of invitation links."""

from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.test import Client
from django.utils import timezone

from challenges import invitations
from challenges.models import Invitation, Team, User

pytestmark = pytest.mark.django_db
PASSWORD = "a long enough phrase"


def sign_up(link, email="new@example.org", client=None):
    return (client or Client()).post(
        urlsplit(link).path, {"email": email, "password1": PASSWORD, "password2": PASSWORD}
    )


def accounts():
    return list(User.objects.order_by("pk").values_list("email", "is_organizer", "is_superuser"))


def test_the_first_administrators_link_works_once_and_only_the_latest():
    stale, link = invitations.invite_first_administrator(), invitations.invite_first_administrator()

    statuses = [sign_up(stale).status_code, sign_up(link).status_code, sign_up(link, "b@example.org").status_code]

    assert (statuses, accounts()) == ([404, 302, 404], [("new@example.org", True, True)])
    assert invitations.invite_first_administrator() is None


def test_an_organizers_link_is_for_one_address(client):
    link = invitations.invite(Invitation.Role.ORGANIZER, email="Chair@example.org")
    client.force_login(User.objects.create_user("other@example.org"))

    assert "This invitation is for chair@example.org" in sign_up(link, client=client).text
    sign_up(link, "thief@example.org")

    assert accounts() == [("other@example.org", False, False), ("chair@example.org", True, False)]
    assert Client().login(username="CHAIR@example.org", password=PASSWORD)


def test_a_members_link_joins_the_team_and_grants_nothing_else():
    team = Team.objects.create(name="Lab")

    sign_up(invitations.invite(Invitation.Role.MEMBER, team=team))

    assert (team.members.count(), accounts()) == (1, [("new@example.org", False, False)])


def test_a_link_expires(time_machine):
    link = invitations.invite(Invitation.Role.ORGANIZER)
    time_machine.move_to(timezone.now() + timedelta(days=15))

    assert (sign_up(link).status_code, accounts()) == (404, [])
