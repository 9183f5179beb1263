"""The audit log. Call `record` in the transaction that makes the change, so that neither exists without the other."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db.models import QuerySet

from challenges.access import challenges_organized_by
from challenges.models import AuditEvent, Challenge, User


class Actor(NamedTuple):
    user: User | None
    via: str

    @property
    def email(self) -> str:
        return self.user.email if self.user else ""


BY_FILE = Actor(None, AuditEvent.Via.FILE)


def on_page(user: User) -> Actor:
    return Actor(user, AuditEvent.Via.PAGE)


def through_api(user: User) -> Actor:
    return Actor(user, AuditEvent.Via.API)


def record(
    challenge: Challenge,
    by: Actor,
    action: str,
    kind: str,
    subject: str,
    *,
    reason: str = "",
    changes: Mapping[str, tuple[object, object]] | None = None,
) -> AuditEvent:
    """As in `record(challenge, by, "approved", "server", name)`. Every organizer reads it, so pass no key."""
    return challenge.audit_events.create(
        actor=by.email, via=by.via, action=action, kind=kind, subject=subject, reason=reason, changes=changes or {}
    )


def audit_events_visible_to(user: User) -> QuerySet[AuditEvent]:
    return AuditEvent.objects.filter(challenge__in=challenges_organized_by(user)).order_by("-pk")
