"""Creates teams, changes their members, and asks to join challenges. All members have the same rights."""

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.template.loader import render_to_string

from challenges import audit, invitations, mail, rate_limits
from challenges.access import challenges_organized_by
from challenges.accounts import INVITATIONS
from challenges.models import Challenge, Invitation, Participation, Team, User
from common.names import filter_by_name

MAX_TEAMS_PER_PERSON = 20


def _normalise_spaces(name: str) -> str:
    return " ".join(name.split())


def get_approved_participations(team: Team) -> QuerySet[Participation]:
    return team.participations.exclude(approved_at=None)


def _require_new_name(own_teams: QuerySet[Team], name: str) -> None:
    if filter_by_name(own_teams, "name", name):
        raise ValidationError("You are already in a team of this name.")


@transaction.atomic
def make_team(name: str, founder: User) -> Team:
    if founder.teams.count() >= MAX_TEAMS_PER_PERSON:
        raise ValidationError(f"One person may be in {MAX_TEAMS_PER_PERSON} teams. Leave one first.")
    _require_new_name(founder.teams.all(), name)
    return founder.teams.create(name=_normalise_spaces(name))


@transaction.atomic
def rename(team: Team, name: str, by: User) -> None:
    if get_approved_participations(team):
        raise ValidationError("A team keeps its name once a challenge has admitted it, since results cite it.")
    if _normalise_spaces(name) != team.name:
        _require_new_name(by.teams.exclude(pk=team.pk), name)
    team.name = _normalise_spaces(name)
    team.save(update_fields=["name"])


def invite_colleague(team: Team, email: str, by: User) -> str | None:
    """Invite somebody into the team. Return the link to pass on, or None if it was mailed.

    Anybody can make a team, so a link that could be mailed is never shown. Opening it then proves that the address is
    theirs.
    """
    if team.members.filter(email=email.lower()):
        raise ValidationError(f"{email} is already a member.")
    rate_limits.count_use(INVITATIONS, by.pk)
    earlier = list(invitations.get_pending().filter(team=team, email=email.lower()).values_list("pk", flat=True))
    link = invitations.invite(Invitation.Role.MEMBER, email=email, team=team)
    if mail.is_set_up():
        context = {"team": team, "by": by, "link": link, "site": settings.PUBLIC_URL}
        body = render_to_string("challenges/invitation.txt", context | {"days": invitations.VALID_FOR.days})
        try:
            mail.send_or_fail(email, f"Join the team {team.name}", body)
        except mail.Undelivered:
            invitations.get_pending().filter(team=team, email=email.lower()).exclude(pk__in=earlier).delete()
            raise
    Invitation.objects.filter(pk__in=earlier).delete()
    return None if mail.is_set_up() else link


@transaction.atomic
def remove_member(team: Team, member: User, *, may_be_last: bool = False) -> None:
    """Also revoke the open invitations, because the person who leaves may have their links."""
    Team.objects.select_for_update().get(pk=team.pk)  # otherwise the last two could leave at once
    if not team.members.exclude(pk=member.pk):
        if get_approved_participations(team) and not may_be_last:
            raise ValidationError("The last member cannot leave a team that is in a challenge. Invite another first.")
        team.participations.filter(approved_at=None, declined_at=None).delete()
    member.competed.add(*get_approved_participations(team).values_list("challenge", flat=True))
    team.members.remove(member)
    invitations.get_pending().filter(team=team).delete()


@transaction.atomic
def ask_to_join(team: Team, challenge: Challenge, by: audit.Actor) -> Participation:
    others = challenge.participations.exclude(approved_at=None).exclude(team=team)
    if filter_by_name(others, "team__name", team.name):
        raise ValidationError(
            f"A team named {team.name} is already in this challenge. Ask it for an invitation, or rename yours."
        )
    participation, new = challenge.participations.get_or_create(team=team)
    if not new:
        raise ValidationError(f"{team.name} has already asked to join this challenge.")
    audit.record(challenge, by, "entered", "team", team.name)
    return participation


@transaction.atomic
def withdraw(participation: Participation, by: audit.Actor) -> None:
    removed, _ = Participation.objects.filter(pk=participation.pk, approved_at=None, declined_at=None).delete()
    if not removed:
        raise ValidationError("The organizers have already decided on this request.")
    audit.record(participation.challenge, by, "withdrew", "team", participation.team.name)


@transaction.atomic
def invite_team(challenge: Challenge, name: str, by: audit.Actor) -> tuple[Team, str]:
    """Return the challenge's team of this name and a link to join it. A new team is created and approved."""
    assert by.user
    team = invitations.get_or_create_team(challenge, _normalise_spaces(name))[0].team
    if get_approved_participations(team).exclude(challenge__in=challenges_organized_by(by.user)):
        raise ValidationError("This team is also in a challenge that you do not run, so only its members can invite.")
    audit.record(challenge, by, "invited", "team", team.name)
    return team, invitations.invite(Invitation.Role.MEMBER, team=team)
