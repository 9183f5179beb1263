"""The form for a dataset's settings."""

from typing import Any

from django import forms

from documents.models import Dataset
from organizer import class_maps
from organizer.forms.base import Form


class ClassesField(forms.CharField):
    widget = forms.Textarea({"rows": 5, "placeholder": "SYSTEMATIC, TRIVIAL = CHEMICAL"})

    def prepare_value(self, value: Any) -> Any:
        return class_maps.format_classes(value) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        return class_maps.read_classes(super().clean(value))


class DatasetForm(Form):
    split = forms.ChoiceField(label="Set", choices=Dataset.Split.choices)
    blinded = forms.BooleanField(
        required=False, help_text="Teams never get its gold, and get its texts only from the task's date for that."
    )
    classes = ClassesField(
        label="Classes and their entity types",
        required=False,
        max_length=50_000,
        help_text="A line for each entity type. * stands for every other class. A class left out is its own type.",
    )
    without_vocabulary = forms.BooleanField(label="Remove the vocabulary", required=False)
