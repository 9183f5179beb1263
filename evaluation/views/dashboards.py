"""The organizers' and the teams' dashboards, and the panels of a server's page.

A dashboard polls its own URL to refresh its metrics and charts.
"""

from datetime import datetime
from typing import Any

from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from challenges.access import (
    SignedInRequest,
    challenges_visible_to,
    is_member,
    is_organizer_of,
    open_challenge,
    open_participation,
    participations_visible_to,
)
from challenges.models import Phase
from common.tables import Table
from evaluation.access import ResultsReader
from evaluation.dashboard import status
from evaluation.dashboard.charts import draw_charts, draw_recent_activity, draw_response_time_over_time
from evaluation.dashboard.time_steps import MAX_STEPS
from evaluation.forms import SelectionForm
from evaluation.leaderboard import downloads
from evaluation.leaderboard.columns import METRIC_COLUMNS, drop_empty_token_column, get_columns
from evaluation.leaderboard.table import sort_rows
from evaluation.live.standings import list_server_scores
from evaluation.performance.cache_verdicts import summarize_canaries
from evaluation.performance.metrics import HOUR, Metrics, Scope, Selection, find_days_with_requests, read_metrics
from evaluation.performance.rollups import sum_by_provider
from evaluation.views.common import build_grid, is_refreshing, refuse_bad_queries
from scheduler.access import incidents_visible_to
from scheduler.models import Watermark
from scheduler.planning.agenda import list_window_statuses
from scheduler.results.incidents import SAME_INCIDENT_WITHIN
from servers.access import open_entry
from servers.models import Entry
from textmining.measurement.canaries import EVIDENCE, FINDINGS_FOR_A_VERDICT
from textmining.measurement.reliability import ALL_TIME
from textmining.measurement.speed_by_load import summarize_loads
from textmining.measurement.totals import OUTCOMES, Totals
from textmining.protocols import list_scoring_kinds
from textmining.providers import PROVIDERS
from textmining.tasks.mentions import Mentions

RECENT_INCIDENTS = 8
_GROUPS = {
    "Requests": get_columns("requests answered_share"),
    "Speed": get_columns("art median p95 p99 mtdv mtsa tokens_per_document"),
    "Annotations": get_columns("mad"),
    "Reliability": get_columns("outages mtbf mttr availability"),
}
_OUTCOMES = get_columns(OUTCOMES)
_BY_PROVIDER = [
    *get_columns("provider"),
    METRIC_COLUMNS["answered_share"]._replace(label="Answered share"),
    *get_columns("median art mad mtdv mtsa"),
    *_OUTCOMES,
]


def _build_context(request: SignedInRequest, reader: ResultsReader, entries: QuerySet[Entry]) -> dict[str, Any]:
    phases, sort = reader.phases(), request.GET.get("sort") or "name"
    selection = SelectionForm({"phase": request.GET.get("phase", "")}, phases).selection()
    metrics = read_metrics(entries, selection.scope, ["times", "lateness"])
    states = status.find_server_states(each.entry for each in metrics)
    rows = [{"id": each.entry.pk, "linked": True, "unranked": None} | each.figures for each in metrics]
    groups = _GROUPS | {"Speed": drop_empty_token_column(_GROUPS["Speed"], rows)}
    sortable = [column for group in groups.values() for column in group]
    return {
        "challenge": reader.challenge,
        "selection": selection,
        "phases": phases,
        "metrics": metrics,
        "concerns": status.list_warnings(reader, metrics, states),
        "everything": Totals.of(each.overall for each in metrics).figures(),
        "up": sum(state.tone == "good" for state in states.values()),
        "approved": sum(bool(each.entry.approved_at) for each in metrics),
        "grid": build_grid(groups, sort_rows(rows, sort, among=sortable), sort),
        "outcomes": _OUTCOMES,
        "servers": [_describe_server(each, states[each.entry.pk]) for each in metrics],
        "activity": draw_recent_activity(list(states)),
        "charts": [] if is_refreshing(request, "live") else draw_charts(metrics, selection),
        "incidents": incidents_visible_to(request.user).filter(entry__in=list(states))[:RECENT_INCIDENTS],
        "agenda": list_window_statuses(reader.challenge),
        "judged_until": Watermark.read(),
    }


def _describe_server(metrics: Metrics, state: status.ServerState) -> dict[str, Any]:
    rows = [figures | {"provider": PROVIDERS[name]} for name, figures in metrics.figures["providers"].items()]
    return {
        "entry": metrics.entry,
        "state": state,
        "counts": [metrics.figures[outcome] for outcome in OUTCOMES],
        "providers": Table(f"providers-{metrics.entry.pk}", "By document source", _BY_PROVIDER, rows),
    }


