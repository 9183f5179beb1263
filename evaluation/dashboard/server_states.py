"""Works out each server's current state, such as up, down or awaiting approval."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from django.utils import timezone

from challenges.models import Phase
from evaluation.models import Outage
from evaluation.performance.outages import get_counted_requests, proves_server_up
from scheduler.models import Gap, Heartbeat
from servers.models import Entry
from textmining.http.causes import OUR_FAULTS, Cause
from textmining.measurement.limits import LONGEST_OPEN

SILENT_AFTER = timedelta(seconds=5)
_STALE_MARGIN = timedelta(seconds=10)


class ServerState(NamedTuple):
    tone: Literal["good", "warning", "bad", "idle"]
    label: str
    detail: str = ""
    since: datetime | None = None


def find_server_states(entries: Iterable[Entry]) -> dict[int, ServerState]:
    by_id = {entry.pk: entry for entry in entries}
    outages = {outage.entry_id: outage for outage in Outage.objects.filter(entry__in=by_id, closed=False)}
    running = set(Phase.unclosed(timezone.now()).values_list("challenge", flat=True))
    return {id: _find_state(entry, outages.get(id), entry.challenge_id in running) for id, entry in by_id.items()}


def _find_state(entry: Entry, outage: Outage | None, running: bool) -> ServerState:
    if entry.withdrawn_at:
        return ServerState("idle", "Withdrawn")
    if entry.declined_at:
        return ServerState("idle", "Declined", entry.decision_reason)
    if entry.approved_at is None:
        return ServerState("idle", "Awaiting approval")
    if not running:
        return ServerState("idle", "Finished", "The last phase has closed")
    if entry.state != Entry.State.ONLINE:
        return ServerState("warning", entry.get_state_display(), Cause(entry.state).label)
    heartbeats, now = entry.heartbeats.order_by("-starts_at"), timezone.now()
    latest = heartbeats.first()
    if latest is None or now - latest.starts_at > timedelta(seconds=latest.interval) + _STALE_MARGIN:
        return ServerState("idle", "Not observed", "We have no recent heartbeat")
    finished = latest if latest.finished_at else heartbeats.exclude(finished_at=None).first()
    if finished and finished.failure in OUR_FAULTS:
        return ServerState("idle", "Not observed", Cause(finished.failure).label)
    if finished and finished.failure and finished.failure not in (Cause.HALTED, Cause.SUSPENDED):
        return _find_state_after_failure(entry, finished, outage)
    if finished is not latest:
        waiting = (heartbeats.filter(starts_at__gt=finished.starts_at) if finished else heartbeats).last()
        if waiting and SILENT_AFTER < now - waiting.starts_at < timedelta(seconds=waiting.allowance) + _STALE_MARGIN:
            return ServerState("warning", "Silent", "getState has no reply yet", waiting.starts_at)
    if finished is None or finished.failure:
        return ServerState("idle", "Not observed", "Waiting for a heartbeat")
    if outage:
        return ServerState("warning", "Up", "It answers heartbeats, but its outage has not ended", outage.starts_at)
    return ServerState("good", "Up", finished.detail)


def _find_state_after_failure(entry: Entry, heartbeat: Heartbeat, outage: Outage | None) -> ServerState:
    label = Cause(heartbeat.failure).label
    recent = get_counted_requests(entry).filter(planned_at__range=(heartbeat.starts_at - LONGEST_OPEN, timezone.now()))
    latest = recent.exclude(outcome="").last()
    if outage is None and latest and proves_server_up(latest, heartbeat, in_window=True):
        return ServerState("good", "Up", f"It answers requests, but its heartbeat fails: {label}")
    # A network gap is stored a moment after the failure, so accept the previous heartbeat's gap until then.
    since = heartbeat.starts_at - timedelta(seconds=heartbeat.interval)
    if Gap.objects.filter(server=entry.server_id, reason=Gap.Reason.NETWORK, ends_at__gte=since).exists():
        return ServerState("idle", "Not observed", f"{label}. {Cause.NETWORK.label}")
    return ServerState("bad", "Down", label, outage.starts_at if outage else None)
