"""Lists a challenge's windows, and says whether each is running, paused, still to start or finished."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from challenges.models import Challenge
from scheduler.models import Window
from textmining.measurement import recurrence


class WindowStatus(NamedTuple):
    window: Window
    status: str
    at: datetime | None = None


def list_window_statuses(challenge: Challenge) -> list[WindowStatus]:
    windows = Window.objects.filter(phase__challenge=challenge).select_related("phase").order_by("starts_at", "slug")
    return [_get_status(window, challenge, timezone.now()) for window in windows]


def _get_status(window: Window, challenge: Challenge, now: datetime) -> WindowStatus:
    if running := window.occurrences.filter(opens_at__lte=now, ends_at__gt=now).order_by("ends_at").last():
        return WindowStatus(window, "running until", running.ends_at)
    if window.paused:
        return WindowStatus(window, "paused")
    if window.awaits_dispatcher and window.starts_at < now and now <= (window.phase.ends_at or now):
        return WindowStatus(window, "waits for the dispatcher")
    phase, earliest = window.phase, max(now, window.starts_at, window.phase.starts_at)
    if window.repeat:
        starts_at = recurrence.find_next_start(window.repeat, challenge.zone, earliest)
    else:
        starts_at = earliest if earliest < window.starts_at + timedelta(seconds=window.duration) else None
    if starts_at is None or (phase.ends_at and starts_at >= phase.ends_at):
        return WindowStatus(window, "finished")
    return WindowStatus(window, "starts", starts_at)
