"""The panels of a server's page that show its quality, whether it caches, and its speed under load."""

from datetime import datetime

from django.http import HttpResponse
from django.shortcuts import render

from challenges.access import SignedInRequest
from challenges.models import Phase
from evaluation.forms.selection import SelectionForm
from evaluation.live.server_quality import list_server_scores
from evaluation.performance.cache_verdicts import summarize_canaries
from evaluation.performance.rollups import sum_by_provider
from servers.access import open_entry
from servers.models import Entry
from textmining.measurement.canaries import EVIDENCE, FINDINGS_FOR_A_VERDICT
from textmining.measurement.reliability import ALL_TIME
from textmining.measurement.speed_by_load import summarize_loads
from textmining.measurement.totals import Totals
from textmining.protocols import list_scoring_kinds
from textmining.tasks.mentions import Mentions


def _open(request: SignedInRequest, slug: str, entry_id: int) -> tuple[Entry, Phase | None]:
    entry = open_entry(request.user, slug, entry_id)
    form = SelectionForm({"phase": request.GET.get("phase", "")}, list(entry.challenge.phases.all()))
    return entry, form.selection().scope.phase


def caching(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry, phase = _open(request, slug, entry_id)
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
    entry, phase = _open(request, slug, entry_id)
    totals = Totals.of(sum_by_provider([entry.pk], phase, ALL_TIME, distributions=())[entry.pk].values())
    return render(request, "evaluation/load.html", {"load": summarize_loads(totals.loads)})


def quality(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry = open_entry(request.user, slug, entry_id)
    context = {"challenge": entry.challenge, "entry": entry, **list_server_scores(request.user, entry)}
    return render(request, "evaluation/quality.html", context)
