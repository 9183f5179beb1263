from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from challenges.access import SignedInRequest, open_participation
from challenges.rate_limits import RateLimited
from common.form_errors import refusals_on, submitted
from documents.models import CorpusMember, Dataset
from evaluation.trials import control
from evaluation.trials.models import Trial
from evaluation.trials.report import as_text, report_of
from servers.access import entries_visible_to
from servers.models import Entry
from servers.registry import current_versions
from textmining.protocols.bioc import CATEGORIES

SHOWN_TRIALS, SHOWN_IDS = 15, 3


class TrialForm(forms.Form):
    document = forms.CharField(label="Document id", max_length=200)
    server = forms.TypedChoiceField(coerce=int)
    category = forms.ChoiceField(required=False)
    corpus = forms.ChoiceField(label="Learning corpus", required=False)

    def __init__(self, data: Any, initial: Any, services: dict[Entry, list[str]], datasets: list[Dataset]) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        categories = dict.fromkeys([*CATEGORIES.values(), *(name for types in services.values() for name in types)])
        choices: dict[str, list[tuple[Any, str]]] = {
            "server": [(entry.pk, f"{entry.server.name} ({', '.join(types)})") for entry, types in services.items()],
            "category": [("", "The server's own"), *((name, name) for name in categories)],
            "corpus": [("", "Any"), *((each.slug, each.slug) for each in datasets)],
        }
        for name, listed in choices.items():
            self.fields[name].choices = listed  # type: ignore[attr-defined]
        first = CorpusMember.objects.filter(corpus__in=[each.corpus_id for each in datasets[:1]]).order_by("position")
        examples = first.values_list("document__source_id", flat=True)[:SHOWN_IDS]
        self.fields["document"].help_text = f"Such as {', '.join(examples)}."


def testing(request: SignedInRequest, slug: str, team_id: int) -> HttpResponse:
    joined = open_participation(request.user, slug, team_id)
    challenge, own = joined.challenge, entries_visible_to(request.user).filter(server__team=team_id)
    entries = {each.pk: each for each in own.filter(challenge=challenge).select_related("server").order_by("pk")}
    versions = current_versions([each.server_id for each in entries.values()])
    services = {each: used.types for each in entries.values() if (used := versions[each.server_id]).protocol == "bioc"}
    datasets = control.learning_sets(request.user, challenge)
    form = TrialForm(submitted(request), request.GET.dict(), services, datasets)
    if form.is_valid():
        given = form.cleaned_data
        try:
            with refusals_on(form):
                asked = given["document"], given["category"], given["corpus"]
                return redirect("trial", slug, control.start_trial(request.user, entries[given["server"]], *asked).pk)
        except RateLimited as error:
            form.add_error(None, str(error))
    earlier = control.trials_visible_to(request.user, challenge).filter(request__entry__in=entries).order_by("-pk")
    context = {"challenge": challenge, "team": joined.team, "form": form, "services": services, "datasets": datasets}
    return render(request, "trials/testing.html", context | {"trials": earlier[:SHOWN_TRIALS]})


def trial(request: SignedInRequest, slug: str, request_id: int) -> HttpResponse:
    shown = control.open_trial(request.user, slug, request_id)
    context = {"challenge": shown.dataset.task.challenge, "trial": shown, "text": shown.document.served()}
    return render(request, "trials/report.html", context | {"report": report_of(shown)})


def text_of(shown: Trial) -> HttpResponse:
    return HttpResponse(as_text(report_of(shown)), content_type="text/plain; charset=utf-8")


def trial_text(request: SignedInRequest, slug: str, request_id: int) -> HttpResponse:
    return text_of(control.open_trial(request.user, slug, request_id))


urlpatterns = [
    path("teams/<int:team_id>/testing/", testing, name="testing"),
    path("testing/<int:request_id>/", trial, name="trial"),
    path("testing/<int:request_id>/text/", trial_text, name="trial-text"),
]
