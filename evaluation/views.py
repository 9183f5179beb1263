"""The dashboards. Each polls its own URL, and htmx swaps in the live part."""

from typing import Any

from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from challenges.access import (
    SignedInRequest,
    challenges_visible_to,
    is_member,
    open_challenge,
    open_participation,
    organizes,
    participations_visible_to,
)
from challenges.models import Challenge
from documents.providers import PROVIDERS
from evaluation.performance.metrics import Metrics, Scope, metrics_of
from evaluation.performance.totals import Totals
from evaluation.states import State, states_of
from scheduler.access import incidents_visible_to
from scheduler.agenda import agenda
from scheduler.health import role_health
from scheduler.models import Watch
from scheduler.observation import gaps_of, merged
from servers.access import entries_visible_to
from servers.models import EntityType, Entry

RECENT_INCIDENTS = 8
RECENT_GAPS = 3


def _figures(request: SignedInRequest, challenge: Challenge, entries: QuerySet[Entry]) -> dict[str, Any]:
    slug = request.GET.get("phase")
    phase = get_object_or_404(challenge.phases, slug=slug) if slug else None
    listed = list(entries.filter(challenge=challenge).select_related("server__team").order_by("server__name"))
    states, metrics = states_of(listed), metrics_of(listed, Scope(phase))
    return {
        "challenge": challenge,
        "phase": phase,
        "phases": challenge.phases.order_by("starts_at"),
        "metrics": metrics,
        "servers": [_described(each, states[each.entry.pk]) for each in metrics],
        "incidents": incidents_visible_to(request.user).filter(entry__in=listed)[:RECENT_INCIDENTS],
        "agenda": agenda(challenge),
        "judged_until": Watch.watermark(),
        "roles": (roles := role_health()),
        "healthy": all(role.working for role in roles),
    }


def _described(metrics: Metrics, state: State) -> dict[str, Any]:
    providers = [(PROVIDERS[name], figures) for name, figures in metrics.figures["providers"].items()]
    return {"entry": metrics.entry, "state": state, "figures": metrics.figures, "providers": providers}


def dashboard(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_visible_to(request.user), slug)
    participations = participations_visible_to(request.user).filter(challenge=challenge).order_by("team__name")
    if not organizes(request.user, challenge):
        return redirect("team-dashboard", slug, participations[0].team_id)
    context = _figures(request, challenge, entries_visible_to(request.user))
    everything = Totals.of(each.overall for each in context["metrics"])
    teams = [each.entry.server.team_id for each in context["metrics"]]
    gaps = merged(gaps_of(challenge).filter(starts_at__lte=timezone.now()))
    context |= {
        "participants": [
            (each.team, each.members, teams.count(each.team_id))
            for each in participations.select_related("team").annotate(members=Count("team__members"))
        ],
        "proposed_types": EntityType.objects.filter(accepted=False, proposed_by__in=participations.values("team")),
        "everything": everything.figures(),
        "lateness": {f"p{percent}": everything.lateness.percentile(percent) for percent in (50, 99)},
        "gap_count": len(gaps),
        "gaps": [(gap, (gap.ends_at - gap.starts_at).total_seconds()) for gap in reversed(gaps[-RECENT_GAPS:])],
    }
    return render(request, "evaluation/dashboard.html", context)


def team_dashboard(request: SignedInRequest, slug: str, team_id: int) -> HttpResponse:
    participation = open_participation(request.user, slug, team_id)
    entries = entries_visible_to(request.user).filter(server__team=team_id)
    context = _figures(request, participation.challenge, entries)
    context |= {"team": participation.team, "member": is_member(request.user, participation.team)}
    return render(request, "evaluation/team_dashboard.html", context)
