"""API routes for a user's teams: members, invitations, webhooks and requests to join a challenge."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers, viewsets
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from challenges import invitations, teams, webhooks
from challenges.access import challenges_to_join, open_challenge, open_organized_challenge
from challenges.api.accounts import AddressSerializer
from challenges.api.base import LIST_AND_CREATE, VisibleViewSet, get_actor, get_user, read_body
from challenges.models import Challenge, Invitation, Participation, Team, User, Webhook


class MemberSerializer(serializers.ModelSerializer[User]):
    class Meta:
        model = User
        fields = ["id", "email"]


class JoiningSerializer(serializers.ModelSerializer[Participation]):
    challenge = serializers.SlugField(source="challenge.slug")

    class Meta:
        model = Participation
        fields = ["challenge", "approved_at", "declined_at", "decision_reason"]
        read_only_fields = fields[1:]


class OwnTeamSerializer(serializers.ModelSerializer[Team]):
    members = MemberSerializer(many=True, read_only=True)
    challenges = JoiningSerializer(source="participations", many=True, read_only=True)

    class Meta:
        model = Team
        fields = ["id", "name", "members", "challenges", "created_at"]

    def create(self, validated_data: dict[str, Any]) -> Team:
        return teams.make_team(validated_data["name"], get_user(self.context["request"]))

    def update(self, instance: Team, validated_data: dict[str, Any]) -> Team:
        if "name" in validated_data:
            teams.rename(instance, validated_data["name"], get_user(self.context["request"]))
        return instance


class OpenChallengeSerializer(serializers.ModelSerializer[Challenge]):
    class Meta:
        model = Challenge
        fields = ["slug", "name", "description", "timezone"]


class PendingInvitationSerializer(serializers.ModelSerializer[Invitation]):
    class Meta:
        model = Invitation
        fields = ["id", "email", "expires_at"]


class TeamNameSerializer(serializers.Serializer[Any]):
    team = serializers.CharField(max_length=120, help_text="A new team's name, or an admitted one's.")


class HandedLinkSerializer(serializers.Serializer[Any]):
    link = serializers.URLField(allow_null=True, help_text="Shown only now. Null if it was mailed instead.")


class AcceptanceSerializer(serializers.Serializer[Any]):
    key = serializers.CharField(max_length=200, help_text="The last part of the link's path.")


class WebhookSerializer(serializers.ModelSerializer[Webhook]):
    url = serializers.CharField(write_only=True, max_length=webhooks.MAX_URL_LENGTH, help_text="Never shown again.")

    class Meta:
        model = Webhook
        fields = ["url", "host", "delivered_at", "failed_at", "failure"]
        read_only_fields = fields[1:]


def _get_own_team(request: Request, team_id: int) -> Team:
    return get_object_or_404(get_user(request).teams, pk=team_id)


class OpenChallenges(generics.ListAPIView[Challenge]):
    """The challenges that a team can ask to join."""

    permission_classes = (AllowAny,)
    serializer_class = OpenChallengeSerializer

    def get_queryset(self) -> QuerySet[Challenge]:
        return challenges_to_join()


class Teams(VisibleViewSet):
    """Your teams. One can be renamed until a challenge admits it."""

    serializer_class = OwnTeamSerializer
    lookup_url_kwarg = "team_id"
    filterset_fields = ["name"]

    def visible(self, user: User) -> QuerySet[Team]:
        return user.teams.prefetch_related("members", "participations__challenge").order_by("name", "pk")

    @extend_schema(responses={204: None})
    def remove_member(self, request: Request, team_id: int, user_id: int) -> Response:
        """Remove a member, or leave. The team's open invitations are revoked."""
        team = _get_own_team(request, team_id)
        teams.remove_member(team, get_object_or_404(team.members, pk=user_id))
        return Response(status=204)

    @extend_schema(request=JoiningSerializer, responses={201: JoiningSerializer})
    def join(self, request: Request, team_id: int) -> Response:
        """Ask to join a challenge. The team sees nothing of it until an organizer approves."""
        team = _get_own_team(request, team_id)
        challenge = open_challenge(challenges_to_join(), read_body(JoiningSerializer, request)["challenge"]["slug"])
        participation = teams.ask_to_join(team, challenge, self.by)
        return Response(JoiningSerializer(participation).data, status=201)

    @extend_schema(responses={204: None})
    def withdraw(self, request: Request, team_id: int, slug: str) -> Response:
        """Withdraw a request that the organizers have not yet decided on."""
        participation = get_object_or_404(_get_own_team(request, team_id).participations, challenge__slug=slug)
        teams.withdraw(participation, self.by)
        return Response(status=204)


