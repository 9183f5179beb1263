"""Refusing an upload that is too large, before any of it is read."""

from django.conf import settings
from django.http import HttpRequest

# A form's other fields and its boundaries.
_ENVELOPE = 4 * 1024**2


def is_too_large(request: HttpRequest) -> bool:
    """Django reads no more than the declared length."""
    declared = request.META.get("CONTENT_LENGTH") or ""
    return declared.isdecimal() and int(declared) > settings.MAX_UPLOAD_BYTES + _ENVELOPE
