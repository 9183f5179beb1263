"""The organizers' and the teams' dashboards. Each page polls its own URL to refresh its metrics and charts."""

from typing import Any

from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render

from challenges.access import (
    SignedInRequest,
    challenges_visible_to,
    is_member,
    open_challenge,
    open_participation,
    organizes,
    participations_visible_to,
)
from common.tables import Table
from evaluation.access import Reader
from evaluation.dashboard.charts import charts_of, response_time_over_time, times_over_time
from evaluation.dashboard.own_health import own_health
from evaluation.dashboard.server_states import State, states_of
from evaluation.dashboard.warnings import concerns
from evaluation.forms.selection import Selection, SelectionForm
from evaluation.leaderboard import downloads
from evaluation.leaderboard.columns import MEASURES, measures
from evaluation.leaderboard.table import in_order
from evaluation.performance.metrics import Metrics, Scope, metrics_of
from evaluation.views.common import grid, refreshing, refusing_bad_queries
from scheduler.access import incidents_visible_to
from scheduler.models import Watch
from scheduler.planning.agenda import agenda
from servers.access import open_entry
from servers.models import Entry
from textmining.measurement.totals import OUTCOMES, Totals
from textmining.providers import PROVIDERS

RECENT_INCIDENTS = 8
_GROUPS = {
    "Requests": measures("requests answered_share"),
    "Speed": measures("art median p95 p99 mtdv mtsa"),
    "Annotations": measures("mad"),
    "Reliability": measures("outages mtbf mttr availability"),
}
_OUTCOMES = measures(OUTCOMES)
_BY_PROVIDER = [
    *measures("provider"),
    MEASURES["answered_share"]._replace(label="Answered share"),
    *measures("median art mad mtdv mtsa"),
    *_OUTCOMES,
]


def _page(request: SignedInRequest, reader: Reader, entries: QuerySet[Entry]) -> dict[str, Any]:
    phases, sort = reader.phases(), request.GET.get("sort") or "name"
    selection = SelectionForm({"phase": request.GET.get("phase", "")}, phases).selection()
    metrics = metrics_of(entries, selection.scope, ["times", "lateness"])
    states = states_of(each.entry for each in metrics)
    rows = [{"id": each.entry.pk, "linked": True, "unranked": None} | each.figures for each in metrics]
    return {
        "challenge": reader.challenge,
        "selection": selection,
        "phases": phases,
        "metrics": metrics,
        "concerns": concerns(reader, metrics, states),
        "everything": Totals.of(each.overall for each in metrics).figures(),
        "up": sum(state.tone == "good" for state in states.values()),
        "approved": sum(bool(each.entry.approved_at) for each in metrics),
        "grid": grid(
            _GROUPS, in_order(rows, sort, among=[column for group in _GROUPS.values() for column in group]), sort
        ),
        "outcomes": _OUTCOMES,
        "servers": [_described(each, states[each.entry.pk]) for each in metrics],
        "charts": [] if refreshing(request, "live") else charts_of(metrics, selection),
        "incidents": incidents_visible_to(request.user).filter(entry__in=list(states))[:RECENT_INCIDENTS],
        "agenda": agenda(reader.challenge),
        "judged_until": Watch.watermark(),
    }


def _described(metrics: Metrics, state: State) -> dict[str, Any]:
    rows = [figures | {"provider": PROVIDERS[name]} for name, figures in metrics.figures["providers"].items()]
    return {
        "entry": metrics.entry,
        "state": state,
        "counts": [metrics.figures[outcome] for outcome in OUTCOMES],
        "providers": Table(f"providers-{metrics.entry.pk}", "By provider", _BY_PROVIDER, rows),
    }


def _respond(request: SignedInRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    if name := request.GET.get("chart"):
        return downloads.chart_file(context["charts"], name, context["challenge"], context["selection"])
    return render(request, "evaluation/charts.html" if refreshing(request, "charts") else template, context)


@refusing_bad_queries
def dashboard(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_visible_to(request.user), slug)
    participations = participations_visible_to(request.user).filter(challenge=challenge).order_by("team__name")
    if not organizes(request.user, challenge):
        return redirect("team-dashboard", slug, participations[0].team_id)
    reader = Reader(challenge, request.user, organizes=True)
    context = _page(request, reader, reader.own_entries().filter(declined_at=None))
    teams = [each.entry.server.team_id for each in context["metrics"]]
    admitted = participations.exclude(approved_at=None).select_related("team").annotate(members=Count("team__members"))
    context |= {
        "participants": [(each.team, each.members, teams.count(each.team_id)) for each in admitted],
        "health": own_health(challenge, context["metrics"]),
    }
    return _respond(request, "evaluation/dashboard.html", context)


@refusing_bad_queries
def team_dashboard(request: SignedInRequest, slug: str, team_id: int) -> HttpResponse:
    participation = open_participation(request.user, slug, team_id)
    reader = Reader(participation.challenge, request.user)
    context = _page(request, reader, reader.own_entries().filter(server__team=team_id))
    context |= {"team": participation.team, "member": is_member(request.user, participation.team)}
    return _respond(request, "evaluation/team_dashboard.html", context)


@refusing_bad_queries
def response_times(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    """Render the chart of response times, which the server's page loads as a fragment."""
    entry = open_entry(request.user, slug, entry_id)
    step, sums = times_over_time(entry, request.GET.get("step", ""))
    chart = response_time_over_time(entry, step, sums)
    if name := request.GET.get("chart"):
        return downloads.chart_file([chart], name, entry.challenge, Selection(Scope()))
    return render(request, "evaluation/response_times.html", {"chart": chart, "step": step})
