from django.urls import include, path

from challenges.views import home

urlpatterns = [
    path("", home.home, {"shortcut": True}, name="home"),
    path("challenges/", home.home, name="challenges"),
    path("invitations/<str:token>/", home.accept_invitation, name="invitation"),
    path("", include("challenges.accounts.urls")),
    path("", include("challenges.membership.urls")),
]
