from django.urls import path

from challenges.views import teams

urlpatterns = [
    path("teams/new/", teams.new_team, name="new-team"),
    path("teams/<int:team_id>/", teams.team_page, name="team"),
    path("teams/<int:team_id>/rename/", teams.rename, name="rename-team"),
    path("teams/<int:team_id>/members/<int:user_id>/remove/", teams.remove_member, name="remove-member"),
    path("teams/<int:team_id>/invitations/<int:invitation_id>/revoke/", teams.revoke_invitation, name="uninvite"),
    path("teams/<int:team_id>/challenges/<slug:slug>/withdraw/", teams.withdraw, name="withdraw-team"),
    path("challenges/<slug:slug>/join/", teams.join, name="join"),
    path("challenges/<slug:slug>/invite/", teams.invite_team, name="invite-team"),
]
