"""Counts the requests of a server whose team has limited them to so many a day."""

from datetime import UTC, tzinfo

from django.db.models import F
from django.utils import timezone

from servers.models import DailyCount, Entry


def take_request(server_id: int, limit: int | None, zone: tzinfo = UTC, *, for_users: bool = False) -> bool:
    """Count one request. Return False, and count nothing, if today's limit is reached.

    Users' texts have a count of their own, so that a rival cannot use up the requests that are measured.
    """
    if limit is None:
        return True
    today = {"server_id": server_id, "day": timezone.localdate(timezone=zone), "for_users": for_users}
    if DailyCount.objects.filter(**today, requests__lt=limit).update(requests=F("requests") + 1):
        return True
    return DailyCount.objects.get_or_create(**today, defaults={"requests": 1})[1]


def is_limit_reached(entry: Entry) -> bool:
    limit, today = entry.server.daily_limit, timezone.localdate(timezone=entry.challenge.zone)
    return bool(limit) and entry.server.daily_counts.filter(day=today, for_users=False, requests__gte=limit).exists()
