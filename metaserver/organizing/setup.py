"""A challenge's own settings, its phases and its tasks."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from challenges.audit import Actor, record
from challenges.models import Challenge, Phase, Task, User
from metaserver.organizing import changes
from metaserver.organizing.changes import check_slug
from metaserver.organizing.tasks import save_task

SETTINGS = (
    "name",
    "description",
    "accepts_teams",
    "timezone",
    "deadline",
    "heartbeat",
    "max_open_requests",
    "minimum_recall",
)
DEFAULT_PHASE, DEFAULT_TASK = "main", "mentions"


def may_create_challenges(user: User) -> bool:
    return user.is_organizer or user.is_superuser


def save_challenge(challenge: Challenge, values: Mapping[str, Any], by: Actor) -> bool:
    check_slug(challenge, values, Challenge.objects.all(), "challenge")
    return changes.save(challenge, challenge, values, by, "challenge")


@transaction.atomic
def create_challenge(values: Mapping[str, Any], by: Actor) -> Challenge:
    """With its maker as its one organizer, and the task that a challenge file without tasks gets."""
    assert by.user
    challenge = Challenge()
    save_challenge(challenge, values, by)
    challenge.organizers.add(by.user)
    save_task(Task(challenge=challenge), {"slug": DEFAULT_TASK}, by)
    return challenge


@transaction.atomic
def save_phase(phase: Phase, values: Mapping[str, Any], by: Actor) -> bool:
    """Without a start, a new phase starts now and a stored one keeps its own."""
    changes.lock(phase.challenge)
    check_slug(phase, values, phase.challenge.phases.all(), "phase")
    starts_at = values.get("starts_at") or phase.starts_at or timezone.now()
    if (ends_at := values.get("ends_at", phase.ends_at)) and ends_at <= starts_at:
        raise ValidationError({"ends_at": "A phase must end after it starts."})
    plain = {name: value for name, value in values.items() if name != "published"}
    changed = changes.save(phase.challenge, phase, plain | {"starts_at": starts_at}, by, "phase")
    return ("published" in values and publish(phase, values["published"], by)) or changed


def publish(phase: Phase, published: bool, by: Actor, reason: str = "") -> bool:
    action = "published" if published else "unpublished"
    return changes.switch(phase.challenge, phase, "published", published, by, action, "phase", reason)


def exposed_phases(challenge: Challenge) -> list[tuple[Phase, Phase]]:
    """Each published phase with a blind one that it overlaps, and whose outages it therefore shows."""
    phases = list(challenge.phases.order_by("starts_at", "pk"))
    return [
        (shown, blind)
        for shown, blind in permutations(phases, 2)
        if shown.published
        and not blind.published
        and _starts_before_end(shown, blind)
        and _starts_before_end(blind, shown)
    ]


def _starts_before_end(phase: Phase, other: Phase) -> bool:
    return other.ends_at is None or phase.starts_at < other.ends_at


@transaction.atomic
def delete_phase(phase: Phase, by: Actor) -> None:
    changes.lock(phase.challenge)
    if phase.queues.exists():
        raise ValidationError("Queues belong to this phase, so it stays. Give it an end instead.")
    if phase.occurrences.exists():
        raise ValidationError("Windows have run in this phase, so it stays. Give it an end instead.")
    if phase.windows.exists() or phase.datasets.exists():
        raise ValidationError("This phase has windows or corpora. Move or delete them first.")
    record(phase.challenge, by, "deleted", "phase", phase.slug)
    phase.delete()
