"""The form for a task. Its scoring fields depend on the task's kind."""

import json
import shlex
from contextlib import suppress
from typing import Any

from django import forms

from challenges.access import SignedInRequest
from challenges.models import Task
from common.form_errors import get_post_data
from common.stale_edits import is_unedited
from common.time_fields import InstantField
from organizer.forms.base import Form, make_model_field, make_slug_field
from textmining.scoring.options import TYPE_MAP, Option
from textmining.tasks import KINDS, list_kind_choices
from textmining.tasks.base import Layer, TaskKind

_RELOAD_SCORING = {"hx-get": "", "hx-select": "#scoring", "hx-target": "#scoring", "hx-swap": "outerHTML"}
# Each date's label, and what leaving it empty does.
_DATES = {
    "starts_at": ("Public datasets open", "open them as soon as the task is published"),
    "test_starts_at": ("Test texts are released", "keep them secret, so that only servers get them"),
    "ends_at": ("Deadline for final runs", "accept final runs until you publish the results"),
}


def _build_option_field(option: Option) -> forms.Field:
    if option.choices:
        others = [(value, label) for value, label in option.choices.items() if label != option.when_unset]
        return forms.ChoiceField(label=option.label, required=False, choices=[("", option.when_unset), *others])
    help_text = f"Default: {option.when_unset}." if option.when_unset else ""
    if option.type is list:
        help_text = f"Separate them with commas. {help_text}"
    field = {bool: forms.BooleanField, int: forms.IntegerField, float: forms.FloatField}.get(option.type)
    if field:
        return field(label=option.label, required=False, help_text=help_text)
    return forms.CharField(label=option.label, required=False, max_length=500, help_text=help_text)


def _list_options(kind: TaskKind) -> list[Option]:
    """Return the options that the form shows. The map of types is set with each dataset's classes."""
    options = [option for option in kind.options if option != TYPE_MAP]
    if not kind.official_scorers:
        return options
    rules = {name: f"those of {title}, quirks included" for name, title in kind.official_scorers.items()}
    return [Option("compat", "Rules", str, choices=rules, when_unset="every document counts"), *options]


class ExtraMeasuresField(forms.CharField):
    """One measure on each line: its name, a colon, the measure, and then its options."""

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(_write_extra_measure, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[dict[str, Any]]:
        return [_read_extra_measure(line) for line in super().clean(value).splitlines() if line.strip()]


def _write_extra_measure(extra: dict[str, Any]) -> str:
    words = [extra["measure"]]
    for name, value in extra["options"].items():
        is_plain = isinstance(value, str) and value[:1].isalpha()
        words.append(name if value is True else f"{name}={value if is_plain else json.dumps(value)}")
    return f"{extra['name']}: {shlex.join(words)}"


def _read_extra_measure(line: str) -> dict[str, Any]:
    name, _, rest = line.partition(":")
    try:
        measure, *words = shlex.split(rest)
    except ValueError:
        raise forms.ValidationError(f"{line!r} is not like: Any type: f1 ignore_types") from None
    options: dict[str, Any] = {}
    for word in words:
        option, has_value, value = word.removeprefix("--").partition("=")
        options[option] = value if has_value else True
        with suppress(ValueError, RecursionError):
            options[option] = json.loads(value)
    return {"name": name, "measure": measure, "options": options}


class TaskForm(Form):
    name = make_model_field(Task, "name")
    slug = make_slug_field()
    kind = forms.ChoiceField(
        choices=list_kind_choices, widget=forms.Select(_RELOAD_SCORING), help_text="What systems must predict."
    )
    description = make_model_field(Task, "description", widget=forms.Textarea({"rows": 4}))
    run_limit = make_model_field(Task, "run_limit", required=False)
    ranked_run = forms.ChoiceField(
        label="Which final run of a team ranks",
        required=False,
        choices=[("best", "The best"), ("last", "The last"), ("marked", "The one that the team marks")],
    )
    feedback_limit = make_model_field(Task, "feedback_limit", label="Scores a day on a blinded development dataset")
    given = forms.MultipleChoiceField(
        label="Given with the texts",
        required=False,
        choices=[(Layer.MENTIONS.value, "The gold's mentions")],
        widget=forms.CheckboxSelectMultiple,
        help_text="For relations, linking or labels. What the task scores is removed from them.",
    )
    extra_measures = ExtraMeasuresField(
        label="More measures to show",
        required=False,
        max_length=4000,
        widget=forms.Textarea({"rows": 3}),
        help_text="One on each line: a name, a colon, the measure, and all of its options. For example, "
        "“Any type: f1 ignore_types” or “With novelty: f1 compat=biored attribute=novel”.",
    )
    allow_new_scores = make_model_field(
        Task, "allow_new_scores", label="Give new scores on blinded gold after publication"
    )

    def __init__(self, request: SignedInRequest, task: Task) -> None:
        super().__init__(get_post_data(request))
        self._task, zone = task, task.challenge.zone
        sent = get_post_data(request) or request.GET
        # Unless the user chose a kind, show the stored one, which somebody else may have changed meanwhile.
        asked = "" if is_unedited(sent, "kind") else sent.get("kind", "")
        kind = KINDS.get(asked) or task.task_kind
        for name, (label, if_empty) in _DATES.items():
            hint = f"Leave it empty to {if_empty}."
            self.fields[name] = InstantField(zone, label, closing=name == "ends_at", required=False, help_text=hint)
        default, *others = kind.measures
        measures = [("", default.get_phrase()), *((each.name, each.get_phrase()) for each in others)]
        self.fields["measure"] = forms.ChoiceField(label="Runs rank by", required=False, choices=measures)
        self.set_initial(task)
        self._options = {option.name: option for option in _list_options(kind)}
        for name, option in self._options.items():
            self.fields[name] = _build_option_field(option)
            value = task.options.get(name)
            self.fields[name].initial = ", ".join(value) if isinstance(value, list) else value
        self._hidden_options = {TYPE_MAP.name: task.options.get(TYPE_MAP.name)} if kind.has_entity_types else {}

    def groups(self) -> list[tuple[str, str, list[forms.BoundField]]]:
        names = {
            ("about", "What"): ["name", "slug", "kind", "description"],
            ("scoring", "Scoring"): ["measure", *self._options, "extra_measures", "given"],
            ("dates", "Dates and runs"): [*_DATES, "run_limit", "ranked_run", "feedback_limit", "allow_new_scores"],
        }
        return [(*group, [self[name] for name in listed if name in self.fields]) for group, listed in names.items()]

    def get_values(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        for name in ("ranked_run", "run_limit"):
            if values[name] in ("", None):
                values[name] = getattr(self._task, name)
        options = {name: values.pop(name) for name in self._options}
        options = {name: value for name, value in options.items() if value != "" and value is not False}
        return values | {"options": self._hidden_options | options}