class Invitations(VisibleViewSet):
    """The team's open invitations. Deleting one revokes it."""

    serializer_class = PendingInvitationSerializer
    lookup_url_kwarg = "invitation_id"

    def visible(self, user: User) -> QuerySet[Invitation]:
        team = _get_own_team(self.request, self.kwargs["team_id"])
        return invitations.get_pending().filter(team=team).order_by("-pk")

    @extend_schema(request=AddressSerializer, responses={201: HandedLinkSerializer})
    def invite(self, request: Request, team_id: int) -> Response:
        """Invite a colleague."""
        team, email = _get_own_team(request, team_id), read_body(AddressSerializer, request)["email"]
        return Response({"link": teams.invite_colleague(team, email, get_user(request))}, status=201)


class TeamWebhook(VisibleViewSet):
    """Where the outages and recoveries of the team's servers are posted, as Slack-compatible JSON."""

    serializer_class = WebhookSerializer

    def get_object(self) -> Webhook:
        return get_object_or_404(Webhook, team=_get_own_team(self.request, self.kwargs["team_id"]))

    def replace(self, request: Request, team_id: int) -> Response:
        """Set the webhook, in place of any earlier one."""
        webhook = webhooks.save_url(_get_own_team(request, team_id), read_body(WebhookSerializer, request)["url"])
        return Response(WebhookSerializer(webhook).data)

    @extend_schema(request=None, responses={204: None})
    def send_test(self, request: Request, team_id: int) -> Response:
        """Post a test message now. If it is not delivered, the answer has status 400 and says why."""
        webhooks.send_test(self.get_object())
        return Response(status=204)


class Links(viewsets.ViewSet):
    @extend_schema(request=AcceptanceSerializer, responses={204: None})
    def accept(self, request: Request) -> Response:
        """Accept an invitation as yourself."""
        invitation = get_object_or_404(invitations.find_by_token(read_body(AcceptanceSerializer, request)["key"]))
        invitations.accept(invitation, get_user(request))
        return Response(status=204)

    @extend_schema(request=TeamNameSerializer, responses={201: HandedLinkSerializer}, tags=["teams"])
    def invite_team(self, request: Request, slug: str) -> Response:
        """For organizers: a link into a team, which is made and admitted if it is new."""
        challenge = open_organized_challenge(get_user(request), slug)
        name = read_body(TeamNameSerializer, request)["team"]
        return Response({"link": teams.invite_team(challenge, name, get_actor(request))[1]}, status=201)


_TEAM = "teams/<int:team_id>/"
urlpatterns = [
    path("open-challenges/", OpenChallenges.as_view(), name="api-open-challenges"),
    path("teams/", Teams.as_view(LIST_AND_CREATE), name="api-own-teams"),
    path(_TEAM, Teams.as_view({"get": "retrieve", "patch": "partial_update"}), name="api-own-team"),
    path(f"{_TEAM}members/<int:user_id>/", Teams.as_view({"delete": "remove_member"}), name="api-member"),
    path(f"{_TEAM}invitations/", Invitations.as_view({"get": "list", "post": "invite"}), name="api-team-invitations"),
    path(f"{_TEAM}invitations/<int:invitation_id>/", Invitations.as_view({"delete": "destroy"}), name="api-uninvite"),
    path(f"{_TEAM}challenges/", Teams.as_view({"post": "join"}), name="api-join"),
    path(f"{_TEAM}challenges/<slug:slug>/", Teams.as_view({"delete": "withdraw"}), name="api-withdraw-team"),
    path(
        f"{_TEAM}webhook/",
        TeamWebhook.as_view({"get": "retrieve", "post": "replace", "delete": "destroy"}),
        name="api-webhook",
    ),
    path(f"{_TEAM}webhook/test/", TeamWebhook.as_view({"post": "send_test"}), name="api-test-webhook"),
    path("account/accept-invitation/", Links.as_view({"post": "accept"}), name="api-accept-invitation"),
    path("challenges/<slug:slug>/invitations/", Links.as_view({"post": "invite_team"}), name="api-invite-team"),
]
