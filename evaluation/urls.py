from django.urls import path

from evaluation import views

urlpatterns = [
    path("", views.dashboard, name="dashboard"),
    path("teams/<int:team_id>/", views.team_dashboard, name="team-dashboard"),
]
