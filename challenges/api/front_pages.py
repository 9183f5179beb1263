"""API routes for a challenge's front page and terms."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges import terms
from challenges.access import open_challenge
from challenges.api.base import LIST_AND_CREATE, StrictSerializer, VisibleViewSet, read_body
from challenges.front_page import FrontPage, build_front_page, challenges_with_front_page
from challenges.models import Challenge, TermsAcceptance, User


class FrontPageSerializer(serializers.Serializer[FrontPage]):
    name = serializers.CharField(source="challenge.name")
    description = serializers.CharField(help_text="Markdown. Empty if it is not yours to see.")
    takes_teams = serializers.BooleanField(help_text="Whether a team can ask to join now.")
    terms = serializers.CharField(source="challenge.terms", help_text="Markdown. Empty if there are none.")
    terms_version = serializers.SerializerMethodField(help_text="Send it as `version` to accept the terms.")

    def get_terms_version(self, page: FrontPage) -> str:
        return page.challenge.terms and terms.hash_terms(page.challenge.terms)


class TermsVersionSerializer(StrictSerializer):
    version = serializers.CharField(help_text="The `terms_version` of the text that you have read.")


class TermsAcceptanceSerializer(serializers.ModelSerializer[TermsAcceptance]):
    team_name = serializers.CharField(source="team.name", allow_null=True)

    class Meta:
        model = TermsAcceptance
        fields = ["team", "team_name", "email", "accepted_at", "text"]


@extend_schema(tags=["challenges"])
class FrontPageView(APIView):
    permission_classes = (AllowAny,)

    @extend_schema(responses=FrontPageSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """The challenge's description and terms."""
        challenge = open_challenge(challenges_with_front_page(request.user), slug)
        return Response(FrontPageSerializer(build_front_page(request.user, challenge)).data)


@extend_schema(tags=["challenges"])
class Acceptances(VisibleViewSet):
    """Who accepted which text of the terms, latest first. Organizers see everybody's, and others their teams'."""

    serializer_class = TermsAcceptanceSerializer

    def _open_challenge(self) -> Challenge:
        return open_challenge(challenges_with_front_page(self.request.user), self.kwargs["slug"])

    def visible(self, user: User) -> QuerySet[TermsAcceptance]:
        return terms.acceptances_visible_to(user, self._open_challenge())

    @extend_schema(request=TermsVersionSerializer, responses={204: None})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Accept the terms, for yourself and for your teams in the challenge."""
        terms.accept(self._open_challenge(), read_body(TermsVersionSerializer, request)["version"], self.by)
        return Response(status=204)


urlpatterns = [
    path("challenges/<slug:slug>/about/", FrontPageView.as_view(), name="api-front-page"),
    path("challenges/<slug:slug>/acceptances/", Acceptances.as_view(LIST_AND_CREATE), name="api-acceptances"),
]
