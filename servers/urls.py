from django.urls import path

from servers import admissions, registry, views

urlpatterns = [
    path("teams/<int:team_id>/register/", views.register, name="register-server"),
    path("servers/<int:entry_id>/", views.detail, name="server"),
    path("servers/<int:entry_id>/edit/", views.edit, name="edit-server"),
    path("servers/<int:entry_id>/approve/", views.approve, name="approve-server"),
    path("servers/<int:entry_id>/halt/", views.switch, {"action": registry.halt}, name="halt-server"),
    path("servers/<int:entry_id>/resume/", views.switch, {"action": registry.resume}, name="resume-server"),
    path("servers/<int:entry_id>/ask-again/", views.switch, {"action": admissions.ask_again}, name="ask-again"),
    path("servers/<int:entry_id>/withdraw/", views.withdraw, name="withdraw-server"),
    path("servers/<int:entry_id>/keys/", views.rotate_keys, name="rotate-keys"),
    path("servers/<int:entry_id>/starter/", views.starter, name="starter-server"),
    path("types/<str:name>/accept/", views.accept_type, name="accept-type"),
]
