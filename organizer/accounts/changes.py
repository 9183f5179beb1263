"""Lets users change their e-mail address and delete their account."""

import secrets
from datetime import timedelta

from allauth.account.adapter import get_adapter
from allauth.account.models import EmailAddress
from django.conf import settings
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from challenges import invitations, mail, rate_limits, teams
from challenges.accounts import limits
from challenges.audit import Actor
from challenges.models import Challenge, User
from consensus.models import AnnotationQuery
from curation.models import Annotator, Project
from organizer.accounts.roles import record_everywhere, require_another_administrator

LINK_LIFETIME = timedelta(days=3)


def _require_password(user: User, password: str) -> None:
    rate_limits.count_use(limits.PASSWORD_CHANGES, user.pk)
    if not user.check_password(password):
        raise ValidationError({"current_password": "This is not your current password."})


def _make_signer(user: User) -> signing.TimestampSigner:
    """Sign links so that each works only for this account, and only until its address or password changes."""
    return signing.TimestampSigner(salt=f"new address {user.pk} {user.email} {user.password}")


def request_address_change(user: User, email: str, password: str, by: Actor) -> bool:
    """Mail a link to the new address, or on a site without mail change it at once. Returns whether it is changed."""
    _require_password(user, password)
    email = email.strip().lower()
    if email == user.email:
        raise ValidationError({"email": "This is your address already."})
    if not mail.is_set_up():
        _set_address(user, email, by)
        return True
    link = settings.PUBLIC_URL + reverse("confirm-address", args=[_make_signer(user).sign_object(email)])
    get_adapter().send_mail("account/email/new_address", email, {"link": link})
    return False


def confirm_address(user: User, key: str, by: Actor) -> None:
    try:
        email = _make_signer(user).unsign_object(key, max_age=LINK_LIFETIME)
    except signing.BadSignature:
        raise ValidationError({"key": "This link is used, has expired, or is for another account."}) from None
    former = user.email
    _set_address(user, email, by)
    news = f"Your account at {settings.PUBLIC_URL} now has the address {email}.\n"
    mail.queue([former], "Your address was changed", news + "If you did not change it, tell the organizers.\n")


def _get_annotator_rows(user: User) -> QuerySet[Annotator]:
    """Return the user's annotator rows, which are keyed by address. Open invitations stay with the old address."""
    return Annotator.objects.filter(email=user.email).exclude(invitation__isnull=False, invitation__accepted_at=None)


@transaction.atomic
def _set_address(user: User, email: str, by: Actor) -> None:
    if Annotator.objects.filter(email=email, project__in=_get_annotator_rows(user).values("project")).exists():
        raise ValidationError({"email": "One of your curation projects has another annotator with this address."})
    try:
        User.objects.filter(pk=user.pk).update(email=email)
    except IntegrityError:
        raise ValidationError({"email": "Another account has this address."}) from None
    record_everywhere(user, by, "changed", f"Its new address is {email}.")
    _get_annotator_rows(user).update(email=email)
    EmailAddress.objects.filter(user=user).delete()
    user.email = email
    user.vouch_for()


def delete_account(user: User, password: str, by: Actor) -> None:
    """Delete the account. Its teams, servers, runs, results and annotations stay."""
    _require_password(user, password)
    with transaction.atomic():
        require_another_administrator(user)
        _require_successors(user)
        record_everywhere(user, by, "deleted")
        for team in user.teams.all():
            teams.remove_member(team, user, may_be_last=True)
        # The annotations get an impossible address, so that a new account with the old one does not inherit them.
        _get_annotator_rows(user).update(email=f"deleted-{secrets.token_hex(4)}@account.invalid", active=False)
        AnnotationQuery.objects.filter(user=user).update(expires_at=timezone.now())
        invitations.get_pending().filter(email=user.email).update(expires_at=timezone.now())
        user.delete()


def _require_successors(user: User) -> None:
    """Refuse if the user is the last organizer of a challenge or the last manager of a curation project."""
    others = User.objects.filter(is_active=True).exclude(pk=user.pk)
    if challenge := Challenge.objects.filter(organizers=user).exclude(organizers__in=others).first():
        raise ValidationError(f"You are the only organizer of {challenge.name}. Add another first.")
    if project := Project.objects.filter(managers=user, deleted=False).exclude(managers__in=others).first():
        raise ValidationError(f"You are the only manager of {project.name}. Add another first, or delete the project.")
