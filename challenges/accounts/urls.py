"""Names that begin with `account_` are the ones that allauth reverses."""

from allauth.account import views as allauth
from django.contrib.auth.views import LogoutView
from django.urls import path, re_path

from challenges.views import accounts

urlpatterns = [
    path("login/", allauth.login, name="login"),
    path("login/", allauth.login, name="account_login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("signup/", allauth.signup, name="account_signup"),
    path("verify/", allauth.email_verification_sent, name="account_email_verification_sent"),
    path("verify/<str:key>/", allauth.confirm_email, name="account_confirm_email"),
    path("reset/", accounts.request_reset, name="account_reset_password"),
    path("reset/sent/", allauth.password_reset_done, name="account_reset_password_done"),
    path("reset/done/", allauth.password_reset_from_key_done, name="account_reset_password_from_key_done"),
    re_path(
        r"^reset/(?P<uidb36>[0-9a-z]{1,12})-(?P<key>[^/]+)/$",
        allauth.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
    path("account/", accounts.profile, name="account"),
    path("account/password/", allauth.password_change, name="account_change_password"),
    path("account/password/first/", allauth.password_set, name="account_set_password"),
    path("account/tokens/", accounts.api_tokens, name="api-tokens"),
    path("account/tokens/<int:token_id>/revoke/", accounts.revoke_token, name="revoke-token"),
]
