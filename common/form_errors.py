"""Shows a `ValidationError` that was raised outside a form: beside the form's fields, or as a message."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.forms import BaseForm
from django.http import HttpRequest, QueryDict


def get_post_data(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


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
def show_errors_as_messages(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        messages.error(request, " ".join(error.messages))
