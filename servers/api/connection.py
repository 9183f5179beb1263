"""The API for a server's keys, and for the details that its team needs to connect it."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges.access import is_member
from challenges.api.base import get_user
from challenges.audit import api_actor
from servers import connection_details, keys
from servers.access import open_entry, open_own_entry
from servers.models import Server
from servers.views.servers import download_starter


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


class Connection(APIView):
    @extend_schema(responses=ConnectionSerializer)
    def get(self, request: Request, slug: str, entry_id: int) -> Response:
        entry = open_entry(get_user(request), slug, entry_id)
        version = entry.server.current_version()
        connection = {
            "callback_urls": connection_details.list_callback_urls(version),
            "provider_urls": connection_details.list_provider_urls(version),
            "deadline": entry.challenge.deadline,
            "firewall": connection_details.list_firewall_rules(version),
            "commands": connection_details.list_curl_commands(version)
            if is_member(get_user(request), entry.server.team)
            else [],
        }
        return Response(ConnectionSerializer(connection).data)


class Keys(APIView):
    @extend_schema(responses=KeysSerializer)
    def get(self, request: Request, slug: str, entry_id: int) -> Response:
        """For the team alone."""
        return Response(KeysSerializer(open_own_entry(get_user(request), slug, entry_id).server).data)


class NextKeys(APIView):
    @extend_schema(request=None, responses=KeysSerializer)
    def post(self, request: Request, slug: str, entry_id: int) -> Response:
        """Make the next pair, unless there is one. Both API keys then work, and we keep sending the old secret."""
        server = open_own_entry(get_user(request), slug, entry_id).server
        keys.prepare(server, api_actor(get_user(request)))
        return Response(KeysSerializer(server).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, slug: str, entry_id: int) -> Response:
        """Discard the next pair."""
        keys.discard(open_own_entry(get_user(request), slug, entry_id).server, api_actor(get_user(request)))
        return Response(status=204)


class SwitchKeys(APIView):
    @extend_schema(request=None, responses=KeysSerializer)
    def post(self, request: Request, slug: str, entry_id: int) -> Response:
        """Use the next pair. The old API key still answers the requests that were sent before."""
        server = open_own_entry(get_user(request), slug, entry_id).server
        keys.switch(server, api_actor(get_user(request)))
        return Response(KeysSerializer(server).data)


class Starter(APIView):
    @extend_schema(responses={(200, "text/x-python"): str})
    def get(self, request: Request, slug: str, entry_id: int) -> HttpResponse:
        """A working server in one Python file, with this server's keys in it."""
        return download_starter(open_own_entry(get_user(request), slug, entry_id))


_ONE = "challenges/<slug:slug>/servers/<int:entry_id>/"
urlpatterns = [
    path(f"{_ONE}connection/", Connection.as_view(), name="api-server-connection"),
    path(f"{_ONE}keys/", Keys.as_view(), name="api-server-keys"),
    path(f"{_ONE}keys/next/", NextKeys.as_view(), name="api-next-keys"),
    path(f"{_ONE}keys/switch/", SwitchKeys.as_view(), name="api-switch-keys"),
    path(f"{_ONE}starter/", Starter.as_view(), name="api-starter-server"),
]
