"""A practice queue that runs to its end, and two test queues that wait for the team to start them."""

from django.conf import settings
from django.urls import reverse

from challenges.audit import on_page
from challenges.models import Challenge, User
from documents.models import Dataset
from scheduler.queues import control


def load_queues(organizer: User, member: User, challenge: Challenge) -> str:
    """Returns what the visitor can try."""
    steady, flaky = (challenge.entries.get(server__name=name) for name in ("steady", "flaky"))
    sets, team = Dataset.objects.filter(task__challenge=challenge), on_page(member)
    control.start(control.load(steady, sets.get(slug="chemicals-training"), team), team)
    for queue in control.load_all([steady, flaky], sets.get(slug="diseases-test"), on_page(organizer)):
        control.set_time_limit(queue, team, challenge.deadline)
    page = settings.PUBLIC_URL + reverse("queues", args=[challenge.slug])
    return f"Queues: as the team, start flaky's test queue and watch it fail and try again, at {page}"
