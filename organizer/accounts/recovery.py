"""Makes password-reset links for an organizer to pass on, on a site that sends no mail."""

from allauth.account.forms import default_token_generator
from allauth.account.utils import user_pk_to_url_str
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet

from challenges import audit, mail
from challenges.access import challenges_organized_by
from challenges.accounts.adapter import build_reset_link
from challenges.models import Challenge, Participation, User
from curation.access import projects_managed_by, workspaces_visible_to
from curation.models import Annotator, Project


def get_people(challenge: Challenge) -> QuerySet[User]:
    admitted = challenge.participations.exclude(approved_at=None).values("team")
    return User.objects.filter(Q(teams__in=admitted) | Q(organized=challenge), is_active=True).distinct()


def _has_hidden_curation_work(person: User, organizer: User) -> bool:
    annotated = Annotator.objects.filter(email=person.email, active=True).values("project")
    projects = Project.objects.filter(Q(pk__in=annotated) | Q(managers=person), deleted=False)
    # Even a manager does not see the others' work in a round in which they annotate too.
    workspaces = workspaces_visible_to(person).exclude(pk__in=workspaces_visible_to(organizer))
    return projects.exclude(pk__in=projects_managed_by(organizer)).exists() or workspaces.exists()


@transaction.atomic
def make_recovery_link(challenge: Challenge, email: str, by: audit.Actor) -> str:
    """The link gives access to the account, so an organizer gets it only if the account sees no more than they do."""
    if mail.is_set_up():
        raise ValidationError("This site sends mail, so people reset their own passwords from the login page.")
    person = get_people(challenge).filter(email=email.strip().lower()).first()
    if person is None:
        raise ValidationError("Nobody in this challenge has that address.")
    if by.user and not by.user.is_superuser:
        elsewhere = Participation.objects.filter(team__members=person).exclude(approved_at=None)
        if challenges_organized_by(person) or person.is_organizer:
            raise ValidationError("Only the administrator can recover an organizer's account.")
        if elsewhere.exclude(challenge__in=challenges_organized_by(by.user)):
            raise ValidationError("This person is also in a challenge that you do not run. Ask the administrator.")
        if _has_hidden_curation_work(person, by.user):
            raise ValidationError("This person has curation work that you may not see. Ask the administrator.")
    audit.record(challenge, by, "issued", "recovery link", person.email)
    return build_reset_link(f"{user_pk_to_url_str(person)}-{default_token_generator.make_token(person)}")
