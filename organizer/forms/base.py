"""The base class and the fields that the organizers' forms share."""

from typing import Any

from django import forms
from django.db.models import Model

from common.stale_edits import EditForm

SHORT_NAME: dict[str, Any] = {
    "label": "Short name",
    "max_length": 50,
    "help_text": "Letters, digits, - and _. It cannot change later.",
}


class Form(EditForm, forms.Form):
    def show(self, row: Model) -> None:
        """Use the row's values as the initial ones. The slug of a stored row cannot change, so its field is removed."""
        self.is_new = row.pk is None
        if row.pk:
            self.fields.pop("slug", None)
        for name, field in self.fields.items():
            if (value := getattr(row, name, None)) is not None:
                field.initial = value


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=500, required=False)
