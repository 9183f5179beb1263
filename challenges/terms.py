"""Records who has accepted a challenge's terms, and decides who gets its data.

A person needs the current text, accepted by themselves or for one of their teams. A team's servers need any text that
was ever accepted for the team, so that a correction of the terms does not interrupt a measurement.
"""

import hashlib
from datetime import datetime

from django.conf import settings
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import F, Min, Q, QuerySet
from django.urls import reverse

from challenges import audit, mail
from challenges.access import challenges_organized_by
from challenges.models import Challenge, Team, TermsAcceptance, User

NOT_ACCEPTED = "Accept the challenge's terms first."
NOT_ACCEPTED_BY_TEAM = "The server's team has not accepted the challenge's terms."


class TermsNotAccepted(PermissionDenied):
    """A page then leads to the terms, and the API answers with status 403."""

    def __init__(self, challenge: Challenge) -> None:
        super().__init__(NOT_ACCEPTED)
        self.challenge = challenge


def hash_terms(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def acceptances_of(user: User) -> QuerySet[TermsAcceptance]:
    return TermsAcceptance.objects.filter(Q(user=user) | Q(team__in=user.teams.all()))


def challenges_with_unaccepted_terms(user: User) -> QuerySet[Challenge]:
    """Return the challenges whose data is withheld from the user. Organizers need not accept their own terms."""
    accepted = acceptances_of(user).filter(text=F("challenge__terms")).values("challenge")
    return Challenge.objects.exclude(Q(terms="") | Q(pk__in=accepted) | Q(pk__in=challenges_organized_by(user)))


def must_accept(user: User, challenge: Challenge) -> bool:
    return bool(challenge.terms) and challenges_with_unaccepted_terms(user).filter(pk=challenge.pk).exists()


def require_accepted(user: User, challenge: Challenge) -> None:
    if must_accept(user, challenge):
        raise TermsNotAccepted(challenge)


def _baseline_teams(challenge: Challenge) -> QuerySet[Team]:
    """Return the teams that need not accept: they have no members, and the organizers gave them a baseline.

    Having no members is not enough, since a team's last member could delete their account to avoid the terms.
    """
    return Team.objects.filter(members=None, servers__entries__challenge=challenge, servers__entries__baseline=True)


def may_send_texts(challenge: Challenge, team_id: int) -> bool:
    """Return whether the team's servers may be sent the challenge's texts."""
    return not challenge.terms or team_id in find_first_acceptances(challenge)


def find_first_acceptances(challenge: Challenge) -> dict[int, datetime]:
    """Return when each team, by id, first accepted. One that need not accept has done so from its start."""
    accepted = challenge.acceptances.exclude(team=None).values_list("team").annotate(Min("accepted_at"))
    return dict(accepted) | dict(_baseline_teams(challenge).values_list("pk", "created_at"))


def teams_yet_to_accept(teams: QuerySet[Team], challenge: Challenge) -> QuerySet[Team]:
    """Return those of the teams that are in the challenge or have asked to join, and lack the current text."""
    accepted = challenge.acceptances.filter(text=challenge.terms).exclude(team=None).values("team")
    entered = challenge.participations.filter(declined_at=None).values("team") if challenge.terms else []
    return (
        teams.filter(pk__in=entered).exclude(Q(pk__in=accepted) | Q(pk__in=_baseline_teams(challenge))).order_by("name")
    )


def ask_teams_to_accept(challenge: Challenge) -> None:
    members = User.objects.filter(is_active=True, teams__in=teams_yet_to_accept(Team.objects.all(), challenge))
    url = settings.PUBLIC_URL + reverse("terms", args=[challenge.slug])
    body = f"{challenge.name} has new terms. To get its data, one member of your team must accept them:\n\n{url}\n"
    mail.queue(members.values_list("email", flat=True), f"[{challenge.name}] Please accept the new terms", body)


def may_accept(user: User, challenge: Challenge) -> bool:
    return must_accept(user, challenge) or teams_yet_to_accept(user.teams.all(), challenge).exists()


def acceptances_visible_to(user: User, challenge: Challenge) -> QuerySet[TermsAcceptance]:
    organized = TermsAcceptance.objects.filter(challenge__in=challenges_organized_by(user))
    return (organized | acceptances_of(user)).filter(challenge=challenge).select_related("team").order_by("-pk")


@transaction.atomic
def accept(challenge: Challenge, version: str, by: audit.Actor) -> None:
    """Accept for the user and their teams. `version` is the hash of the text that they read."""
    assert by.user
    challenge = Challenge.objects.select_for_update(no_key=True).get(pk=challenge.pk)
    if not challenge.terms:
        raise ValidationError("This challenge has no terms.")
    if version != hash_terms(challenge.terms):
        raise ValidationError("The terms have changed since you opened them. Read them again before you accept.")
    if not may_accept(by.user, challenge):
        return
    teams: list[Team | None] = list(teams_yet_to_accept(by.user.teams.all(), challenge))
    for team in teams or [None]:
        challenge.acceptances.create(team=team, user=by.user, email=by.email, text=challenge.terms)
        audit.record(challenge, by, "accepted", "terms", f"for {team.name if team else by.email}")
