"""The audit log. Call `record` in the transaction that makes the change, so that neither exists without the other."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db.models import QuerySet

from challenges.access import challenges_organized_by
from challenges.models import AuditEvent, Challenge, User


class Actor(NamedTuple):
    user: User | None
    via: str
    confirmed: bool = False  # has agreed that published results may change

    @property
    def email(self) -> str:
        return self.user.email if self.user else ""


class NeedsConfirmation(Exception):
    """An act would change published results. A page then asks, and the API answers with status 409."""

    def __init__(self, changes: list[str]) -> None:
        super().__init__(f"This would change published results. {' '.join(changes)}")
        self.changes = changes


# `apply` asks once, for the whole file.
BY_FILE = Actor(None, AuditEvent.Via.FILE, confirmed=True)


def on_page(user: User, query: Mapping[str, object] | None = None) -> Actor:
    """Pass the query string for an act that may need `confirm=true`."""
    return Actor(user, AuditEvent.Via.PAGE, confirmed=(query or {}).get("confirm") == "true")


def through_api(user: User, query: Mapping[str, object] | None = None) -> Actor:
    return on_page(user, query)._replace(via=AuditEvent.Via.API)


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
