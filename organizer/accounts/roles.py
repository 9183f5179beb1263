"""Lets an administrator deactivate, reactivate or demote another person's account."""

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import Q, QuerySet

from challenges import invitations
from challenges.audit import Actor, record
from challenges.models import Challenge, User
from organizer.organizers import set_organizers


def accounts_managed_by(user: User) -> QuerySet[User]:
    if not user.is_superuser:
        raise PermissionDenied("Only an administrator can manage accounts.")
    return User.objects.order_by("email")


def record_everywhere(user: User, by: Actor, action: str, reason: str = "") -> None:
    """Add an event to the audit log of each challenge that the user organizes or competes in."""
    competing = Q(participations__team__members=user, participations__approved_at__isnull=False)
    for challenge in Challenge.objects.filter(competing | Q(organizers=user)).distinct():
        record(challenge, by, action, "account", user.email, reason=reason)


def require_another_administrator(user: User) -> None:
    """Call it in a transaction. The lock stops two administrators from removing each other at once."""
    administrators = User.objects.filter(is_superuser=True, is_active=True).order_by("pk")
    if list(administrators.select_for_update(no_key=True)) == [user]:
        raise ValidationError("The site's last administrator must stay.")


def _require_somebody_else(user: User, by: Actor) -> None:
    if user == by.user:
        raise ValidationError("You cannot do this to your own account.")
    require_another_administrator(user)


@transaction.atomic
def deactivate(user: User, by: Actor) -> None:
    """Stop the account's password, sessions and tokens from working. Nothing is deleted."""
    _require_somebody_else(user, by)
    _set_active(user, False, by, "deactivated")


@transaction.atomic
def reactivate(user: User, by: Actor) -> None:
    _set_active(user, True, by, "reactivated")


def _set_active(user: User, active: bool, by: Actor, action: str) -> None:
    user.is_active = active
    if User.objects.filter(pk=user.pk, is_active=not active).update(is_active=active):
        record_everywhere(user, by, action)


@transaction.atomic
def demote(user: User, by: Actor) -> None:
    """Make it an ordinary account. Challenges and projects that it ran alone pass to the acting administrator."""
    assert by.user
    _require_somebody_else(user, by)
    for challenge in user.organized.all():
        set_organizers(challenge, list(challenge.organizers.exclude(pk=user.pk)) or [by.user], by)
    for project in user.managed_projects.all():
        project.managers.set(list(project.managers.exclude(pk=user.pk)) or [by.user])
    promotions = invitations.get_pending().filter(email=user.email).exclude(role__in=("member", "annotator"))
    promotions.delete()
    user.is_organizer = user.is_superuser = False
    user.save(update_fields=["is_organizer", "is_superuser"])


ACTIONS = {"deactivate": deactivate, "reactivate": reactivate, "demote": demote}
