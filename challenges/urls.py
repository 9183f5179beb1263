from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from challenges import views

urlpatterns = [
    path("", views.home, name="home"),
    path("login/", LoginView.as_view(template_name="challenges/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("invitations/<str:token>/", views.accept_invitation, name="invitation"),
    path("challenges/<slug:slug>/invite/", views.invite_team, name="invite-team"),
]
