"""Forms for a challenge's settings, phases, organizers, windows, servers, declared periods and audit log."""

from typing import Any

from django import forms

from challenges.models import AuditEvent, Challenge, Phase, Team
from common.time_fields import DurationField, InstantField
from common.time_zones import zone_choices
from organizer import corpora, entries
from organizer.forms.base import Form, make_model_field, make_slug_field
from scheduler.models import MAX_BATCH, MAX_BURST, MAX_RATE, Window
from servers.forms import ServerForm
from servers.models import Entry
from textmining.measurement.load_plan import PATTERNS

PHASE_KINDS = {Phase.Kind.PRACTICE: "Practice", Phase.Kind.TEST: "Test", Phase.Kind.POST: "Post-challenge"}
_PATTERN_LABELS = {
    "regular": "evenly spaced",
    "irregular": "at random (Poisson)",
    "burst": "in bursts",
    "ramp": "rising",
}
_WINDOW_FIELD_GROUPS = (
    ("What", ("slug", "phase", "datasets")),
    ("When", ("starts_at", "duration", "repeat")),
    ("How much", ("pattern", "rate", "burst_size", "ramp_from", "batch_min", "batch_max")),
    ("Fairness", ("canaries", "seed")),
)
_KEEP_HINT = "Leave it empty to keep the team's value."


class ChallengeForm(Form):
    name = make_model_field(Challenge, "name")
    slug = make_slug_field()
    timezone = forms.ChoiceField(
        label="Time zone",
        choices=zone_choices,
        help_text="You type times in this zone, and windows repeat by its clock.",
    )
    description = make_model_field(Challenge, "description", widget=forms.Textarea({"rows": 6}))
    terms = make_model_field(Challenge, "terms", label="Terms for the data", widget=forms.Textarea({"rows": 3}))
    deadline = DurationField(help_text="The time that a server has to answer: 0.1 s to 1 h.")
    heartbeat = DurationField(
        label="Health check interval", help_text="The time between checks that a server is up: 1 s to 1 h."
    )
    max_open_requests = make_model_field(Challenge, "max_open_requests", label="Maximum open requests")
    minimum_recall = make_model_field(Challenge, "minimum_recall")
    accepts_teams = make_model_field(Challenge, "accepts_teams", label="Teams may ask to join")
    public = make_model_field(Challenge, "public", label="Public front page")


class PhaseForm(Form):
    slug = make_slug_field()
    kind = forms.ChoiceField(choices=list(PHASE_KINDS.items()))

    def __init__(self, data: Any, challenge: Challenge) -> None:
        super().__init__(data)
        zone, no_end = challenge.zone, "Leave it empty for a phase with no end. Windows run only within their phase."
        self.fields["starts_at"] = InstantField(
            zone, "Starts", required=False, help_text="Leave it empty to start now."
        )
        self.fields["ends_at"] = InstantField(zone, "Ends", closing=True, required=False, help_text=no_end)


class OrganizerForm(Form):
    email = forms.EmailField(label="E-mail address", max_length=254)


class DeclaredPeriodForm(Form):
    def __init__(self, data: Any, challenge: Challenge, kind: str, initial: dict[str, Any]) -> None:
        super().__init__(data, prefix=kind, initial=initial)
        self.fields["starts_at"] = InstantField(
            challenge.zone, "From", help_text="Enter a date and time, or the word now."
        )
        self.fields["ends_at"] = InstantField(challenge.zone, "Until", closing=True)
        self.fields["reason"] = forms.CharField(max_length=500, help_text="The teams read it.")


class AuditFilterForm(forms.Form):
    kind = forms.ChoiceField(label="About", required=False)
    via = forms.ChoiceField(label="Done by", required=False, choices=[("", "any means"), *AuditEvent.Via.choices])
    text = forms.CharField(label="Name, person or reason", required=False, max_length=200)


