"""Stops a form that was opened before somebody else's change from undoing that change."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakValueDictionary

from django import forms
from django.forms.utils import ErrorDict
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.safestring import SafeString

_DIGEST_PREFIX = "opened-"
_STALE = (
    "Nothing was saved, because somebody else changed this after you opened the form. "
    "Your own changes are still here. Check the marked fields, and save again."
)


class OneSaveAtATime:
    """Middleware that makes the saves of one form take turns, so that the second is checked against the first."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._finding_lock = threading.Lock()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        # The body of an upload must not be read before its view has checked the size.
        is_form = request.content_type == "application/x-www-form-urlencoded"
        if not (is_form and any(name.startswith(_DIGEST_PREFIX) for name in request.POST)):
            return self._get_response(request)
        with self._finding_lock:
            lock = self._locks.setdefault(request.path, threading.Lock())
        with lock:
            return self._get_response(request)


def _as_texts(value: Any) -> list[str]:
    """Normalise a value, so that a stored value equals what a browser sends back for it."""
    values = value if isinstance(value, list | tuple) else [value]
    return sorted(str(each).replace("\r\n", "\n").strip() for each in values if each not in (None, ""))


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(_as_texts(value)).encode()).hexdigest()[:16]


def is_unedited(data: Mapping[str, Any], name: str) -> bool:
    """Whether a field with one value was sent back as it was shown."""
    return data.get(_DIGEST_PREFIX + name) == _digest(data.get(name))


class _TrackedField(forms.BoundField):
    """A field that also renders a hidden hash of its stored value."""

    @property
    def stored(self) -> Any:
        return bool(self.initial) if self.widget_type == "checkbox" else self.field.prepare_value(self.initial)

    @property
    def digest_name(self) -> str:
        return _DIGEST_PREFIX + self.html_name

    def is_stale(self) -> bool:
        """Whether the stored value is neither what the user saw nor what they sent."""
        seen = self.form.data.get(self.digest_name)
        return seen is not None and _digest(self.stored) not in (seen, _digest(self.data))

    def __str__(self) -> SafeString:
        hidden = '{}<input type="hidden" name="{}" value="{}">'
        return format_html(hidden, self.as_widget(), self.digest_name, _digest(self.stored))

    __html__ = __str__


class EditForm(forms.BaseForm):
    """A base for every form that edits shared data. Its initial values must be the stored ones."""

    bound_field_class = _TrackedField
    is_new = False  # the defaults of a new row may change without harm

    def full_clean(self) -> None:
        fields = [field for field in self if isinstance(field, _TrackedField)] if self.is_bound else []
        stale = [field for field in fields if not self.is_new and field.is_stale()]
        if not stale:
            return super().full_clean()
        self.data: Any = self.data.copy()
        self._errors, self.cleaned_data = ErrorDict(), {}
        self.add_error(None, _STALE)
        for field in stale:
            self.add_error(field.name, self._merge(field))
        for field in fields:
            if field.digest_name not in self.data and field.html_name not in self.data:  # their change added the field
                self.data.setlist(field.html_name, _as_texts(field.stored))

    def _merge(self, field: _TrackedField) -> str:
        """Keep the user's value if they changed the field too, and otherwise take the stored one. Returns a message."""
        stored = _as_texts(field.stored)
        if _digest(field.data) != self.data[field.digest_name]:
            return f"Somebody else changed this to “{', '.join(stored)}”. Saving again replaces that with your value."
        self.data.setlist(field.html_name, stored)
        return "Somebody else changed this. The field now shows their value."
