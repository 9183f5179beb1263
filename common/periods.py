"""Form fields and filters for the `since` and `until` parameters of pages and API routes."""

import re
from datetime import datetime
from typing import Any

import django_filters as filters
from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.text import capfirst

from common.time_parser import read_instant


class PeriodBoundField(forms.Field):
    """The start or end of a period. A time without an offset is in the current challenge's zone."""

    widget = forms.DateTimeInput({"type": "datetime-local"})

    def __init__(self, *, closing: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self._closing = closing

    def to_python(self, value: str | None) -> datetime | None:
        if not (text := (value or "").strip()):
            return None
        # A query string reads an offset's unescaped + as a space.
        text = re.sub(r"(\d:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text) if "T" in text else text
        try:
            return read_instant(text, timezone.get_current_timezone(), closing=self._closing)
        except ValueError as error:
            raise ValidationError(capfirst(str(error))) from None


class PeriodBoundFilter(filters.DateTimeFilter):
    field_class = PeriodBoundField


class PeriodFilterForm(forms.Form):
    """A base for a form with the fields `since` and `until`, which checks their order."""

    def clean_until(self) -> datetime | None:
        until: datetime | None = self.cleaned_data["until"]
        if until and (since := self.cleaned_data.get("since")) and until <= since:
            raise ValidationError("The end must come after the start.")
        return until
