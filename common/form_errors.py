"""Checks values that arrive outside a form, and shows a `ValidationError` beside a form's fields or as a message."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.forms import BaseForm, CharField
from django.http import HttpRequest, QueryDict


def get_post_data(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValidationError({name: f"Give one of: {', '.join(choices)}."})
    return value


def read_reason(request: HttpRequest) -> str:
    return str(CharField(max_length=500, required=False).clean(request.POST.get("reason")))


def group_by_field(error: ValidationError) -> dict[str, list[str]]:
    return error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}


@contextmanager
def show_errors_on(form: BaseForm) -> Iterator[None]:
    """Show a `ValidationError` from the block at the field that it names, or else above the form."""
    try:
        yield
    except ValidationError as error:
        for name, texts in group_by_field(error).items():
            form.add_error(name if name in form.fields else None, ValidationError(texts))


@contextmanager
def show_outcome(request: HttpRequest, success: str = "") -> Iterator[None]:
    """Show a `ValidationError` from the block on the next page, or else the message `success`, if there is one."""
    try:
        yield
        if success:
            messages.success(request, success)
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
