"""Creates a challenge, and saves its settings, phases and organizers."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Max, Min, QuerySet
from django.utils import timezone

from challenges import invitations, mail, rate_limits, terms
from challenges.audit import Actor, record
from challenges.models import Challenge, Invitation, Phase, Task, User
from common.templatetags.figures import instant
from documents.access import refuse_competitor
from evaluation.published_results import guard_published_results
from organizer import audited_changes
from organizer.audited_changes import check_slug
from organizer.corpora import get_datasets
from organizer.tasks import save_task
from scheduler.models import Occurrence, Request
from servers.models import Entry

SETTINGS = (
    "name",
    "description",
    "public",
    "terms",
    "accepts_teams",
    "timezone",
    "deadline",
    "heartbeat",
    "max_open_requests",
    "minimum_recall",
)
DEFAULT_PHASE, DEFAULT_TASK = "main", "mentions"
INVITATIONS = rate_limits.Rate("invitations to co-organizers", 30, 3600)


def may_create_challenges(user: User) -> bool:
    return user.is_organizer or user.is_superuser


def save_challenge(challenge: Challenge, values: Mapping[str, Any], by: Actor) -> bool:
    check_slug(challenge, values, Challenge.objects.all(), "challenge")
    # A browser changes line ends, and that must not make every team accept the terms again.
    texts = {name: values[name].replace("\r\n", "\n").strip() for name in ("description", "terms") if name in values}
    if texts.get("terms") and not challenge.terms and challenge.pk and _is_sending(challenge):
        # The load would stop at once, and a server that is failing could not show that it has recovered.
        raise ValidationError({"terms": "Terms cannot be added while a window or a queue is sending requests."})
    old_terms = challenge.terms
    with guard_published_results(challenge, by):
        changed = audited_changes.save(challenge, challenge, {**values, **texts}, by, "challenge")
    if challenge.terms != old_terms:
        terms.ask_teams_to_accept(challenge)
    return changed


def _is_sending(challenge: Challenge) -> bool:
    now = timezone.now()
    running = Occurrence.objects.filter(phase__challenge=challenge, opens_at__lte=now, ends_at__gt=now)
    return running.exists() and Entry.taking_part().filter(challenge=challenge).exists()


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
    other_values = {name: value for name, value in values.items() if name != "published"}
    if phase.pk:
        _require_period_covers_requests(phase, starts_at, ends_at)
    with guard_published_results(phase.challenge, by):
        changed = audited_changes.save(phase.challenge, phase, other_values | {"starts_at": starts_at}, by, "phase")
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
        advice = "End it after that. To leave that time out of its results, exclude it under Maintenance."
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
        raise ValidationError("Queues belong to this phase, so it cannot be deleted. Give it an end instead.")
    if phase.occurrences.exists():
        raise ValidationError("Windows have run in this phase, so it cannot be deleted. Give it an end instead.")
    if phase.windows.exists() or phase.datasets.exists():
        raise ValidationError("This phase has windows or datasets. Move or delete them first.")
    audited_changes.delete(phase.challenge, phase, by, "phase")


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
        current = set(challenge.organizers.all())
        known = set(User.objects.filter(email=email, is_organizer=True))
        set_organizers(challenge, current | known, by)
        if email in {user.email for user in current | known}:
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
    email, current = email.strip().lower(), list(challenge.organizers.all())
    others = [user for user in current if user.email != email]
    if current and not others:
        raise ValidationError("A challenge keeps at least one organizer. Add another first.")
    if uninvited := get_open_invitations(challenge).filter(email=email).delete()[0]:
        record(challenge, by, "uninvited", "organizer", email)
    if not (set_organizers(challenge, others, by) or uninvited):
        raise ValidationError(f"{email} is neither an organizer of this challenge nor invited.")
