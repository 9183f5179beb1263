"""The views for /healthz and /metrics."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from metaserver.ops.monitoring.metrics import MetricsCollector
from scheduler.runtime.health import ROLES, read_role_health


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    """Answer 200 if every process is working, and otherwise 503. With ?role=, check only that process."""
    if (asked := request.GET.get("role")) not in (None, "web", *ROLES):
        return JsonResponse({"error": f"role must be one of: web, {', '.join(ROLES)}."}, status=400)
    try:
        roles = {"web": True} | {each.role: each.working for each in read_role_health()}
        roles = {asked: roles[asked]} if asked else roles
    except DatabaseError:
        roles = {"web": True, "database": False}
    body = {role: "working" if working else "not working" for role, working in roles.items()}
    return JsonResponse(body, status=200 if all(roles.values()) else 503)


@login_not_required
@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Require the operator's token, because this shows every server's metrics, even unpublished ones."""
    if not settings.METRICS_TOKEN:
        raise Http404
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not constant_time_compare(token.strip(), settings.METRICS_TOKEN):
        refusal = "Send METASERVER_METRICS_TOKEN as a bearer token.\n"
        return HttpResponse(refusal, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(MetricsCollector()), content_type=CONTENT_TYPE_LATEST)
