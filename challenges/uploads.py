"""Taking several files in a form, and refusing an upload that is too large before any of it is read."""

from typing import Any

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest

# A form's other fields and its boundaries.
_ENVELOPE = 4 * 1024**2


def is_too_large(request: HttpRequest, limit: int | None = None) -> bool:
    """Django reads no more than the declared length."""
    declared = request.META.get("CONTENT_LENGTH") or ""
    return declared.isdecimal() and int(declared) > (limit or settings.MAX_UPLOAD_BYTES) + _ENVELOPE


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = _FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        clean_one = super().clean
        return [file for each in data or [None] if (file := clean_one(each))]
