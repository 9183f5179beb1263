"""A window's form, with the load that it would make beside it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest
from challenges.audit import on_page
from challenges.models import Challenge
from common import charts
from common.form_errors import refusals_on, submitted
from common.templatetags.figures import duration, trimmed
from common.time_fields import DurationField, InstantField
from organizer import corpora, windows
from organizer.load_preview import Preview, preview
from organizer.views.common import SHORT_NAME, Form, announcing, organized, reason_given
from scheduler.models import MAX_BATCH, MAX_BURST, MAX_RATE, Window
from textmining.measurement.load_plan import PATTERNS

_PATTERN_WORDS = {
    "regular": "evenly spaced",
    "irregular": "at random (Poisson)",
    "burst": "in bursts",
    "ramp": "rising",
}
_GROUPS = (
    ("What", ("slug", "phase", "datasets")),
    ("When", ("starts_at", "duration", "repeat")),
    ("How much", ("pattern", "rate", "burst_size", "ramp_from", "batch_min", "batch_max")),
    ("Fairness", ("canaries", "seed")),
)


class WindowForm(Form):
    slug = forms.SlugField(**SHORT_NAME)
    duration = DurationField(label="Length of a run", initial=3600, help_text="Such as 45 s, 1 h 30 min or 2 days.")
    repeat = forms.CharField(
        max_length=120,
        required=False,
        help_text="Cron: minute, hour, day, month, weekday. 0 9 * * 1-5 is 09:00 on weekdays. Left empty: once.",
    )
    pattern = forms.ChoiceField(choices=[(name, f"{name}: {_PATTERN_WORDS.get(name, name)}") for name in PATTERNS])
    rate = forms.FloatField(label="Requests a second", initial=0.1, help_text=f"To each server; {MAX_RATE} at most.")
    burst_size = forms.IntegerField(label="Requests in a burst", help_text=f"For bursts; {MAX_BURST} at most.")
    ramp_from = forms.FloatField(label="Rate at the start", help_text="For a ramp, in requests a second.")
    batch_min = forms.IntegerField(label="Documents a request, at least")
    batch_max = forms.IntegerField(label="Documents a request, at most", help_text=f"Up to {MAX_BATCH:,}.")
    canaries = forms.FloatField(label="Share of canaries", help_text="0 to 1. Their text changes, which shows caching.")
    seed = forms.IntegerField(
        required=False, help_text="Decides the documents' order; keep it secret. Left empty: random."
    )

    def __init__(self, data: Any, challenge: Challenge, window: Window) -> None:
        super().__init__(data)
        self.phases = {phase.slug: phase for phase in challenge.phases.order_by("starts_at")}
        current = corpora.datasets_of(challenge).filter(replaced_by=None).order_by("slug")
        self.datasets = {dataset.slug: dataset for dataset in current}
        self.fields["starts_at"] = InstantField(
            challenge.zone, "Starts", required=False, help_text="Left empty: at once, or when the phase starts."
        )
        self.show(window)
        public = [each for each in current if not each.blinded]
        chosen = [each.slug for each in (window.datasets.all() if window.pk else public[:1])]
        self.fields["phase"] = forms.ChoiceField(
            choices=[(slug, slug) for slug in self.phases], initial=window.phase.slug if window.pk else None
        )
        self.fields["datasets"] = forms.MultipleChoiceField(
            label="Corpora",
            choices=[
                (each.slug, f"{each.slug} ({each.corpus.size:,} documents{', blinded' * each.blinded})")
                for each in current
            ],
            help_text="Servers get the texts of every corpus that you choose, even of a blinded one.",
            widget=forms.CheckboxSelectMultiple,
            initial=chosen,
        )
        if not window.pk:
            self.fields["seed"].initial = None

    def clean_phase(self) -> object:
        return self.phases[self.cleaned_data["phase"]]

    def clean_datasets(self) -> object:
        return [self.datasets[slug] for slug in self.cleaned_data["datasets"]]

    def groups(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in names if name in self.fields]) for title, names in _GROUPS]


def _charts(load: Preview, challenge: Challenge) -> list[charts.Chart]:
    if not load.runs:
        return []
    offsets = [trimmed(duration(bar.offset)) for bar in load.first_run]
    note = f"Requests to each server in every {trimmed(duration(load.bar_seconds))}."
    values = {"Requests": [bar.requests for bar in load.first_run]}
    drawn = [charts.columns("run", "The next run", offsets, values, across="From", unit="requests", note=note)]
    if len(load.days) > 1:
        days, values = [f"{each.day:%d %b}" for each in load.days], {"Requests": [each.requests for each in load.days]}
        note = f"Requests to each server. Days are in {challenge.timezone} time."
        drawn.append(charts.columns("days", "By day", days, values, across="Day", unit="requests", note=note))
    return drawn


def edit_window(request: SignedInRequest, slug: str, window_slug: str | None = None) -> HttpResponse:
    challenge = organized(request, slug)
    window = get_object_or_404(windows.windows_of(challenge), slug=window_slug) if window_slug else Window()
    form, load = WindowForm(submitted(request), challenge, window), None
    if "preview" in request.POST:
        if "slug" in form.fields:
            form.fields["slug"].required = False
        if form.is_valid():
            with refusals_on(form):
                load = preview(challenge, window, windows.draft_window(challenge, window, form.cleaned_data))
    elif form.is_valid():
        with refusals_on(form):
            windows.save_window(challenge, window, form.cleaned_data, on_page(request.user, request.GET))
            messages.success(request, f"The window {window.slug} is saved.")
            return redirect("setup", slug)
    elif window.pk and not form.is_bound:
        load = preview(challenge, window, list(window.datasets.all()))
    context = {
        "challenge": challenge,
        "window_slug": window_slug,
        "paused": window.paused,
        "form": form,
        "load": load,
        "charts": _charts(load, challenge) if load else [],
    }
    return render(request, "organizing/window.html", context)


@require_POST
def pause(request: SignedInRequest, slug: str, window_slug: str, paused: bool) -> HttpResponse:
    window = get_object_or_404(windows.windows_of(organized(request, slug)), slug=window_slug)
    with announcing(request, f"The window {window.slug} {'pauses' if paused else 'resumes'} within a few seconds."):
        windows.pause(window, paused, on_page(request.user), reason_given(request))
    return redirect("setup", slug)


@require_POST
def delete_window(request: SignedInRequest, slug: str, window_slug: str) -> HttpResponse:
    window = get_object_or_404(windows.windows_of(organized(request, slug)), slug=window_slug)
    with announcing(request, f"The window {window.slug} is deleted."):
        windows.delete_window(window, on_page(request.user))
    return redirect("setup", slug)
