"""The API for a challenge's incidents and for the list of their causes."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges.access import challenges_visible_to, open_challenge
from challenges.api.base import VisibleRowsMixin
from challenges.models import User
from scheduler.access import incidents_visible_to
from scheduler.api.pagination import PagesByKey
from scheduler.filters import IncidentFilter
from scheduler.models import Incident
from textmining.http.causes import OUR_FAULTS, Cause


class IncidentSerializer(serializers.ModelSerializer[Incident]):
    server = serializers.IntegerField(source="entry_id")
    server_name = serializers.CharField(source="entry.server.name")
    title = serializers.CharField(source="explained.label")
    advice = serializers.CharField(source="explained.advice")
    ours = serializers.BooleanField(help_text="It counts against no server.")
    providers = serializers.DictField(child=serializers.IntegerField(), help_text="Its requests, by provider.")
    request = serializers.IntegerField(source="sample_id", allow_null=True, help_text="The latest example.")

    class Meta:
        model = Incident
        fields = (
            *("id", "server", "server_name", "source", "cause", "title", "detail", "advice", "ours"),
            *("provider", "providers", "count", "first_at", "last_at", "request"),
        )


class CauseSerializer(serializers.Serializer[Any]):
    cause = serializers.CharField()
    title = serializers.CharField()
    advice = serializers.CharField()
    ours = serializers.BooleanField()


class Incidents(VisibleRowsMixin, generics.ListAPIView[Incident]):
    """Last seen first. Repeats of one fault are one incident."""

    serializer_class = IncidentSerializer
    filterset_class = IncidentFilter
    pagination_class = PagesByKey
    instant = "last_at"

    def visible(self, user: User) -> QuerySet[Incident]:
        challenge = open_challenge(challenges_visible_to(user), self.kwargs["slug"])
        return incidents_visible_to(user).filter(entry__challenge=challenge)


class Causes(APIView):
    @extend_schema(responses=CauseSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Every cause that an incident or a request can have."""
        causes = [{"cause": c.value, "title": c.label, "advice": c.advice, "ours": c in OUR_FAULTS} for c in Cause]
        return Response(causes)


urlpatterns = [
    path("challenges/<slug:slug>/incidents/", Incidents.as_view(), name="api-incidents"),
    path("causes/", Causes.as_view(), name="api-causes"),
]
