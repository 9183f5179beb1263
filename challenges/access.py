"""Queries for the challenges, tasks and teams that a user may see. Every page and API route starts from one."""

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils import timezone

from challenges.models import Challenge, Participation, Phase, Task, Team, User


class SignedInRequest(HttpRequest):
    """A request whose user is logged in. Middleware ensures this for every view that does not opt out."""

    user: User


def challenges_organized_by(user: User) -> QuerySet[Challenge]:
    return Challenge.objects.all() if user.is_superuser else Challenge.objects.filter(pk__in=user.organized.all())


def challenges_entered_by(user: User) -> QuerySet[Challenge]:
    """Return the challenges in which the user competes or has competed, even if the user organizes them too."""
    approved = Participation.objects.filter(team__members=user, approved_at__isnull=False)
    return Challenge.objects.filter(Q(pk__in=approved.values("challenge")) | Q(pk__in=user.competed.all()))


def require_may_compete(user: User, challenge: Challenge) -> None:
    """Refuse a new competitor who is or was an organizer, until the results on every blinded gold are published."""
    blinded = challenge.tasks.filter(results_published=False, datasets__blinded=True, datasets__gold__isnull=False)
    was_organizer = challenge.audit_events.filter(kind="organizer", action="removed", subject=user.email)
    is_new = challenge not in challenges_entered_by(user)
    if is_new and blinded.exists() and (is_organizer_of(user, challenge) or was_organizer.exists()):
        raise ValidationError(f"{user.email} could see the blinded gold of {challenge.name}, so cannot compete in it.")


def is_organizer_of(user: User, challenge: Challenge) -> bool:
    return challenges_organized_by(user).filter(pk=challenge.pk).exists()


def is_member(user: User, team: Team) -> bool:
    return user.teams.filter(pk=team.pk).exists()


def participations_visible_to(user: User) -> QuerySet[Participation]:
    """Anybody can ask to join, so a team sees nothing until it is approved."""
    approved = Q(team__in=user.teams.all(), approved_at__isnull=False)
    return Participation.objects.filter(approved | Q(challenge__in=challenges_organized_by(user)))


def challenges_visible_to(user: User) -> QuerySet[Challenge]:
    taking_part = participations_visible_to(user).values("challenge")
    return Challenge.objects.filter(Q(pk__in=taking_part) | Q(pk__in=challenges_organized_by(user)))


def tasks_visible_to(user: User) -> QuerySet[Task]:
    """Only organizers see a draft. Once a task's results are published, anybody with an account sees the task."""
    is_open = Q(challenge__in=participations_visible_to(user).values("challenge")) | Q(results_published=True)
    return Task.objects.filter(Q(challenge__in=challenges_organized_by(user)) | Q(is_open, published=True))


def open_task(user: User, slug: str, task_slug: str) -> Task:
    task = get_object_or_404(tasks_visible_to(user).select_related("challenge"), challenge__slug=slug, slug=task_slug)
    timezone.activate(task.challenge.zone)
    return task


def challenges_to_join() -> QuerySet[Challenge]:
    """Return the challenges that accept teams. Anybody may see their names, descriptions and dates."""
    unfinished = Q(phases=None) | Q(phases__in=Phase.unclosed(timezone.now()))
    return Challenge.objects.filter(unfinished, accepts_teams=True).distinct().order_by("name", "pk")


def challenges_with_public_results() -> QuerySet[Challenge]:
    return Challenge.objects.filter(phases__published=True).distinct()


def open_challenge(challenges: QuerySet[Challenge], slug: str) -> Challenge:
    """Return the challenge or raise a 404, and make its time zone the current one."""
    challenge = get_object_or_404(challenges, slug=slug)
    timezone.activate(challenge.zone)
    return challenge


def open_organized_challenge(user: User, slug: str) -> Challenge:
    return open_challenge(challenges_organized_by(user), slug)


def open_participation(user: User, slug: str, team_id: int) -> Participation:
    challenge = open_challenge(challenges_visible_to(user), slug)
    visible = participations_visible_to(user).select_related("team", "challenge")
    return get_object_or_404(visible, challenge=challenge, team=team_id)
