"""Writes and reads the audit log. Call `record` in the same transaction as the change that it describes."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db.models import QuerySet

from challenges.access import challenges_organized_by
from challenges.models import AuditEvent, Challenge, User


class Actor(NamedTuple):
    """Who makes a change, and whether by a page, the API or a challenge file."""

    user: User | None
    via: str
    confirmed: bool = False  # has agreed that published results may change

    @property
    def email(self) -> str:
        return self.user.email if self.user else ""


class NeedsConfirmation(Exception):
    """An action would change published results. A page then asks the user, and the API answers with status 409."""

    def __init__(self, changes: list[str]) -> None:
        super().__init__(f"This would change published results. {' '.join(changes)}")
        self.changes = changes


# The `apply` command asks for confirmation itself, once for the whole file.
FILE_ACTOR = Actor(None, AuditEvent.Via.FILE, confirmed=True)


def page_actor(user: User, query: Mapping[str, object] | None = None) -> Actor:
    """Return the actor for an action on a page. Pass the query string if the action may need `confirm=true`."""
    return Actor(user, AuditEvent.Via.PAGE, confirmed=(query or {}).get("confirm") == "true")


def api_actor(user: User, query: Mapping[str, object] | None = None) -> Actor:
    return page_actor(user, query)._replace(via=AuditEvent.Via.API)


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
    """Add an event, as in `record(challenge, by, "approved", "server", name)`. Organizers read it, so pass no key."""
    return challenge.audit_events.create(
        actor=by.email, via=by.via, action=action, kind=kind, subject=subject, reason=reason, changes=changes or {}
    )


def audit_events_visible_to(user: User) -> QuerySet[AuditEvent]:
    return AuditEvent.objects.filter(challenge__in=challenges_organized_by(user)).order_by("-pk")
