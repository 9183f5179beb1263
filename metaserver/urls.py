from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from django.urls import include, path

from scheduler.health import role_health


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    try:
        roles = {"web": True} | {each.role: each.working for each in role_health()}
    except DatabaseError:
        roles = {"web": True, "database": False}
    body = {role: "working" if working else "not working" for role, working in roles.items()}
    return JsonResponse(body, status=200 if all(roles.values()) else 503)


urlpatterns = [
    path("healthz", health, name="health"),
    path("api/v1/", include("metaserver.api")),
    path("", include("challenges.urls")),
    *(
        path("challenges/<slug:slug>/", include(f"{package}.urls"))
        for package in ("servers", "scheduler", "evaluation")
    ),
]
