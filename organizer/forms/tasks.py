"""The form for a task. Its scoring fields depend on the task's kind."""

from typing import Any

from django import forms

from challenges.access import SignedInRequest
from challenges.models import Task
from common.form_errors import submitted
from common.time_fields import InstantField
from evaluation.tasks.scoring_rules import MEASURES, OPTIONS
from organizer.forms.base import SHORT_NAME, Form
from textmining.scoring.options import COMPAT_OF, OFFICIAL_NAMES, OPTIONS_OF
from textmining.scoring.pipeline import SCORERS

_RESHOW = {"hx-get": "", "hx-select": "#scoring", "hx-target": "#scoring", "hx-swap": "outerHTML"}
_CHOICES = {
    "by": {"": "its identifier, or else its name", "identifier": "its identifier", "name": "its name"},
    "unanswered": {"": "as the rules do", "count": "count as empty answers", "skip": "are left out"},
    "subtasks": {"": "1", "12": "1 and 2", "13": "1 and 3", "123": "1, 2 and 3"},
}


def _option_field(name: str, kind: str) -> forms.Field:
    label = OPTIONS[name]
    if name == "compat":
        official = [(each, f"those of {OFFICIAL_NAMES[each]}, quirks included") for each in COMPAT_OF[kind]]
        return forms.ChoiceField(label=label, required=False, choices=[("", "every document counts"), *official])
    if name in _CHOICES:
        return forms.ChoiceField(label=label, required=False, choices=list(_CHOICES[name].items()))
    if name == "types":
        return forms.CharField(label=label, required=False, max_length=500, help_text="With commas. Left empty: all.")
    if name == "cutoff":
        return forms.IntegerField(label=label, required=False, min_value=1, help_text="Left empty: all.")
    return forms.BooleanField(label=label, required=False)


class TaskForm(Form):
    name = forms.CharField(max_length=200, required=False)
    slug = forms.SlugField(**SHORT_NAME)
    kind = forms.ChoiceField(choices=Task.Kind.choices, widget=forms.Select(_RESHOW), help_text="What is scored.")
    description = forms.CharField(
        max_length=10_000, required=False, widget=forms.Textarea({"rows": 4}), help_text="Shown to the teams."
    )
    run_limit = forms.IntegerField(required=False, help_text="Final runs that a team may submit to a blinded set.")
    allow_new_scores = forms.BooleanField(
        label="Give new scores on blinded gold after publication",
        required=False,
        help_text="New runs and server versions get the task's measure, rounded and rationed. Each score still tells "
        "a little about the gold, so leave this off if you will use it again.",
    )

    def __init__(self, request: SignedInRequest, task: Task) -> None:
        super().__init__(submitted(request))
        self._task, zone = task, task.challenge.zone
        asked = (submitted(request) or request.GET).get("kind", "")
        kind = asked if asked in SCORERS else task.kind
        for name, label, help_text in (
            ("starts_at", "Public sets open", "Left empty: as soon as the task is published."),
            ("test_starts_at", "Test texts are released", "Left empty: they stay secret, and only servers get them."),
            ("ends_at", "Deadline for final runs", "Left empty: when you publish the results."),
        ):
            self.fields[name] = InstantField(
                zone, label, closing=name == "ends_at", required=False, help_text=help_text
            )
        usual, *others = SCORERS[kind].measures
        measures = [("", MEASURES[usual]), *((each, MEASURES[each]) for each in others)]
        self.fields["measure"] = forms.ChoiceField(label="Runs rank by", required=False, choices=measures)
        self.show(task)
        self._options = [name for name in ("compat", *OPTIONS_OF[kind]) if name in OPTIONS]
        for name in self._options:
            self.fields[name] = _option_field(name, kind)
            value = task.options.get(name)
            self.fields[name].initial = ", ".join(value) if isinstance(value, list) else value
        self._unshown = {name: task.options[name] for name in {*OPTIONS_OF[kind]} - {*OPTIONS} if name in task.options}

    def groups(self) -> list[tuple[str, str, list[forms.BoundField]]]:
        names = {
            ("about", "What"): ["name", "slug", "kind", "description"],
            ("scoring", "Scoring"): ["measure", *self._options],
            ("dates", "Dates and runs"): ["starts_at", "test_starts_at", "ends_at", "run_limit", "allow_new_scores"],
        }
        return [(*group, [self[name] for name in listed if name in self.fields]) for group, listed in names.items()]

    def values(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        options = {name: value for name in self._options if (value := values.pop(name))}
        return values | {"options": self._unshown | options, "run_limit": self._run_limit(values["run_limit"])}

    def _run_limit(self, given: int | None) -> int:
        return self._task.run_limit if given is None else given
