from django.urls import path

from challenges.membership import views

urlpatterns = [
    path("teams/new/", views.new_team, name="new-team"),
    path("teams/<int:team_id>/", views.team_page, name="team"),
    path("teams/<int:team_id>/rename/", views.rename, name="rename-team"),
    path("teams/<int:team_id>/members/<int:user_id>/remove/", views.remove_member, name="remove-member"),
    path("teams/<int:team_id>/invitations/<int:invitation_id>/revoke/", views.revoke_invitation, name="uninvite"),
    path("teams/<int:team_id>/challenges/<slug:slug>/withdraw/", views.withdraw, name="withdraw-team"),
    path("challenges/<slug:slug>/join/", views.join, name="join"),
    path("challenges/<slug:slug>/invite/", views.invite_team, name="invite-team"),
]
