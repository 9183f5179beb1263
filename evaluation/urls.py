from django.urls import include, path

from evaluation.views import conduct, dashboards, results

urlpatterns = [
    path("", dashboards.dashboard, name="dashboard"),
    path("teams/<int:team_id>/", dashboards.team_dashboard, name="team-dashboard"),
    path("servers/<int:entry_id>/response-times/", dashboards.response_times, name="entry-response-times"),
    path("servers/<int:entry_id>/caching/", conduct.caching, name="entry-caching"),
    path("servers/<int:entry_id>/load/", conduct.load, name="entry-load"),
    path("", include("evaluation.quality.tasks.views")),
    path("leaderboard/", results.participants_leaderboard, name="leaderboard"),
    path("overview/", results.overview, name="overview"),
    path("results/", results.public_results, name="public-results"),
    path("directory/", results.public_servers, name="public-servers"),
    path("", include("evaluation.quality.reports.urls")),
]
