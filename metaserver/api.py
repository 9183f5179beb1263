"""Collects every app's API routes under /api/v1/. Each module in MODULES has `urlpatterns`."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.generic import TemplateView
from drf_spectacular.views import SpectacularAPIView

MODULES = [
    "challenges.api.accounts",
    "challenges.api.teams",
    "challenges.api.front_pages",
    "organizer.api.accounts",
    "servers.api.servers",
    "scheduler.api.pings",
    "scheduler.api.queues",
    "scheduler.api.requests",
    "evaluation.api.dashboards",
    "evaluation.api.results",
    "evaluation.api.runs",
    "evaluation.api.tasks",
    "evaluation.api.reports",
    "evaluation.api.trials",
    "consensus.api.queries",
    "consensus.api.silver",
    "curation.api.projects",
    "curation.api.rounds",
    "curation.api.editor",
    "organizer.api.setup",
    "organizer.api.corpora",
    "organizer.api.schedule",
    "organizer.api.admissions",
]


@csrf_exempt
@login_not_required
def unknown(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"detail": "No such route. Every route ends in a slash; /api/v1/ lists them."}, status=404)


urlpatterns = [
    path("", login_not_required(TemplateView.as_view(template_name="api.html")), name="api-docs"),
    path("schema/", SpectacularAPIView.as_view(), name="api-schema"),
    *(path("", include(module)) for module in MODULES),
    re_path("", unknown, name="api-unknown"),
]
