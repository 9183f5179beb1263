"""Works out the current state of each server and of the metaserver itself, and the warnings that follow from them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from django.urls import reverse
from django.utils import timezone

from challenges import terms
from challenges.models import Challenge, Phase
from common.templatetags.figures import count, format_duration, format_share, instant
from evaluation.access import ResultsReader
from evaluation.models import Outage
from evaluation.performance.declared_periods import is_recounting
from evaluation.performance.metrics import Metrics
from evaluation.performance.outages import get_counted_requests, proves_server_up
from evaluation.performance.rollups import sum_by_provider
from scheduler.models import Gap, Heartbeat, Watermark, Window
from scheduler.results.gaps import find_challenge_gaps, merge_gaps
from scheduler.runtime.health import read_role_health
from servers.models import EntityType, Entry
from textmining.http.causes import OUR_FAULTS, Cause
from textmining.measurement.limits import LONGEST_OPEN
from textmining.measurement.reliability import TimeSpan
from textmining.measurement.totals import Totals

SILENT_AFTER = timedelta(seconds=5)
_STALE_MARGIN = timedelta(seconds=10)
_HEARTBEATS_READ = 100
RECENT_GAPS = 3
MAX_LATENESS_P99 = 0.1
MIN_ANSWERED_SHARE, MIN_REQUESTS_TO_WARN = 0.95, 10
MAINTENANCE_NOTICE = timedelta(days=3)
TONES = ("bad", "warning", "info")
_EFFECTS_OF_STOPPED_PROCESS = {
    "gateway": "Servers cannot fetch documents or call back.",
    "dispatcher": "No request or health check is being sent.",
    "beat": "No request is being planned.",
    "worker": "The results are not updated until it works again.",
}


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
        return ServerState("idle", "Not monitored", "We have no recent health check")
    finished = latest if latest.finished_at else heartbeats.exclude(finished_at=None).first()
    if finished and finished.failure in OUR_FAULTS:
        return ServerState("idle", "Not monitored", Cause(finished.failure).label)
    if finished and finished.failure and finished.failure not in (Cause.HALTED, Cause.SUSPENDED):
        return _find_state_after_failure(entry, finished, outage)
    if finished is not latest:
        waiting = (heartbeats.filter(starts_at__gt=finished.starts_at) if finished else heartbeats).last()
        if waiting and SILENT_AFTER < now - waiting.starts_at < timedelta(seconds=waiting.allowance) + _STALE_MARGIN:
            return ServerState("warning", "Silent", "Its health check has no reply yet", waiting.starts_at)
    if finished is None or finished.failure:
        return ServerState("idle", "Not monitored", "Waiting for a health check")
    if outage:
        return ServerState("warning", "Up", "It answers health checks, but its outage has not ended", outage.starts_at)
    return ServerState("good", "Up", finished.detail)


def _find_state_after_failure(entry: Entry, heartbeat: Heartbeat, outage: Outage | None) -> ServerState:
    label = Cause(heartbeat.failure).label
    recent = get_counted_requests(entry).filter(planned_at__range=(heartbeat.starts_at - LONGEST_OPEN, timezone.now()))
    latest = recent.exclude(outcome="").last()
    if outage is None and latest and proves_server_up(latest, heartbeat, in_window=True):
        return ServerState("good", "Up", f"It answers requests, but its health check fails: {label}")
    # A network gap is stored a moment after the failure, so accept the previous heartbeat's gap until then.
    since = heartbeat.starts_at - timedelta(seconds=heartbeat.interval)
    if Gap.objects.filter(server=entry.server_id, reason=Gap.Reason.NETWORK, ends_at__gte=since).exists():
        return ServerState("idle", "Not monitored", f"{label}. {Cause.NETWORK.label}")
    return ServerState("bad", "Down", label, outage.starts_at if outage else None)


def find_state_start(entry: Entry, state: ServerState) -> datetime | None:
    """Return since when we have seen a server up or down without a break, or None if it is neither."""
    if state.tone == "good":
        recovered_at = entry.outages.order_by("starts_at").values_list("ends_at", flat=True).last()
        monitored_since = entry.observed_spans.order_by("starts_at").values_list("starts_at", flat=True).last()
        return monitored_since and max(filter(None, [monitored_since, recovered_at, entry.approved_at]))
    if state.tone != "bad":
        return None
    if state.since:
        return state.since
    # The failures are too recent to be stored as an outage.
    latest = entry.heartbeats.exclude(finished_at=None).order_by("-starts_at")[:_HEARTBEATS_READ]
    return min((each.starts_at for each in takewhile(lambda each: each.failure, latest)), default=None)


def summarize_own_health(challenge: Challenge, metrics: Sequence[Metrics]) -> dict[str, Any]:
    everything = Totals.of(each.overall for each in metrics)
    gaps = merge_gaps(find_challenge_gaps(challenge).filter(starts_at__lte=timezone.now()))
    return {
        "roles": [role._asdict() for role in read_role_health()],
        "observed_until": Watermark.read(),
        "requests": everything.requests,
        "void": everything.outcomes.get("void", 0),
        "lateness_median": everything.lateness.percentile(50),
        "lateness_p99": everything.lateness.percentile(99),
        "gaps": len(gaps),
        "latest_gaps": [
            {
                "starts_at": gap.starts_at,
                "duration": (gap.ends_at - gap.starts_at).total_seconds(),
                "reason": ": ".join(filter(None, [gap.get_reason_display(), gap.note])),
            }
            for gap in reversed(gaps[-RECENT_GAPS:])
        ],
    }


class DashboardWarning(NamedTuple):
    tone: Literal["bad", "warning", "info"]
    kind: str
    title: str
    detail: str = ""
    url: str = ""
    server: int | None = None


def list_warnings(
    reader: ResultsReader, metrics: Sequence[Metrics], states: Mapping[int, ServerState]
) -> list[DashboardWarning]:
    """Check the metaserver and the servers in `metrics`. Recent totals cover this UTC hour and the one before."""
    hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    recently = TimeSpan(hour - timedelta(hours=1), hour + timedelta(hours=1))
    sums = sum_by_provider(list(states), None, recently, ["lateness"])
    recent = {id: Totals.of(each.values()) for id, each in sums.items()}
    found = [*_check_processes(), *_check_our_timing(reader, Totals.of(recent.values()))]
    for each in metrics:
        found += _check_server(reader, each, states[each.entry.pk], recent[each.entry.pk])
    found += [*_check_maintenance(reader), *(_check_pending_decisions(reader) if reader.organizes else [])]
    return sorted(found, key=lambda warning: TONES.index(warning.tone))


def _check_processes() -> Iterator[DashboardWarning]:
    for role in read_role_health():
        if not role.working:
            since = f"It last worked at {instant(role.last_at)}." if role.last_at else "It has not started."
            effect = _EFFECTS_OF_STOPPED_PROCESS[role.role]
            detail = f"{since} {effect} No server is blamed for time that we do not monitor."
            yield DashboardWarning("bad", "process", f"The metaserver's {role.role} is not working", detail)


def _check_our_timing(reader: ResultsReader, recent: Totals) -> Iterator[DashboardWarning]:
    if not reader.organizes:
        return
    if recent.requests >= MIN_REQUESTS_TO_WARN and (late := recent.lateness.percentile(99) or 0) > MAX_LATENESS_P99:
        detail = f"Recently, our lateness was {format_duration(late)} at p99. Stop other programs, or lower the load."
        yield DashboardWarning("warning", "lateness", "We are sending requests late", detail, "#health")
    if void := recent.outcomes.get("void"):
        detail = f"Of {count(recent.requests)} recent ones. They count against no server."
        title = f"{count(void)} {'request was' if void == 1 else 'requests were'} excluded"
        yield DashboardWarning("warning", "void", title, detail, "#health")


def _check_server(
    reader: ResultsReader, metrics: Metrics, state: ServerState, recent: Totals
) -> Iterator[DashboardWarning]:
    entry, slug = metrics.entry, reader.challenge.slug
    name, page = entry.server.name, reverse("server", args=[slug, entry.pk])
    log = f"{reverse('incident-log', args=[slug])}?server={entry.pk}"
    counted, answered = recent.requests - recent.outcomes.get("void", 0), recent.outcomes.get("answered", 0)
    detail = state.detail + (f", since {instant(state.since)}." if state.since else ".")
    if state.tone == "bad":
        yield DashboardWarning("bad", "down", f"{name} is down", detail, log, entry.pk)
    elif state.tone == "warning" and entry.state != Entry.State.ONLINE:
        detail = f"{entry.decision_reason if entry.state == Entry.State.SUSPENDED else ''} Its requests are skipped."
        yield DashboardWarning("warning", entry.state, f"{name} is {entry.state}", detail.strip(), page, entry.pk)
    elif state.tone == "warning":
        yield DashboardWarning("bad", "silent", f"{name} is not answering", detail, log, entry.pk)
    elif counted >= MIN_REQUESTS_TO_WARN and answered / counted < MIN_ANSWERED_SHARE:
        detail = f"It answered {format_share(answered / counted)} of {count(counted)} recent requests."
        yield DashboardWarning("warning", "failing", f"{name} is failing requests", detail, log, entry.pk)
    if state.tone != "idle" and not terms.may_send_texts(reader.challenge, entry.server.team_id):
        title, url = f"{name} gets no requests", reverse("terms", args=[slug])
        yield DashboardWarning("warning", "terms", title, terms.NOT_ACCEPTED_BY_TEAM, url, entry.pk)
    if metrics.figures["caching"] == "caching":
        yield DashboardWarning(
            "warning", "caching", f"{name} answers from a cache", "It is not ranked.", page, entry.pk
        )


def _check_maintenance(reader: ResultsReader) -> Iterator[DashboardWarning]:
    now = timezone.now()
    near = find_challenge_gaps(reader.challenge).filter(ends_at__gt=now, starts_at__lt=now + MAINTENANCE_NOTICE)
    for gap in near.filter(reason=Gap.Reason.MAINTENANCE):
        title = "Maintenance is under way" if gap.starts_at <= now else "Maintenance is planned"
        period = f"{instant(gap.starts_at, 'minutes')} to {instant(gap.ends_at, 'minutes')}"
        yield DashboardWarning("info", "maintenance", title, f"{period}: {gap.note}")
    if is_recounting(reader.challenge):
        yield DashboardWarning(
            "info", "recount", "The results are being recomputed", "They may change until that ends."
        )


def _check_pending_decisions(reader: ResultsReader) -> Iterator[DashboardWarning]:
    challenge, undecided = reader.challenge, {"approved_at": None, "declined_at": None}
    waiting = {
        "team": challenge.participations.filter(**undecided),
        "server": challenge.entries.filter(**undecided, withdrawn_at=None),
        "entity type": EntityType.objects.filter(accepted=False, proposed_by__participations__challenge=challenge),
    }
    for what, rows in waiting.items():
        if number := rows.count():
            title = f"{count(number)} {what}{' awaits' if number == 1 else 's await'} approval"
            yield DashboardWarning("info", "approval", title, url=reverse("admissions", args=[challenge.slug]))
    paused = Window.objects.filter(phase__in=challenge.phases.exclude(ends_at__lt=timezone.now()), paused=True)
    for slug in paused.order_by("slug").values_list("slug", flat=True):
        url = reverse("setup", args=[challenge.slug])
        yield DashboardWarning("info", "paused", f"The window {slug} is paused", url=url)
