"""API routes for changing or deleting your account, and for administering other people's."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges.access import open_organized_challenge
from challenges.api.accounts import AddressSerializer, MailedKeySerializer, PasswordSerializer
from challenges.api.base import VisibleRowsMixin, get_actor, get_user, read_body
from challenges.api.teams import HandedLinkSerializer
from challenges.audit import api_actor
from challenges.models import User
from organizer import accounts


class AccountSerializer(serializers.ModelSerializer[User]):
    class Meta:
        model = User
        fields = ["id", "email", "timezone", "is_organizer", "is_superuser", "is_active", "joined_at"]


class AccountChangeSerializer(serializers.ModelSerializer[User]):
    email = serializers.EmailField(max_length=254, required=False)
    current_password = serializers.CharField(trim_whitespace=False, required=False, help_text="For a new address.")

    class Meta:
        model = User
        fields = ["timezone", "email", "current_password"]


class Account(viewsets.ViewSet):
    @extend_schema(responses=AccountSerializer)
    def retrieve(self, request: Request) -> Response:
        """Your account. An empty `timezone` shows each challenge in its own."""
        return Response(AccountSerializer(get_user(request)).data)

    @extend_schema(request=AccountChangeSerializer, responses={200: AccountSerializer, 202: AccountSerializer})
    def partial_update(self, request: Request) -> Response:
        """202 means that a link was mailed to the new address, which takes effect once you confirm it."""
        user, given, is_done = get_user(request), read_body(AccountChangeSerializer, request), True
        if given.get("email", user.email).lower() != user.email:
            password = read_body(PasswordSerializer, request)["current_password"]
            is_done = accounts.request_address_change(user, given["email"], password, api_actor(user))
        if "timezone" in given:
            user.timezone = given["timezone"]
            user.save(update_fields=["timezone"])
        return Response(AccountSerializer(user).data, status=200 if is_done else 202)

    @extend_schema(request=MailedKeySerializer, responses=AccountSerializer)
    def confirm_address(self, request: Request) -> Response:
        """Finish changing your address."""
        user = get_user(request)
        accounts.confirm_address(user, read_body(MailedKeySerializer, request)["key"], api_actor(user))
        return Response(AccountSerializer(user).data)

    @extend_schema(request=PasswordSerializer, responses={204: None})
    def close(self, request: Request) -> Response:
        """Delete your account. Your teams, and their servers, runs and results, stay."""
        user = get_user(request)
        accounts.delete_account(user, read_body(PasswordSerializer, request)["current_password"], api_actor(user))
        return Response(status=204)


class Accounts(VisibleRowsMixin, generics.ListAPIView[User]):
    """For administrators: every account."""

    serializer_class = AccountSerializer
    filterset_fields = ["email", "is_active", "is_organizer"]

    def visible(self, user: User) -> QuerySet[Any]:
        return accounts.accounts_managed_by(user)


class ManageAccount(APIView):
    @extend_schema(request=None, responses=AccountSerializer)
    def post(self, request: Request, user_id: int, action: str) -> Response:
        """For administrators. Deactivating stops logins and tokens. Demoting removes every organizing role."""
        user = get_object_or_404(accounts.accounts_managed_by(get_user(request)), pk=user_id)
        accounts.ACCOUNT_ACTIONS[action](user, get_actor(request))
        return Response(AccountSerializer(user).data)


class Recover(APIView):
    @extend_schema(request=AddressSerializer, responses={201: HandedLinkSerializer}, tags=["account"])
    def post(self, request: Request, slug: str) -> Response:
        """For organizers, where the site sends no mail: a link that sets a participant's password."""
        challenge = open_organized_challenge(get_user(request), slug)
        email = read_body(AddressSerializer, request)["email"]
        return Response({"link": accounts.make_recovery_link(challenge, email, get_actor(request))}, status=201)


urlpatterns = [
    path("account/", Account.as_view({"get": "retrieve", "patch": "partial_update"}), name="api-account"),
    path("account/confirm-address/", Account.as_view({"post": "confirm_address"}), name="api-confirm-address"),
    path("account/delete/", Account.as_view({"post": "close"}), name="api-delete-account"),
    path("accounts/", Accounts.as_view(), name="api-accounts"),
    *(
        path(f"accounts/<int:user_id>/{each}/", ManageAccount.as_view(), {"action": each}, name=f"api-{each}-account")
        for each in accounts.ACCOUNT_ACTIONS
    ),
    path("challenges/<slug:slug>/recovery-links/", Recover.as_view(), name="api-recovery-link"),
]
