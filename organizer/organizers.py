"""Adds, invites and removes a challenge's organizers."""

from collections.abc import Collection
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from challenges import invitations, mail, rate_limits
from challenges.audit import Actor, record
from challenges.models import Challenge, Invitation, User
from documents.access import refuse_competitor
from organizer import audited_changes
from organizer.corpora import get_datasets

INVITATIONS = rate_limits.Rate("invitations to co-organizers", 30, 3600)


class AddedOrganizer(NamedTuple):
    email: str
    invitation: str | None = None
    mailed: bool = False


def get_open_invitations(challenge: Challenge) -> QuerySet[Invitation]:
    return invitations.get_pending().filter(challenge=challenge, role=Invitation.Role.CO_ORGANIZER).order_by("email")


@transaction.atomic
def set_organizers(challenge: Challenge, users: Collection[User], by: Actor) -> bool:
    before = set(challenge.organizers.all())
    for action, changed in (("added", set(users) - before), ("removed", before - set(users))):
        for email in sorted(user.email for user in changed):
            record(challenge, by, action, "organizer", email)
    challenge.organizers.set(users)
    return before != set(users)


def add_organizer(challenge: Challenge, email: str, by: Actor) -> AddedOrganizer:
    """An organizer of the installation is added at once.

    Anyone else gets a link, since an account alone does not show that its holder owns the address.
    """
    assert by.user
    refuse_competitor(by.user, get_datasets(challenge))
    email = email.strip().lower()
    rate_limits.count_use(INVITATIONS, str(by.user.pk))
    with transaction.atomic():
        audited_changes.lock(challenge)
        named = set(challenge.organizers.all())
        known = set(User.objects.filter(email=email, is_organizer=True))
        set_organizers(challenge, named | known, by)
        if email in {user.email for user in named | known}:
            return AddedOrganizer(email)
        get_open_invitations(challenge).filter(email=email).delete()
        link = invitations.invite(Invitation.Role.CO_ORGANIZER, email=email, challenge=challenge)
        record(challenge, by, "invited", "organizer", email)
    body = f"{by.email} invites you to organize {challenge.name}. This link works once:\n\n{link}\n"
    return AddedOrganizer(email, link, mail.send(email, f"Help organize {challenge.name}", body))


@transaction.atomic
def remove_organizer(challenge: Challenge, email: str, by: Actor) -> None:
    """Remove the organizer with this address, or revoke their invitation."""
    audited_changes.lock(challenge)
    refuse_competitor(by.user, get_datasets(challenge))
    email, named = email.strip().lower(), list(challenge.organizers.all())
    others = [user for user in named if user.email != email]
    if named and not others:
        raise ValidationError("A challenge keeps at least one organizer. Add another first.")
    if uninvited := get_open_invitations(challenge).filter(email=email).delete()[0]:
        record(challenge, by, "uninvited", "organizer", email)
    if not (set_organizers(challenge, others, by) or uninvited):
        raise ValidationError(f"{email} is neither an organizer of this challenge nor invited.")
