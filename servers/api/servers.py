"""The API for a team's servers: their registration, state, history, keys and connection details."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers, viewsets
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.access import challenges_visible_to, open_challenge, open_participation
from challenges.api.base import RangeMessagesSerializer, VisibleRowsMixin, get_actor, get_user, read_body
from challenges.audit import Actor
from challenges.models import User
from servers import admissions, connection_details, keys, registry
from servers.access import entries_visible_to, open_entry, open_own_entry, require_member
from servers.filters import ServerFilter
from servers.gold_types import list_type_warnings
from servers.history import list_history
from servers.models import Entry, Server, ServerVersion
from textmining.protocols import PROTOCOLS, Setting, name_protocols_with


def _build_setting_field(setting: Setting, **options: Any) -> "serializers.Field[Any, Any, Any, Any]":
    options["help_text"] = f"{name_protocols_with(setting)} only. {setting.help}"
    if setting.is_list:
        return serializers.ListField(child=serializers.CharField(), **options)
    return serializers.CharField(allow_blank=True, **options)


class RegistrationSerializer(serializers.ModelSerializer[Server]):
    class Meta:
        model = Server
        fields = registry.METADATA


class ServerVersionSerializer(serializers.ModelSerializer[ServerVersion]):
    types = serializers.ListField(child=serializers.CharField())
    type_map = serializers.DictField(child=serializers.CharField())
    settings = serializers.DictField()

    class Meta:
        model = ServerVersion
        fields = registry.VERSION_FIELDS

    def get_fields(self) -> dict[str, Any]:
        settings = registry.SETTINGS.items()
        added = {name: _build_setting_field(each, source=f"all_settings.{name}") for name, each in settings}
        return super().get_fields() | added


class ServerSerializer(serializers.ModelSerializer[Entry]):
    """A server in a challenge, with the fields of its registration and of its present version."""

    team = serializers.IntegerField(source="server.team_id")
    team_name = serializers.CharField(source="server.team.name")
    name = serializers.CharField(source="server.name")
    metadata = RegistrationSerializer(source="server")
    current = serializers.SerializerMethodField()

    class Meta:
        model = Entry
        fields: tuple[str, ...] = (
            "id",
            "name",
            "team",
            "team_name",
            "state",
            "approved_at",
            "declined_at",
            "withdrawn_at",
            "decision_reason",
            "current",
            "metadata",
        )

    @extend_schema_field(ServerVersionSerializer)
    def get_current(self, entry: Entry) -> dict[str, Any]:
        return ServerVersionSerializer(max(entry.server.versions.all(), key=lambda version: version.pk)).data


class SavedServerSerializer(ServerSerializer):
    warnings = serializers.SerializerMethodField(help_text="Where its types do not meet those of a task's gold.")

    class Meta(ServerSerializer.Meta):
        fields = (*ServerSerializer.Meta.fields, "warnings")

    def get_warnings(self, entry: Entry) -> list[str]:
        return list_type_warnings(entry, for_organizer=False)


class ServerSettingsSerializer(RangeMessagesSerializer):
    url = serializers.CharField(
        max_length=500, required=False, allow_blank=True, help_text="A connected server has none."
    )
    protocol = serializers.CharField(required=False, help_text=f"One of: {', '.join(PROTOCOLS)}.")
    version = serializers.CharField(max_length=80)
    types = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=registry.MAX_TYPES,
        help_text="May be left out only for a bioc server whose URL names its category.",
    )
    type_map = serializers.DictField(
        child=serializers.CharField(), required=False, help_text="From the server's names of types to the task's."
    )
    settings = serializers.DictField(required=False, help_text="Its protocol's settings. Those left out are kept.")
    token = serializers.CharField(
        required=False,
        allow_blank=True,
        write_only=True,
        help_text="Sent as a bearer token. It is dropped when the URL's host changes, or if you send an empty one.",
    )
    headers = serializers.DictField(
        child=serializers.CharField(), required=False, write_only=True, help_text="Kept secret, like the token."
    )

    class Meta:
        model = Server
        fields: tuple[str, ...] = (
            *registry.METADATA,
            "custom_parameters",
            "token",
            "headers",
            *registry.VERSION_FIELDS,
        )

    def get_fields(self) -> dict[str, Any]:
        added = {name: _build_setting_field(each, required=False) for name, each in registry.SETTINGS.items()}
        return super().get_fields() | added


class NewServerSerializer(ServerSettingsSerializer):
    team = serializers.IntegerField(min_value=1, max_value=2**62)

    class Meta(ServerSettingsSerializer.Meta):
        fields = ("team", *ServerSettingsSerializer.Meta.fields)


class ServerChangeSerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    field = serializers.CharField(help_text="A setting. Or, for something that a person did, `state` or `keys`.")
    before = serializers.CharField()
    after = serializers.CharField(help_text="The new value, or what was done, such as halted or rotated.")
    by = serializers.CharField(help_text="Who did it. Empty for a setting.")
    reason = serializers.CharField()


class KeysSerializer(serializers.ModelSerializer[Server]):
    class Meta:
        model = Server
        fields = read_only_fields = ("api_key", "secret", "next_api_key", "next_secret", "custom_parameters")


class PassageSerializer(serializers.Serializer[Any]):
    direction = serializers.ChoiceField(["in", "out"])
    origin = serializers.CharField()
    host = serializers.CharField()
    port = serializers.IntegerField()
    purpose = serializers.CharField()


class CommandSerializer(serializers.Serializer[Any]):
    title = serializers.CharField()
    line = serializers.CharField()
    expect = serializers.CharField()


class ConnectionSerializer(serializers.Serializer[Any]):
    callback_urls = serializers.DictField(child=serializers.URLField(), help_text="By format.")
    provider_urls = serializers.DictField(child=serializers.URLField())
    deadline = serializers.FloatField()
    firewall = PassageSerializer(many=True)
    commands = CommandSerializer(many=True, help_text="They hold the keys, so an organizer gets none.")


class Servers(VisibleRowsMixin, generics.ListAPIView[Entry]):
    serializer_class = ServerSerializer
    filterset_class = ServerFilter

    def visible(self, user: User) -> QuerySet[Entry]:
        challenge = open_challenge(challenges_visible_to(user), self.kwargs["slug"])
        entries = entries_visible_to(user).filter(challenge=challenge).order_by("pk")
        return entries.select_related("server__team").prefetch_related("server__versions")

    @extend_schema(request=NewServerSerializer, responses={201: SavedServerSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Register a server for one of your teams. It then has keys, and awaits approval."""
        open_challenge(challenges_visible_to(get_user(request)), slug)  # a 404 comes before any fault in the body
        given = read_body(NewServerSerializer, request)
        joined = open_participation(get_user(request), slug, given["team"])
        require_member(get_user(request), joined.team)
        entry = registry.register_server(joined.challenge, joined.team, given, own_url=True)
        return Response(SavedServerSerializer(entry).data, status=201)


