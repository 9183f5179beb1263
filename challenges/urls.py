from django.urls import include, path

from challenges import views

urlpatterns = [
    path("", views.home, {"shortcut": True}, name="home"),
    path("challenges/", views.home, name="challenges"),
    path("invitations/<str:token>/", views.accept_invitation, name="invitation"),
    path("", include("challenges.accounts.urls")),
    path("", include("challenges.membership.urls")),
]
