"""Middleware that ignores a form when it is sent a second time, as by a double click.

`{% csrf_token %}` gives each form a random id. The first post with that id and content goes to the view, and a repeat
does not. controls.js holds back most repeats in the browser, so that the user sees the answer to the first.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.decorators import decorator_from_middleware
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRefresh

from challenges import rate_limits

V = TypeVar("V", bound=Callable[..., HttpResponse])
FORM_ID = "form_id"
_ONCE = rate_limits.Rate("posts of one form", 1, 86_400)
_COUNTED_AS = "repeated_posts.key"


class RepeatedPosts(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        # An exempt view is the API, or an upload whose size must be checked before its body is read.
        if request.method != "POST" or getattr(view, "csrf_exempt", False) or FORM_ID not in request.POST:
            return None
        files = [(file.name, file.size) for name in request.FILES for file in request.FILES.getlist(name)]
        key = (request.path, list(request.POST.lists()), files)
        try:
            rate_limits.count_use(_ONCE, key)
        except rate_limits.RateLimited:
            return _answer_repeat(request)
        request.META[_COUNTED_AS] = key
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code >= 400 and _COUNTED_AS in request.META:
            rate_limits.reset_count(_ONCE, request.META.pop(_COUNTED_AS))  # it failed, so it may be sent again
        return response


def refuse_repeats(view: V) -> V:
    """Apply the middleware to an upload view, which is exempt from it until its size is checked."""
    return cast(V, decorator_from_middleware(RepeatedPosts)(view))


def _answer_repeat(request: HttpRequest) -> HttpResponse:
    messages.info(request, "This form had been sent already, so nothing was done a second time.")
    if request.headers.get("HX-Request"):
        return HttpResponseClientRefresh()
    page = request.headers.get("Referer", "")
    return HttpResponseRedirect(page if url_has_allowed_host_and_scheme(page, {request.get_host()}) else "/")
