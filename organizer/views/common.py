"""What the organizers' pages share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Model

from challenges.access import SignedInRequest, challenges_organized_by, open_challenge
from challenges.models import Challenge
from common.form_errors import refusals_as_messages
from common.stale_edits import EditForm

SHORT_NAME: dict[str, Any] = {
    "label": "Short name",
    "max_length": 50,
    "help_text": "Letters, digits, - and _. It cannot change later.",
}


def organized(request: SignedInRequest, slug: str) -> Challenge:
    return open_challenge(challenges_organized_by(request.user), slug)


class Form(EditForm, forms.Form):
    def show(self, row: Model) -> None:
        """Start from a row's values. A stored row's short name is not offered."""
        self.is_new = row.pk is None
        if row.pk:
            self.fields.pop("slug", None)
        for name, field in self.fields.items():
            if (value := getattr(row, name, None)) is not None:
                field.initial = value


@contextmanager
def announcing(request: SignedInRequest, success: str) -> Iterator[None]:
    """For a button: the next page says that it worked, or why not."""
    with refusals_as_messages(request):
        yield
        messages.success(request, success)


class _Reason(forms.Form):
    reason = forms.CharField(max_length=500, required=False)


def reason_given(request: SignedInRequest) -> str:
    if not (form := _Reason(request.POST)).is_valid():
        raise ValidationError(form.errors["reason"].as_data())
    return str(form.cleaned_data["reason"])
