from django.db.models import QuerySet

from challenges.models import User
from scheduler.models import Incident, Request
from servers.access import entries_visible_to


def incidents_visible_to(user: User) -> QuerySet[Incident]:
    incidents = Incident.objects.filter(entry__in=entries_visible_to(user))
    return incidents.select_related("entry__server").order_by("-last_at", "-pk")


def requests_visible_to(user: User) -> QuerySet[Request]:
    """Never a planned one: nobody learns what is coming."""
    return Request.objects.filter(entry__in=entries_visible_to(user)).exclude(state=Request.State.PLANNED)
