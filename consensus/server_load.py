"""Finds servers that are behind with users' requests, and deletes those requests without losing needed times."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from challenges.models import Phase
from consensus.limits import MAX_OVERDUE, SLOW_AFTER
from evaluation.performance.query_load import get_users_requests, is_needed_for_recount
from scheduler.models import Heartbeat, Outcome, Request, Response
from servers.models import Entry
from textmining.http.causes import Cause

# Without a good heartbeat, a server is taken to have cleared its backlog by then.
_CLEARED_AFTER = timedelta(minutes=10)
_TIMED_OUT = Q(outcome=Outcome.EXPIRED) | Q(reason=Cause.CONNECT_TIMEOUT)


def find_backlogged(server_ids: Collection[int]) -> set[int]:
    """Return the monitored servers with too many overdue requests since their last good heartbeat.

    A server goes on working after our deadline, so only a later heartbeat shows that it has caught up.
    """
    now = timezone.now()
    watched = Entry.objects.filter(server__in=server_ids, challenge__in=Phase.unclosed(now).values("challenge"))
    answered = Response.objects.filter(request=OuterRef("pk"), verdict=Response.Verdict.ACCEPTED)
    slow = Q(~Exists(answered), outcome="", failure="", sent_at__lt=now - timedelta(seconds=SLOW_AFTER))
    good = Heartbeat.objects.filter(entry__server=OuterRef("version__server"), failure="", finished_at__isnull=False)
    requests = get_users_requests(now - _CLEARED_AFTER).filter(
        slow | _TIMED_OUT, version__server__in=watched.values("server")
    )
    overdue = requests.exclude(Exists(good.filter(starts_at__gt=OuterRef("planned_at"))))
    counts = Counter(overdue.values_list("version__server", flat=True))
    return {id for id, count in counts.items() if count >= MAX_OVERDUE}


@transaction.atomic
def delete_requests(request_ids: Collection[int]) -> None:
    """Delete settled requests. One that a recount or `find_backlogged` may need keeps its times, but no text."""
    requests = Request.objects.filter(pk__in=request_ids)
    kept = list(requests.filter(_TIMED_OUT | Q(is_needed_for_recount())).values_list("pk", flat=True))
    Response.objects.filter(request__in=kept).delete()
    requests.filter(pk__in=kept).update(documents=[], size=0, failure_detail="", annotations=None, flagged=None)
    requests.exclude(pk__in=kept).delete()
