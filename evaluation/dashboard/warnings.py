"""Lists the warnings at the top of a dashboard, the most serious first."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from django.urls import reverse
from django.utils import timezone

from common.templatetags.figures import count, duration, instant, share
from evaluation.access import ResultsReader
from evaluation.dashboard.server_states import ServerState
from evaluation.performance.declared_periods import is_recounting
from evaluation.performance.metrics import Metrics
from evaluation.performance.rollups import sum_by_provider
from scheduler.models import Gap, Window
from scheduler.results.gaps import find_challenge_gaps
from scheduler.runtime.health import read_role_health
from servers.models import EntityType, Entry
from textmining.measurement.reliability import TimeSpan
from textmining.measurement.totals import Totals

MAX_LATENESS_P99 = 0.1
MIN_ANSWERED_SHARE, MIN_REQUESTS_TO_WARN = 0.95, 10
MAINTENANCE_NOTICE = timedelta(days=3)
TONES = ("bad", "warning", "info")
_EFFECTS_OF_STOPPED_PROCESS = {
    "gateway": "Servers cannot fetch documents or call back.",
    "dispatcher": "No request or heartbeat is being sent.",
    "beat": "No request is being planned.",
    "worker": "Figures stand still, and catch up when it returns.",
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
    found = [*_check_processes(), *_check_our_timing(reader, Totals.of(recent.values()), recently.starts_at)]
    for each in metrics:
        found += _check_server(reader, each, states[each.entry.pk], recent[each.entry.pk], recently.starts_at)
    found += [*_check_maintenance(reader), *(_check_pending_decisions(reader) if reader.organizes else [])]
    return sorted(found, key=lambda concern: TONES.index(concern.tone))


def _check_processes() -> Iterator[DashboardWarning]:
    for role in read_role_health():
        if not role.working:
            since = f"It last worked at {instant(role.last_at)}." if role.last_at else "It has not started."
            detail = (
                f"{since} {_EFFECTS_OF_STOPPED_PROCESS[role.role]} No server is blamed for time that we do not observe."
            )
            yield DashboardWarning("bad", "process", f"The metaserver's {role.role} is not working", detail)


def _check_our_timing(reader: ResultsReader, recent: Totals, since: datetime) -> Iterator[DashboardWarning]:
    if not reader.organizes:
        return
    if (late := recent.lateness.percentile(99) or 0) > MAX_LATENESS_P99:
        detail = f"Our lateness since {instant(since, 'minutes')} is {duration(late)} at p99. Lower the load."
        yield DashboardWarning("warning", "lateness", "We are sending requests late", detail, "#health")
    if void := recent.outcomes.get("void"):
        detail = f"Of {count(recent.requests)} since {instant(since, 'minutes')}. They count against no server."
        title = f"{count(void)} {'request was' if void == 1 else 'requests were'} void"
        yield DashboardWarning("warning", "void", title, detail, "#health")


def _check_server(
    reader: ResultsReader, metrics: Metrics, state: ServerState, recent: Totals, since: datetime
) -> Iterator[DashboardWarning]:
    entry, slug = metrics.entry, reader.challenge.slug
    name, page = entry.server.name, reverse("server", args=[slug, entry.pk])
    log = f"{reverse('incident-log', args=[slug])}?server={entry.pk}"
    judged, answered = recent.requests - recent.outcomes.get("void", 0), recent.outcomes.get("answered", 0)
    detail = state.detail + (f", since {instant(state.since)}." if state.since else ".")
    if state.tone == "bad":
        yield DashboardWarning("bad", "down", f"{name} is down", detail, log, entry.pk)
    elif state.tone == "warning" and entry.state != Entry.State.ONLINE:
        detail = f"{entry.decision_reason if entry.state == Entry.State.SUSPENDED else ''} Its requests are skipped."
        yield DashboardWarning("warning", entry.state, f"{name} is {entry.state}", detail.strip(), page, entry.pk)
    elif state.tone == "warning":
        yield DashboardWarning("bad", "silent", f"{name} is not answering", detail, log, entry.pk)
    elif judged >= MIN_REQUESTS_TO_WARN and answered / judged < MIN_ANSWERED_SHARE:
        detail = f"It answered {share(answered / judged)} of {count(judged)} since {instant(since, 'minutes')}."
        yield DashboardWarning("warning", "failing", f"{name} is failing requests", detail, log, entry.pk)
    if metrics.figures["caching"] == "caching":
        yield DashboardWarning("warning", "caching", f"{name} was caught caching", "It is not ranked.", page, entry.pk)


def _check_maintenance(reader: ResultsReader) -> Iterator[DashboardWarning]:
    now = timezone.now()
    near = find_challenge_gaps(reader.challenge).filter(ends_at__gt=now, starts_at__lt=now + MAINTENANCE_NOTICE)
    for gap in near.filter(reason=Gap.Reason.MAINTENANCE):
        title = "Maintenance is under way" if gap.starts_at <= now else "Maintenance is planned"
        period = f"{instant(gap.starts_at, 'minutes')} to {instant(gap.ends_at, 'minutes')}"
        yield DashboardWarning("info", "maintenance", title, f"{period}: {gap.note}")
    if is_recounting(reader.challenge):
        yield DashboardWarning("info", "recount", "Figures are being recounted", "They may change until that ends.")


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
        yield DashboardWarning(
            "info", "paused", f"The window {slug} is paused", url=reverse("setup", args=[challenge.slug])
        )
