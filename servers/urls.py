"""The addresses of the server pages."""

from django.urls import path

from servers import admissions, registry
from servers.views import servers

urlpatterns = [
    path("teams/<int:team_id>/register/", servers.register, name="register-server"),
    path("servers/<int:entry_id>/", servers.detail, name="server"),
    path("servers/<int:entry_id>/edit/", servers.edit, name="edit-server"),
    path("servers/<int:entry_id>/approve/", servers.approve, name="approve-server"),
    path("servers/<int:entry_id>/halt/", servers.switch, {"action": registry.halt}, name="halt-server"),
    path("servers/<int:entry_id>/resume/", servers.switch, {"action": registry.resume}, name="resume-server"),
    path("servers/<int:entry_id>/ask-again/", servers.switch, {"action": admissions.ask_again}, name="ask-again"),
    path("servers/<int:entry_id>/withdraw/", servers.withdraw, name="withdraw-server"),
    path("servers/<int:entry_id>/keys/", servers.rotate_keys, name="rotate-keys"),
    path("servers/<int:entry_id>/starter/", servers.starter, name="starter-server"),
    path("types/<str:name>/accept/", servers.accept_type, name="accept-type"),
]