class OneServer(viewsets.GenericViewSet[Any]):
    filter_backends = ()

    @extend_schema(responses=ServerSerializer)
    def retrieve(self, request: Request, slug: str, entry_id: int) -> Response:
        return Response(ServerSerializer(open_entry(get_user(request), slug, entry_id)).data)

    @extend_schema(request=ServerSettingsSerializer, responses=SavedServerSerializer)
    def partial_update(self, request: Request, slug: str, entry_id: int) -> Response:
        """A new URL, version, list of types or list of formats is recorded as a change."""
        entry = open_own_entry(get_user(request), slug, entry_id)
        registry.update_server(entry.server, read_body(ServerSettingsSerializer, request, partial=True), own_url=True)
        return Response(SavedServerSerializer(entry).data)

    @extend_schema(request=None, responses=ServerSerializer)
    def switch(self, request: Request, slug: str, entry_id: int, change: Callable[[Entry, Actor], None]) -> Response:
        """Requests that fall due while a server is halted count against it. A suspended one stays suspended."""
        entry = open_own_entry(get_user(request), slug, entry_id)
        change(entry, get_actor(request))
        return Response(ServerSerializer(entry).data)

    @extend_schema(request=None, responses=ServerSerializer)
    def ask_again(self, request: Request, slug: str, entry_id: int) -> Response:
        """Ask for approval again, for a server that was declined, or withdrawn before it was approved."""
        entry = open_own_entry(get_user(request), slug, entry_id)
        admissions.ask_again(entry, get_actor(request))
        return Response(ServerSerializer(entry).data)

    @extend_schema(request=None, responses=ServerSerializer)
    def withdraw(self, request: Request, slug: str, entry_id: int) -> Response:
        """Take a server out of the challenge; an organizer may too. Its results stay. After approval, this is final."""
        entry = open_entry(get_user(request), slug, entry_id)
        admissions.withdraw(entry, get_actor(request))
        return Response(ServerSerializer(entry).data)

    @extend_schema(responses=ServerChangeSerializer(many=True))
    def changes(self, request: Request, slug: str, entry_id: int) -> Response:
        """The server's history, newest first."""
        changes: Any = list_history(open_entry(get_user(request), slug, entry_id))
        return self.get_paginated_response(ServerChangeSerializer(self.paginate_queryset(changes), many=True).data)

    @extend_schema(responses=ConnectionSerializer)
    def connection(self, request: Request, slug: str, entry_id: int) -> Response:
        entry = open_entry(get_user(request), slug, entry_id)
        return Response(ConnectionSerializer(connection_details.describe_connection(get_user(request), entry)).data)

    @extend_schema(responses=KeysSerializer)
    def read_keys(self, request: Request, slug: str, entry_id: int) -> Response:
        """The server's keys, which only its team may read."""
        return Response(KeysSerializer(open_own_entry(get_user(request), slug, entry_id).server).data)

    @extend_schema(request=None, responses=KeysSerializer)
    def prepare_keys(self, request: Request, slug: str, entry_id: int) -> Response:
        """Make the next pair, unless there is one. Both API keys then work, and we keep sending the old secret."""
        server = open_own_entry(get_user(request), slug, entry_id).server
        keys.prepare(server, get_actor(request))
        return Response(KeysSerializer(server).data)

    @extend_schema(responses={204: None})
    def discard_keys(self, request: Request, slug: str, entry_id: int) -> Response:
        """Discard the next pair."""
        keys.discard(open_own_entry(get_user(request), slug, entry_id).server, get_actor(request))
        return Response(status=204)

    @extend_schema(request=None, responses=KeysSerializer)
    def switch_keys(self, request: Request, slug: str, entry_id: int) -> Response:
        """Use the next pair. The old API key still answers the requests that were sent before."""
        server = open_own_entry(get_user(request), slug, entry_id).server
        keys.switch(server, get_actor(request))
        return Response(KeysSerializer(server).data)

    @extend_schema(responses={(200, "text/x-python"): str})
    def starter(self, request: Request, slug: str, entry_id: int) -> HttpResponse:
        """A working server in one Python file, with this server's keys in it."""
        return connection_details.download_starter(open_own_entry(get_user(request), slug, entry_id))


