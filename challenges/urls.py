"""The routes of the home, account and team pages. allauth looks up those whose names begin with `account_`."""

from allauth.account import views as allauth
from django.contrib.auth.views import LogoutView
from django.urls import path, re_path

from challenges import views

urlpatterns = [
    path("", views.home, {"shortcut": True}, name="home"),
    path("challenges/", views.home, name="challenges"),
    path("invitations/<str:token>/", views.accept_invitation, name="invitation"),
    path("login/", allauth.login, name="login"),
    path("login/", allauth.login, name="account_login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("signup/", allauth.signup, name="account_signup"),
    path("verify/", allauth.email_verification_sent, name="account_email_verification_sent"),
    path("verify/<str:key>/", allauth.confirm_email, name="account_confirm_email"),
    path("reset/", views.request_reset, name="account_reset_password"),
    path("reset/sent/", allauth.password_reset_done, name="account_reset_password_done"),
    path("reset/done/", allauth.password_reset_from_key_done, name="account_reset_password_from_key_done"),
    re_path(
        r"^reset/(?P<uidb36>[0-9a-z]{1,12})-(?P<key>[^/]+)/$",
        allauth.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
    path("account/", views.profile, name="account"),
    path("account/password/", allauth.password_change, name="account_change_password"),
    path("account/password/first/", allauth.password_set, name="account_set_password"),
    path("account/tokens/", views.list_tokens, name="api-tokens"),
    path("account/tokens/<int:token_id>/revoke/", views.revoke_token, name="revoke-token"),
    path("teams/new/", views.new_team, name="new-team"),
    path("teams/<int:team_id>/", views.team_page, name="team"),
    path("teams/<int:team_id>/rename/", views.rename_team, name="rename-team"),
    path("teams/<int:team_id>/members/<int:user_id>/remove/", views.remove_member, name="remove-member"),
    path("teams/<int:team_id>/invitations/<int:invitation_id>/revoke/", views.revoke_invitation, name="uninvite"),
    path("teams/<int:team_id>/challenges/<slug:slug>/withdraw/", views.withdraw_request, name="withdraw-team"),
    path("teams/<int:team_id>/alerts/", views.team_alerts, name="team-alerts"),
    path("teams/<int:team_id>/alerts/test/", views.send_test_message, name="test-webhook"),
    path("teams/<int:team_id>/alerts/remove/", views.remove_webhook, name="remove-webhook"),
    path("challenges/<slug:slug>/about/", views.front_page, name="front-page"),
    path("challenges/<slug:slug>/terms/", views.terms_page, name="terms"),
    path("challenges/<slug:slug>/terms/accept/", views.accept_terms, name="accept-terms"),
    path("challenges/<slug:slug>/join/", views.join_challenge, name="join"),
    path("challenges/<slug:slug>/invite/", views.invite_team, name="invite-team"),
]
