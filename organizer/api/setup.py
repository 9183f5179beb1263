from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges.access import challenges_visible_to
from challenges.api.base import Visible, user_of, valid
from challenges.audit import through_api
from challenges.models import Challenge, Phase, User
from organizer import organizers, setup
from organizer.api.common import WITHOUT_PUT, Organizing, ReasonSerializer, RowSerializer, Strict


class ChallengeSerializer(RowSerializer):
    class Meta:
        model = Challenge
        fields = ("slug", *setup.SETTINGS, "created_at")


class PhaseSerializer(RowSerializer):
    class Meta:
        model = Phase
        fields = ("slug", "kind", "starts_at", "ends_at", "published")
        extra_kwargs = {"starts_at": {"required": False, "help_text": "Left out: now."}}


class OrganizerSerializer(Strict):
    email = serializers.EmailField(max_length=254)


class OrganizersSerializer(Strict):
    organizers = serializers.ListField(child=serializers.EmailField(), help_text="Empty: only administrators do.")
    invited = serializers.ListField(child=serializers.EmailField())


class AddedOrganizerSerializer(OrganizerSerializer):
    invitation = serializers.URLField(allow_null=True, help_text="Shown only now. Null if they were added at once.")
    mailed = serializers.BooleanField()


@extend_schema(tags=["challenges"])
class Challenges(Visible, generics.ListCreateAPIView[Challenge]):
    """The challenges that you organize or take part in. An organizer can create one, which has no phase yet."""

    serializer_class = ChallengeSerializer
    filterset_fields = ["accepts_teams"]

    def visible(self, user: User) -> QuerySet[Challenge]:
        return challenges_visible_to(user).order_by("name", "pk")

    def create(self, request: Request, *arguments: Any, **named: Any) -> Response:
        if not setup.may_create_challenges(user := user_of(request)):
            raise PermissionDenied("Only an organizer can create a challenge.")
        challenge = setup.create_challenge(valid(ChallengeSerializer, request), through_api(user))
        return Response(ChallengeSerializer(challenge).data, status=201)


@extend_schema(tags=["challenges"])
class OneChallenge(Organizing, generics.RetrieveUpdateAPIView[Challenge]):
    """A challenge's settings."""

    serializer_class, teams_may_read, http_method_names = ChallengeSerializer, True, ["get", "patch"]

    def get_object(self) -> Challenge:
        return self.challenge

    def perform_update(self, serializer: Any) -> None:
        setup.save_challenge(self.challenge, serializer.validated_data, self.by)


class OfPhases(Organizing):
    serializer_class, teams_may_read = PhaseSerializer, True
    lookup_field, lookup_url_kwarg = "slug", "phase_slug"

    def visible(self, user: User) -> QuerySet[Phase]:
        return self.challenge.phases.order_by("starts_at", "pk")

    def perform_update(self, serializer: Any) -> None:
        serializer.instance = serializer.instance or Phase(challenge=self.challenge)
        setup.save_phase(serializer.instance, serializer.validated_data, self.by)

    perform_create = perform_update


class Phases(OfPhases, generics.ListCreateAPIView[Phase]):
    """The challenge's phases."""

    filterset_fields = ["kind", "published"]


class OnePhase(OfPhases, generics.RetrieveUpdateDestroyAPIView[Phase]):
    """A phase. It can be deleted while it has no window."""

    http_method_names = WITHOUT_PUT

    def perform_destroy(self, instance: Phase) -> None:
        setup.delete_phase(instance, self.by)


class Publish(OfPhases, generics.GenericAPIView[Phase]):
    @extend_schema(request=ReasonSerializer)
    def post(self, request: Request, published: bool, **named: Any) -> Response:
        """Make the phase's results public, or blind again."""
        setup.publish(phase := self.get_object(), published, self.by, valid(ReasonSerializer, request)["reason"])
        return Response(PhaseSerializer(phase).data)


class Organizers(Organizing, APIView):
    @extend_schema(responses=OrganizersSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The challenge's organizers, and those who are invited to be."""
        named, invited = self.challenge.organizers.order_by("email"), organizers.open_invitations(self.challenge)
        return Response({"organizers": [each.email for each in named], "invited": [each.email for each in invited]})

    @extend_schema(request=OrganizerSerializer, responses={201: AddedOrganizerSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Add a co-organizer. Anyone who is not yet an organizer of this installation gets an invitation."""
        added = organizers.add_organizer(self.challenge, valid(OrganizerSerializer, request)["email"], self.by)
        return Response(added._asdict(), status=201)


class RemoveOrganizer(Organizing, APIView):
    @extend_schema(request=OrganizerSerializer, responses={204: None})
    def post(self, request: Request, slug: str) -> Response:
        """Remove an organizer, or take their invitation back."""
        organizers.remove_organizer(self.challenge, valid(OrganizerSerializer, request)["email"], self.by)
        return Response(status=204)


_PHASE = "challenges/<slug:slug>/phases/<slug:phase_slug>/"
urlpatterns = [
    path("challenges/", Challenges.as_view(), name="api-challenges"),
    path("challenges/<slug:slug>/", OneChallenge.as_view(), name="api-challenge"),
    path("challenges/<slug:slug>/phases/", Phases.as_view(), name="api-phases"),
    path(_PHASE, OnePhase.as_view(), name="api-phase"),
    path(f"{_PHASE}publish/", Publish.as_view(), {"published": True}, name="api-publish"),
    path(f"{_PHASE}unpublish/", Publish.as_view(), {"published": False}, name="api-unpublish"),
    path("challenges/<slug:slug>/organizers/", Organizers.as_view(), name="api-organizers"),
    path("challenges/<slug:slug>/organizers/remove/", RemoveOrganizer.as_view(), name="api-remove-organizer"),
]
