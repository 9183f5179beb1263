from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import resolve_url
from django.utils import timezone
from django_htmx.http import HttpResponseClientRefresh

View = Callable[[HttpRequest], HttpResponse]


def page_defaults(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        # A thread would otherwise keep the zone of the last challenge that it showed.
        timezone.deactivate()
        response = get_response(request)
        signed_out = response.get("Location", "").startswith(resolve_url(settings.LOGIN_URL))
        if signed_out and request.headers.get("HX-Request"):
            return HttpResponseClientRefresh()  # rather than a login form inside a table
        return response

    return middleware
