from django.urls import include, path

from metaserver.monitoring.views import health, metrics

urlpatterns = [
    path("healthz", health, name="health"),
    path("metrics", metrics, name="metrics"),
    path("api/v1/", include("metaserver.api")),
    path("", include("challenges.urls")),
    path("", include("metaserver.accounts.pages")),
    path("", include("metaserver.organizing.pages.urls")),
    path("", include("consensus.urls")),
    path("", include("curation.pages.urls")),
    path("", include("curation.editing.page")),
    *(
        path("challenges/<slug:slug>/", include(f"{package}.urls"))
        for package in ("servers", "scheduler", "evaluation")
    ),
]
