"""Something on the public pages, beside the main phase, which stays blind."""

from datetime import timedelta

from django.utils import timezone

from challenges.audit import on_page
from challenges.models import Challenge, Phase, User
from organizer import corpora, setup, windows
from scheduler.models import Window
from servers import registry

PRACTICE = timedelta(seconds=90)


def publish_a_practice(organizer: User, challenge: Challenge) -> None:
    by, phase = on_page(organizer), Phase(challenge=challenge)
    practice = {"slug": "practice", "kind": Phase.Kind.PRACTICE, "ends_at": timezone.now() + PRACTICE}
    setup.save_phase(phase, practice | {"published": True}, by)
    load = {"slug": "warm-up", "phase": phase, "duration": PRACTICE.total_seconds(), "rate": 0.5, "canaries": 0.4}
    windows.save_window(challenge, Window(), load | {"datasets": list(corpora.datasets_of(challenge))}, by)
    # A mark on its response-time chart.
    registry.update_server(challenge.entries.earliest("pk").server, {"version": "1.1"})
