"""Finds out whether a heartbeat failed because the server was busy with users' annotation queries."""

from bisect import bisect_right
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter

from django.db.models import Exists, OuterRef, Q, QuerySet

from scheduler.models import Heartbeat, Outcome, Request
from textmining.http.causes import Cause
from textmining.measurement.reliability import TimeSpan

# A user's request ends at most this long after its planned time.
_MAX_REQUEST_TIME = timedelta(minutes=1)
# These are the ways in which a heartbeat fails at a running server that has no free thread.
_BUSY_CAUSES = (
    *(Cause.CONNECT_TIMEOUT, Cause.NO_REPLY, Cause.CONNECTION_LOST),
    *(Cause.HTTP_CLIENT_ERROR, Cause.HTTP_SERVER_ERROR, Cause.DECLINED),
)


def get_users_requests(since: datetime) -> QuerySet[Request]:
    return Request.objects.filter(entry=None, purpose=Request.Purpose.ANNOTATE, planned_at__gte=since)


def is_needed_for_recount() -> Exists:
    """Build the condition that a user's request overlaps a doubtful heartbeat, so a recount needs its times."""
    doubtful = Heartbeat.objects.filter(Q(failure__in=_BUSY_CAUSES) | Q(finished_at=None))
    during = (OuterRef("sent_at"), OuterRef("deadline_at"))
    return Exists(doubtful.filter(entry__server=OuterRef("version__server"), starts_at__range=during))


class QueryLoad:
    """The users' requests to one server in one period. They are read only when a heartbeat has failed."""

    def __init__(self, server_id: int, span: TimeSpan) -> None:
        self._server_id, self._span = server_id, span

    @cached_property
    def _requests(self) -> list[Request]:
        requests = get_users_requests(self._span.starts_at - _MAX_REQUEST_TIME).filter(
            planned_at__lte=self._span.ends_at
        )
        facts = requests.only("planned_at", "sent_at", "deadline_at", "received_at", "outcome", "reason")
        return list(facts.filter(version__server=self._server_id).order_by("planned_at"))

    def explains(self, heartbeat: Heartbeat) -> bool | None:
        """Return whether the heartbeat began during a request that was later answered, or None if not yet known.

        An unanswered request is no excuse, because a team could then hide a hung server by sending it texts.
        """
        if heartbeat.failure not in _BUSY_CAUSES:
            return False
        at = heartbeat.starts_at
        first, last = (
            bisect_right(self._requests, edge, key=attrgetter("planned_at")) for edge in (at - _MAX_REQUEST_TIME, at)
        )
        recent = self._requests[first:last]
        if any(_was_open_at(request, at) for request in recent):
            return True
        return None if any(not request.outcome for request in recent) else False


def _was_open_at(request: Request, instant: datetime) -> bool:
    # If we were not monitoring, the answer may have been lost on our side.
    unwatched = request.outcome == Outcome.VOID and request.reason == Cause.UNOBSERVED
    until = request.deadline_at if unwatched else request.received_at
    return bool(request.sent_at and until and request.sent_at <= instant <= until)
