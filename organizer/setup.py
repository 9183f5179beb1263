"""Creates a challenge, and saves its settings and phases."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max, Min
from django.utils import timezone

from challenges.audit import Actor, record
from challenges.models import Challenge, Phase, Task, User
from common.templatetags.figures import instant
from documents.access import refuse_competitor
from evaluation.published_results import guard_published_results
from organizer import audited_changes
from organizer.audited_changes import check_slug
from organizer.corpora import get_datasets
from organizer.tasks import save_task
from scheduler.models import Request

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
    with guard_published_results(challenge, by):
        return audited_changes.save(challenge, challenge, values, by, "challenge")


@transaction.atomic
def create_challenge(values: Mapping[str, Any], by: Actor) -> Challenge:
    """Create a challenge with the default task. The user who creates it is its only organizer."""
    assert by.user
    challenge = Challenge()
    save_challenge(challenge, values, by)
    challenge.organizers.add(by.user)
    save_task(Task(challenge=challenge), {"slug": DEFAULT_TASK}, by)
    return challenge


@transaction.atomic
def save_phase(phase: Phase, values: Mapping[str, Any], by: Actor) -> bool:
    """Save the phase. If no start is given, a new phase starts now and a stored one keeps its start."""
    audited_changes.lock(phase.challenge)
    check_slug(phase, values, phase.challenge.phases.all(), "phase")
    starts_at = values.get("starts_at") or phase.starts_at or timezone.now()
    if (ends_at := values.get("ends_at", phase.ends_at)) and ends_at <= starts_at:
        raise ValidationError({"ends_at": "A phase must end after it starts."})
    plain = {name: value for name, value in values.items() if name != "published"}
    if phase.pk:
        _require_period_covers_requests(phase, starts_at, ends_at)
    with guard_published_results(phase.challenge, by):
        changed = audited_changes.save(phase.challenge, phase, plain | {"starts_at": starts_at}, by, "phase")
    return ("published" in values and publish(phase, values["published"], by)) or changed


def _require_period_covers_requests(phase: Phase, starts_at: datetime, ends_at: datetime | None) -> None:
    """Refuse dates that leave out requests which the phase has sent.

    Requests are counted by phase and outages by date, so the two must agree.
    """
    # An end that was typed as "now" is a moment in the past by the time that it is checked.
    sent = Request.objects.filter(occurrence__phase=phase, planned_at__lt=timezone.now() - timedelta(seconds=2))
    if starts_at > phase.starts_at and (first := sent.aggregate(at=Min("planned_at"))["at"]) and first < starts_at:
        raise ValidationError({"starts_at": f"This phase has sent requests since {instant(first)}. Start it by then."})
    ends_sooner = ends_at and (phase.ends_at is None or ends_at < phase.ends_at)
    if ends_sooner and (last := sent.filter(planned_at__gt=ends_at).aggregate(at=Max("planned_at"))["at"]):
        advice = "End it after that. To leave that time out of its results, void it under Maintenance."
        raise ValidationError({"ends_at": f"This phase has sent requests until {instant(last)}. {advice}"})


def publish(phase: Phase, published: bool, by: Actor, reason: str = "") -> bool:
    if published != phase.published:
        refuse_competitor(by.user, get_datasets(phase.challenge))
    action = "published" if published else "unpublished"
    return audited_changes.set_flag(phase.challenge, phase, "published", published, by, action, "phase", reason)


@transaction.atomic
def delete_phase(phase: Phase, by: Actor) -> None:
    audited_changes.lock(phase.challenge)
    if phase.queues.exists():
        raise ValidationError("Queues belong to this phase, so it stays. Give it an end instead.")
    if phase.occurrences.exists():
        raise ValidationError("Windows have run in this phase, so it stays. Give it an end instead.")
    if phase.windows.exists() or phase.datasets.exists():
        raise ValidationError("This phase has windows or corpora. Move or delete them first.")
    record(phase.challenge, by, "deleted", "phase", phase.slug)
    phase.delete()
