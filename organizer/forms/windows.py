"""The form for a window of scheduled load."""

from typing import Any

from django import forms

from challenges.models import Challenge
from common.time_fields import DurationField, InstantField
from organizer import corpora
from organizer.forms.base import SHORT_NAME, Form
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
        current = corpora.get_datasets(challenge).filter(replaced_by=None).order_by("slug")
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
                (each.slug, f"{each.slug} ({each.corpus.size:,} documents{', blinded' if each.blinded else ''})")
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