def _respond(request: SignedInRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    if name := request.GET.get("chart"):
        charts = draw_charts(context["metrics"], context["selection"], [name])
        return downloads.download_chart(charts, name, context["challenge"], context["selection"])
    return render(request, "evaluation/charts.html" if is_refreshing(request, "charts") else template, context)


@refuse_bad_queries
def dashboard(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_visible_to(request.user), slug)
    participations = participations_visible_to(request.user).filter(challenge=challenge).order_by("team__name")
    if not is_organizer_of(request.user, challenge):
        return redirect("team-dashboard", slug, participations[0].team_id)
    reader = ResultsReader(challenge, request.user, organizes=True)
    context = _build_context(request, reader, reader.own_entries().filter(declined_at=None))
    teams = [each.entry.server.team_id for each in context["metrics"]]
    admitted = participations.exclude(approved_at=None).select_related("team").annotate(members=Count("team__members"))
    context |= {
        "participants": [(each.team, each.members, teams.count(each.team_id)) for each in admitted],
        "health": status.summarize_own_health(challenge, context["metrics"]),
    }
    return _respond(request, "evaluation/dashboard.html", context)


@refuse_bad_queries
def team_dashboard(request: SignedInRequest, slug: str, team_id: int) -> HttpResponse:
    participation = open_participation(request.user, slug, team_id)
    reader = ResultsReader(participation.challenge, request.user)
    context = _build_context(request, reader, reader.own_entries().filter(server__team=team_id))
    context |= {"team": participation.team, "member": is_member(request.user, participation.team)}
    return _respond(request, "evaluation/team_dashboard.html", context)


@refuse_bad_queries
def response_times(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    """Render the chart of response times, which the server's page loads as a fragment."""
    entry = open_entry(request.user, slug, entry_id)
    chart = draw_response_time_over_time(entry, step := request.GET.get("step", ""))
    if name := request.GET.get("chart"):
        return downloads.download_chart([chart], name, entry.challenge, Selection())
    days = find_days_with_requests(entry.pk)
    is_long = days is not None and days.ends_at - days.starts_at > MAX_STEPS * HOUR
    return render(request, "evaluation/response_times.html", {"chart": chart, "step": step, "is_long": is_long})


def server_state(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    """Render the top of the server's page: whether it is up, its latest figures and its open incidents."""
    entry, now = open_entry(request.user, slug, entry_id), timezone.now()
    state = status.find_server_states([entry])[entry.pk]
    scope = Scope(since=now.replace(minute=0, second=0, microsecond=0) - HOUR)
    (metrics,) = read_metrics([entry], scope, ["times"])
    if not metrics.overall.requests:
        (metrics,) = read_metrics([entry], scope := Scope(), ["times"])
    incidents = incidents_visible_to(request.user).filter(entry=entry, last_at__gte=now - SAME_INCIDENT_WITHIN)
    context = {
        "challenge": entry.challenge,
        "state": state,
        "state_since": status.find_state_start(entry, state),
        "figures": metrics.figures,
        "figures_since": scope.since and max(scope.since, entry.approved_at or scope.since),
        "incidents": incidents[:RECENT_INCIDENTS],
        "open_for": SAME_INCIDENT_WITHIN.total_seconds(),
    }
    return render(request, "evaluation/server_state.html", context)


def _open_entry_and_phase(request: SignedInRequest, slug: str, entry_id: int) -> tuple[Entry, Phase | None]:
    entry = open_entry(request.user, slug, entry_id)
    form = SelectionForm({"phase": request.GET.get("phase", "")}, list(entry.challenge.phases.all()))
    return entry, form.selection().scope.phase


def caching(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry, phase = _open_entry_and_phase(request, slug, entry_id)
    canaries = summarize_canaries(entry, phase)
    evidence = [
        each | {"label": EVIDENCE[each["finding"]], "planned_at": datetime.fromisoformat(each["planned_at"])}
        for each in (canaries["evidence"] if canaries else ())
    ]
    context = {"entry": entry, "canaries": canaries, "evidence": evidence, "needed": FINDINGS_FOR_A_VERDICT}
    version = entry.server.current_version()
    context["unlocated"] = Mentions.name not in list_scoring_kinds(version.protocol, version.types, version.settings)
    return render(request, "evaluation/caching.html", context)


def load(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry, phase = _open_entry_and_phase(request, slug, entry_id)
    totals = Totals.of(sum_by_provider([entry.pk], phase, ALL_TIME, distributions=())[entry.pk].values())
    return render(request, "evaluation/load.html", {"load": summarize_loads(totals.loads)})


def quality(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry = open_entry(request.user, slug, entry_id)
    context = {"challenge": entry.challenge, "entry": entry, **list_server_scores(request.user, entry)}
    return render(request, "evaluation/quality.html", context)
