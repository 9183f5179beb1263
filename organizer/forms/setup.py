"""Forms for a challenge's settings, phases, organizers and declared periods, and for filtering its audit log."""

from typing import Any

from django import forms

from challenges.models import AuditEvent, Challenge, Phase
from common.time_fields import DurationField, InstantField
from common.time_zones import zone_choices
from organizer.forms.base import SHORT_NAME, Form

PHASE_KINDS = {Phase.Kind.PRACTICE: "Practice", Phase.Kind.TEST: "Test", Phase.Kind.POST: "Post-challenge"}


class ChallengeForm(Form):
    name = forms.CharField(max_length=200)
    slug = forms.SlugField(**SHORT_NAME)
    timezone = forms.ChoiceField(
        label="Time zone", choices=zone_choices, help_text="In which you type times, and in which windows repeat."
    )
    description = forms.CharField(
        max_length=2000, required=False, widget=forms.Textarea({"rows": 3}), help_text="Shown to teams that may join."
    )
    deadline = DurationField(help_text="The time that a server has to answer: 0.1 s to 1 h.")
    heartbeat = DurationField(help_text="The time between checks that a server is up: 1 s to 1 h.")
    max_open_requests = forms.IntegerField(
        label="Open requests at most", help_text="For each server. Further requests are skipped, and count against it."
    )
    minimum_recall = forms.FloatField(
        help_text="0 to 1. A server below it is listed but not ranked. Without gold, this is the share of documents "
        "with a verified annotation."
    )
    accepts_teams = forms.BooleanField(
        label="Teams may ask to join", required=False, help_text="Lists the challenge on the home page."
    )


class PhaseForm(Form):
    slug = forms.SlugField(**SHORT_NAME)
    kind = forms.ChoiceField(choices=list(PHASE_KINDS.items()))

    def __init__(self, data: Any, challenge: Challenge) -> None:
        super().__init__(data)
        zone, no_end = challenge.zone, "Left empty: never. Windows run only within their phase."
        self.fields["starts_at"] = InstantField(zone, "Starts", required=False, help_text="Left empty: now.")
        self.fields["ends_at"] = InstantField(zone, "Ends", closing=True, required=False, help_text=no_end)


class OrganizerForm(Form):
    email = forms.EmailField(label="E-mail address", max_length=254)


class DeclaredPeriodForm(Form):
    def __init__(self, data: Any, challenge: Challenge, kind: str, initial: dict[str, Any]) -> None:
        super().__init__(data, prefix=kind, initial=initial)
        self.fields["starts_at"] = InstantField(challenge.zone, "From", help_text="A date and time, or: now")
        self.fields["ends_at"] = InstantField(challenge.zone, "Until", closing=True)
        self.fields["reason"] = forms.CharField(max_length=500, help_text="The teams read it.")


class AuditFilterForm(forms.Form):
    kind = forms.ChoiceField(label="About", required=False)
    via = forms.ChoiceField(label="Done by", required=False, choices=[("", "any means"), *AuditEvent.Via.choices])
    text = forms.CharField(label="Name, person or reason", required=False, max_length=200)
