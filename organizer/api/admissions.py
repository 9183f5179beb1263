from typing import Any

from django.db.models import QuerySet
from django.urls import path
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import valid
from challenges.models import Participation, User
from organizer import entries
from organizer.api.common import Organizing, ReasonSerializer, RowSerializer, Strict
from servers import admissions
from servers.api.servers import ServerSettingsSerializer
from servers.models import EntityType, Entry


class DecisionSerializer(RowSerializer):
    standing = serializers.SerializerMethodField(help_text=", ".join(admissions.STANDINGS))

    def get_standing(self, row: Participation | Entry) -> str:
        return admissions.standing(row)


class TeamAdmissionSerializer(DecisionSerializer):
    id = serializers.IntegerField(source="team_id")
    name = serializers.CharField(source="team.name")
    members: Any = serializers.SlugRelatedField(source="team.members", slug_field="email", many=True, read_only=True)

    class Meta:
        model = Participation
        fields = ("id", "name", "members", "standing", "approved_at", "declined_at", "decision_reason")


class ServerAdmissionSerializer(DecisionSerializer):
    name = serializers.CharField(source="server.name")
    team = serializers.IntegerField(source="server.team_id")

    class Meta:
        model = Entry
        fields = (
            "id",
            "name",
            "team",
            "standing",
            "state",
            "approved_at",
            "declined_at",
            "withdrawn_at",
            "decision_reason",
        )


class EntrySettingsSerializer(Strict, ServerSettingsSerializer):
    class Meta(ServerSettingsSerializer.Meta):
        fields = (*ServerSettingsSerializer.Meta.fields, *entries.KEYS)


class NewEntrySerializer(EntrySettingsSerializer):
    team = serializers.CharField(max_length=120, help_text="The name of an approved team, or of a new one.")

    class Meta(EntrySettingsSerializer.Meta):
        fields = ("team", *EntrySettingsSerializer.Meta.fields)


class EnteredSerializer(Strict):
    server = ServerAdmissionSerializer(source="entry")
    generated_keys = serializers.DictField(child=serializers.CharField(), help_text="Shown to you only now.")
    invitation = serializers.URLField(allow_null=True, help_text="A link into the team, if it is new.")
    key_warning = serializers.CharField()
    warnings = serializers.ListField(source="type_warnings", child=serializers.CharField())


class ProposedTypeSerializer(RowSerializer):
    class Meta:
        model = EntityType
        fields = ("name", "proposed_by", "accepted")


class StandingFilter(filters.FilterSet):
    standing = filters.ChoiceFilter(choices=[(each, each) for each in admissions.STANDINGS], method="having")

    def having(self, rows: QuerySet[Any], name: str, standing: str) -> QuerySet[Any]:
        return rows.filter(pk__in=[row.pk for row in rows if admissions.standing(row) == standing])


class Deciding(Organizing, generics.GenericAPIView[Any]):
    @extend_schema(request=ReasonSerializer)
    def post(self, request: Request, decision: str, **named: Any) -> Response:
        """Declining and suspending need a reason, which the team reads."""
        entries.decide(row := self.get_object(), decision, self.by, valid(ReasonSerializer, request)["reason"])
        return Response(self.get_serializer(row).data)


class OfTeams(Organizing):
    serializer_class = TeamAdmissionSerializer
    lookup_field = "team_id"

    def visible(self, user: User) -> QuerySet[Participation]:
        return self.challenge.participations.select_related("team").prefetch_related("team__members").order_by("pk")


class Teams(OfTeams, generics.ListAPIView[Participation]):
    """The teams that take part or have asked to."""

    filterset_class = StandingFilter


class DecideOnTeam(OfTeams, Deciding):
    pass


class OfServers(Organizing):
    serializer_class = ServerAdmissionSerializer
    lookup_url_kwarg = "entry_id"

    def visible(self, user: User) -> QuerySet[Entry]:
        return self.challenge.entries.select_related("server").order_by("pk")


class Servers(OfServers, generics.ListAPIView[Entry]):
    """The servers that take part or have asked to."""

    filterset_class = StandingFilter

    @extend_schema(request=NewEntrySerializer, responses={201: EnteredSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Enter a server on a team's behalf. It is approved at once."""
        values = valid(NewEntrySerializer, request)
        entered = entries.enter_new_server(self.challenge, values["team"], values, self.by)
        return Response(EnteredSerializer(entered).data, status=201)


class OneServer(OfServers, generics.RetrieveAPIView[Entry]):
    """Where a server stands."""

    @extend_schema(request=EntrySettingsSerializer)
    def patch(self, request: Request, **named: Any) -> Response:
        """Change a server on its team's behalf."""
        entry, given = self.get_object(), EntrySettingsSerializer(data=request.data, partial=True)
        given.is_valid(raise_exception=True)
        entries.update_server(entry, given.validated_data, self.by)
        return Response(self.get_serializer(entry).data)


class DecideOnServer(OfServers, Deciding):
    pass


class OfTypes(Organizing):
    serializer_class = ProposedTypeSerializer
    lookup_field = "name"

    def visible(self, user: User) -> QuerySet[EntityType]:
        return admissions.types_proposed_in(self.challenge)


class Types(OfTypes, generics.ListAPIView[EntityType]):
    """The entity types that the challenge's teams have proposed."""

    filterset_fields = ["accepted"]


class AcceptType(OfTypes, generics.GenericAPIView[EntityType]):
    @extend_schema(request=None)
    def post(self, request: Request, **named: Any) -> Response:
        """Offer the type to every team."""
        admissions.accept_type(self.challenge, self.get_object().name, self.by)
        return Response(self.get_serializer(self.get_object()).data)


_BASE = "challenges/<slug:slug>/admissions"
urlpatterns = [
    path(f"{_BASE}/teams/", Teams.as_view(), name="api-team-admissions"),
    path(f"{_BASE}/servers/", Servers.as_view(), name="api-server-admissions"),
    path(f"{_BASE}/servers/<int:entry_id>/", OneServer.as_view(), name="api-server-admission"),
    path(f"{_BASE}/types/", Types.as_view(), name="api-proposed-types"),
    path(f"{_BASE}/types/<str:name>/accept/", AcceptType.as_view(), name="api-accept-type"),
    *(
        path(f"{_BASE}/{rows}/{each}/", view.as_view(), {"decision": each}, name=f"api-{each}-{noun}")
        for rows, view, noun, decisions in (
            ("teams/<int:team_id>", DecideOnTeam, "team", entries.TEAM_DECISIONS),
            ("servers/<int:entry_id>", DecideOnServer, "entry", entries.SERVER_DECISIONS),
        )
        for each in decisions
    ),
]
