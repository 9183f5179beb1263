"""Decides which requests and incidents a user may see."""

from django.db.models import Q, QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone

from challenges.access import challenges_visible_to, open_challenge
from challenges.models import User
from scheduler.models import Incident, Request
from servers.access import entries_visible_to
from textmining.measurement.limits import CLAIM_AHEAD


def incidents_visible_to(user: User) -> QuerySet[Incident]:
    incidents = Incident.objects.filter(entry__in=entries_visible_to(user))
    return incidents.select_related("entry__server").order_by("-last_at", "-pk")


def requests_visible_to(user: User) -> QuerySet[Request]:
    """Future requests are secret, except one that a user has just asked for."""
    now = timezone.now()
    begun = Q(planned_at__lte=now) & ~Q(state=Request.State.PLANNED)
    asked_for = Q(purpose__in=(Request.Purpose.PING, Request.Purpose.RESEND, Request.Purpose.TRIAL))
    return Request.objects.filter(
        begun | asked_for, entry__in=entries_visible_to(user), planned_at__lte=now + CLAIM_AHEAD
    )


def open_request(user: User, slug: str, request_id: int) -> Request:
    challenge = open_challenge(challenges_visible_to(user), slug)
    visible = requests_visible_to(user).select_related("entry__server__team", "entry__challenge", "version__server")
    return get_object_or_404(visible, entry__challenge=challenge, pk=request_id)
