"""API routes for signing up, logging in, passwords and tokens. They validate with the same forms as the pages."""

from typing import Any

from allauth.account.forms import UserTokenForm
from allauth.account.models import EmailAddress, EmailConfirmationHMAC
from django.contrib.auth import update_session_auth_hash
from django.db.models import QuerySet
from django.forms import BaseForm
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.exceptions import PermissionDenied, ValidationError
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges import api_tokens, forms, mail
from challenges.accounts import is_open_for_sign_up
from challenges.api.base import VisibleViewSet, get_user, read_body
from challenges.models import ApiToken, User


def _make_password_field() -> serializers.CharField:
    return serializers.CharField(trim_whitespace=False, style={"input_type": "password"})


class AddressSerializer(serializers.Serializer[Any]):
    email = serializers.EmailField(max_length=254)


class CredentialsSerializer(AddressSerializer):
    password = _make_password_field()


class LoginSerializer(CredentialsSerializer):
    name = serializers.CharField(max_length=80, help_text="The new token's name.")


class MailedKeySerializer(serializers.Serializer[Any]):
    key = serializers.CharField(max_length=200, help_text="The last part of the link's path.")


class ResetSerializer(MailedKeySerializer):
    password = _make_password_field()


class PasswordSerializer(serializers.Serializer[Any]):
    current_password = _make_password_field()


class PasswordChangeSerializer(PasswordSerializer):
    password = _make_password_field()


class TokenSerializer(serializers.ModelSerializer[ApiToken]):
    class Meta:
        model = ApiToken
        fields = ["id", "name", "ending", "created_at", "used_at"]


class NewTokenSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    token = serializers.CharField(help_text="Shown only now.")


def _repeat_password(password: str) -> dict[str, str]:
    return {"password1": password, "password2": password}


def _raise_form_errors(form: BaseForm) -> None:
    """Raise the form's errors under the API's names for its fields."""
    names = {"password1": "password", "oldpassword": "current_password", "__all__": "non_field_errors"}
    if form.errors:
        raise ValidationError({names.get(name, name): list(map(str, each)) for name, each in form.errors.items()})


class Anonymous(viewsets.ViewSet):
    authentication_classes = ()
    permission_classes = (AllowAny,)

    @extend_schema(request=CredentialsSerializer, responses={202: None})
    def sign_up(self, request: Request) -> Response:
        """Mail a link that verifies the address. The reply is the same if it has an account."""
        if not is_open_for_sign_up():
            raise PermissionDenied("Accounts are made by invitation. Ask the organizers for a link.")
        given = read_body(CredentialsSerializer, request)
        form = forms.SignUpForm({"email": given["email"]} | _repeat_password(given["password"]))
        _raise_form_errors(form)
        user, _ = form.try_save(request._request)
        if user:
            EmailAddress.objects.get(user=user).send_confirmation(request._request, signup=True)
        return Response(status=202)

    @extend_schema(request=MailedKeySerializer, responses={204: None})
    def verify(self, request: Request) -> Response:
        """Verify an address."""
        if not (confirmation := EmailConfirmationHMAC.from_key(read_body(MailedKeySerializer, request)["key"])):
            raise ValidationError({"key": ["This key is used, expired or mistyped."]})
        confirmation.email_address.user.mark_address_verified()
        return Response(status=204)

    @extend_schema(request=LoginSerializer, responses={201: NewTokenSerializer})
    def log_in(self, request: Request) -> Response:
        """Make a token. This takes the password, so that a stolen token cannot make another."""
        given = read_body(LoginSerializer, request)
        form = forms.LoginForm({"username": given["email"], "password": given["password"]}, request=request._request)
        _raise_form_errors(form)
        if not EmailAddress.objects.filter(user=form.user, verified=True):
            raise PermissionDenied("Verify your address first. Logging in on the site sends the link again.")
        token, secret = api_tokens.make_token(form.user, given["name"])
        return Response({"id": token.pk, "token": secret}, status=201)

    @extend_schema(request=AddressSerializer, responses={202: None})
    def request_reset(self, request: Request) -> Response:
        """Mail a link that sets a new password. The reply is the same if the address has no account."""
        if not mail.is_set_up():
            raise PermissionDenied("This site sends no mail. Ask the organizers for a recovery link.")
        _raise_form_errors(form := forms.ResetRequestForm(read_body(AddressSerializer, request)))
        form.save(request._request)
        return Response(status=202)

    @extend_schema(request=ResetSerializer, responses={204: None})
    def reset(self, request: Request) -> Response:
        """Set a new password, and revoke the account's tokens."""
        given = read_body(ResetSerializer, request)
        user, _, key = given["key"].partition("-")
        if len(user) > 12 or not (key_form := UserTokenForm({"uidb36": user, "key": key})).is_valid():
            raise ValidationError({"key": ["This key is used, expired or mistyped."]})
        _raise_form_errors(form := forms.ResetForm(_repeat_password(given["password"]), user=key_form.reset_user))
        form.save()
        return Response(status=204)


class ChangePassword(APIView):
    @extend_schema(request=PasswordChangeSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Change your password. Tokens keep working, and other browsers are logged out."""
        given, user = read_body(PasswordChangeSerializer, request), get_user(request)
        data = {"oldpassword": given["current_password"]} | _repeat_password(given["password"])
        _raise_form_errors(form := forms.PasswordChangeForm(user=user, data=data))
        form.save()
        if request.auth is None:
            update_session_auth_hash(request._request, user)
        return Response(status=204)


class Tokens(VisibleViewSet):
    """Your tokens, without their secrets. Deleting one revokes it."""

    serializer_class = TokenSerializer
    lookup_url_kwarg = "token_id"

    def visible(self, user: User) -> QuerySet[ApiToken]:
        return user.api_tokens.order_by("-pk")


urlpatterns = [
    path("account/signup/", Anonymous.as_view({"post": "sign_up"}), name="api-sign-up"),
    path("account/verify/", Anonymous.as_view({"post": "verify"}), name="api-verify"),
    path("account/login/", Anonymous.as_view({"post": "log_in"}), name="api-log-in"),
    path("account/reset-link/", Anonymous.as_view({"post": "request_reset"}), name="api-request-reset"),
    path("account/reset/", Anonymous.as_view({"post": "reset"}), name="api-reset"),
    path("account/password/", ChangePassword.as_view(), name="api-change-password"),
    path("account/tokens/", Tokens.as_view({"get": "list"}), name="api-token-list"),
    path("account/tokens/<int:token_id>/", Tokens.as_view({"delete": "destroy"}), name="api-token"),
]
