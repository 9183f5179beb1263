from collections.abc import Mapping
from datetime import datetime

from scheduler.models import Ping, Request


def record_sample_fetches(fetched: Mapping[tuple[str, str], datetime]) -> None:
    """By provider and id. Each server's Ping has an id of its own, so one's fetch is never taken for another's."""
    if not fetched:
        return
    waiting = Request.unsettled().filter(purpose=Request.Purpose.PING, ping__fetched_at=None)
    for id, provider, documents, planned_at in waiting.values_list("pk", "provider", "documents", "planned_at"):
        if (at := fetched.get((provider, documents[0]))) and at >= planned_at:
            Ping.objects.filter(request=id).update(fetched_at=at)