_ONE = "challenges/<slug:slug>/servers/<int:entry_id>/"
urlpatterns = [
    path("challenges/<slug:slug>/servers/", Servers.as_view(), name="api-servers"),
    path(_ONE, OneServer.as_view({"get": "retrieve", "patch": "partial_update"}), name="api-server"),
    path(f"{_ONE}halt/", OneServer.as_view({"post": "switch"}), {"change": registry.halt}, name="api-halt-server"),
    path(
        f"{_ONE}resume/", OneServer.as_view({"post": "switch"}), {"change": registry.resume}, name="api-resume-server"
    ),
    path(f"{_ONE}ask-again/", OneServer.as_view({"post": "ask_again"}), name="api-ask-again"),
    path(f"{_ONE}withdraw/", OneServer.as_view({"post": "withdraw"}), name="api-withdraw-server"),
    path(f"{_ONE}changes/", OneServer.as_view({"get": "changes"}), name="api-server-changes"),
    path(f"{_ONE}connection/", OneServer.as_view({"get": "connection"}), name="api-server-connection"),
    path(f"{_ONE}keys/", OneServer.as_view({"get": "read_keys"}), name="api-server-keys"),
    path(
        f"{_ONE}keys/next/", OneServer.as_view({"post": "prepare_keys", "delete": "discard_keys"}), name="api-next-keys"
    ),
    path(f"{_ONE}keys/switch/", OneServer.as_view({"post": "switch_keys"}), name="api-switch-keys"),
    path(f"{_ONE}starter/", OneServer.as_view({"get": "starter"}), name="api-starter-server"),
]