class WindowForm(Form):
    slug = make_slug_field()
    duration = DurationField(label="Duration", initial=3600, help_text="Such as 45 s, 1 h 30 min or 2 days.")
    repeat = forms.CharField(
        max_length=120,
        required=False,
        help_text=(
            "A cron expression (minute, hour, day, month, weekday), such as 0 9 * * 1-5 for 09:00 on weekdays. "
            "Leave it empty to run once."
        ),
    )
    pattern = forms.ChoiceField(choices=[(name, f"{name}: {_PATTERN_LABELS.get(name, name)}") for name in PATTERNS])
    rate = forms.FloatField(
        label="Requests a second",
        initial=0.1,
        help_text=f"The rate for each server, up to {MAX_RATE}. 0.1 is one request every 10 seconds.",
    )
    burst_size = forms.IntegerField(
        label="Requests in a burst", help_text=f"Only for the burst pattern. Up to {MAX_BURST}."
    )
    ramp_from = forms.FloatField(
        label="Rate at the start", help_text="Only for the ramp pattern, in requests a second."
    )
    batch_min = forms.IntegerField(label="Minimum documents per request")
    batch_max = forms.IntegerField(label="Maximum documents per request", help_text=f"Up to {MAX_BATCH:,}.")
    canaries = forms.FloatField(
        label="Share of cache probes",
        help_text="From 0 to 1. A cache probe is a request whose text we change, to detect a server that caches.",
    )
    seed = forms.IntegerField(
        required=False,
        help_text="It decides the order of the documents, so keep it secret. Leave it empty for a random one.",
    )

    def __init__(self, data: Any, challenge: Challenge, window: Window) -> None:
        super().__init__(data)
        self.phases = {phase.slug: phase for phase in challenge.phases.order_by("starts_at")}
        current = corpora.get_datasets(challenge).filter(replaced_by=None).order_by("slug")
        self.datasets = {dataset.slug: dataset for dataset in current}
        self.fields["starts_at"] = InstantField(
            challenge.zone,
            "Starts",
            required=False,
            help_text="Leave it empty to start now, or when the phase starts if that is later.",
        )
        self.set_initial(window)
        public = [each for each in current if not each.blinded]
        chosen = [each.slug for each in (window.datasets.all() if window.pk else public[:1])]
        self.fields["phase"] = forms.TypedChoiceField(
            choices=[(slug, slug) for slug in self.phases],
            coerce=self.phases.get,
            initial=window.phase.slug if window.pk else None,
        )
        self.fields["datasets"] = forms.TypedMultipleChoiceField(
            label="Datasets",
            coerce=self.datasets.get,
            choices=[
                (each.slug, f"{each.slug} ({each.corpus.size:,} documents{', blinded' if each.blinded else ''})")
                for each in current
            ],
            help_text="Servers get the texts of every dataset that you choose, even of a blinded one.",
            widget=forms.CheckboxSelectMultiple,
            initial=chosen,
        )
        if not window.pk:
            self.fields["seed"].initial = None

    def groups(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [(title, [self[name] for name in names if name in self.fields]) for title, names in _WINDOW_FIELD_GROUPS]


class EntryForm(ServerForm):
    """The team's server form, for an organizer. The team's private values can be replaced, but are never shown."""

    api_key = forms.CharField(label="API key", max_length=128, required=False)
    secret = forms.CharField(max_length=128, required=False)
    baseline = forms.BooleanField(required=False, help_text="The results mark it as a baseline to compare others with.")

    def __init__(self, data: Any, entry: Entry | None) -> None:
        super().__init__(data, entry.server.team if entry else Team(pk=0), entry.server if entry else None)
        self.initial.update(custom_parameters="", baseline=bool(entry and entry.baseline))
        hint = _KEEP_HINT if entry else ""
        self.fields["custom_parameters"].help_text = f"A JSON object sent with every call. {hint}"
        for key in entries.KEYS:
            self.fields[key].help_text = _KEEP_HINT if entry else "Leave it empty to generate one."
        if entry is None:
            self.fields["team"] = forms.CharField(
                max_length=120, help_text="The name of a team in this challenge, or of a new team."
            )

    def clean(self) -> dict[str, Any]:
        left_empty = [name for name in (*entries.KEYS, "custom_parameters") if not self.data.get(name, "").strip()]
        return {name: value for name, value in super().clean().items() if name not in left_empty}

    def groups(self) -> Any:
        team = [("Team", [self["team"]])] if "team" in self.fields else []
        keys = [self[key] for key in entries.KEYS]
        return [*team, ("In the results", [self["baseline"]]), *super().groups(), ("Keys", keys)]
