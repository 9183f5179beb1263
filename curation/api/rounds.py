"""Rounds, and what can be done with a workspace as a whole."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import generics, serializers, views
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import Strict, user_of, valid
from challenges.audit import through_api
from challenges.models import User
from curation import access
from curation.api.common import PROJECT, InProject, ProjectJobSerializer
from curation.models import Round
from curation.output import exports, gold
from curation.rounds import control
from curation.rounds.votes import VOTES
from textmining.files.format import DEFAULT_FORMAT

ROUND, WORKSPACE = f"{PROJECT}rounds/<int:round_number>/", "curation/workspaces/<int:workspace_id>/"


class RoundWorkSerializer(Strict):
    id = serializers.IntegerField()
    annotator = serializers.CharField(allow_null=True, help_text="Null in an adjudication.")
    writable = serializers.BooleanField()
    documents_done = serializers.IntegerField()
    annotations = serializers.DictField(child=serializers.IntegerField(), help_text="By class.")


class RoundSerializer(serializers.ModelSerializer[Round]):
    adjudicates = serializers.IntegerField(source="adjudicates.number", allow_null=True)
    workspaces = serializers.SerializerMethodField(help_text="Those that you may see.")

    class Meta:
        model = Round
        fields = ("number", "state", "adjudicates", "suggests", "started_from", "created_at", "closed_at", "workspaces")

    @extend_schema_field(RoundWorkSerializer(many=True))
    def get_workspaces(self, round: Round) -> list[dict[str, Any]]:
        classes = list(round.project.classes.all())
        return [
            {
                "id": each.pk,
                "annotator": each.annotator.email if each.annotator else None,
                "writable": each.writable,
                "documents_done": each.documents_done,
                "annotations": {kind.name: each.counts.get(kind.pk, 0) for kind in classes},
            }
            for each in control.progress_of(user_of(self.context["request"]), round)
        ]


class NewRoundSerializer(Strict):
    start = serializers.CharField(default="", allow_blank=True, help_text="A key from the project's sources.")
    suggests = serializers.BooleanField(default=True)
    add_classes = serializers.BooleanField(default=True, help_text="Those that the start has and the project lacks.")


class AdjudicationSerializer(Strict):
    vote = serializers.ChoiceField(list(VOTES), default="majority")


class CuratedGoldSerializer(Strict):
    challenge = serializers.SlugField()
    corpus = serializers.SlugField(required=False, help_text="One that exists, to give it a new version. Or else:")
    task = serializers.SlugField(required=False)
    name = serializers.SlugField(required=False, max_length=38, help_text="The stem of the three sets' names.")
    shares = serializers.ListField(
        child=serializers.IntegerField(), default=[60, 20, 20], help_text="Percentages: training, development, test."
    )
    seed = serializers.IntegerField(min_value=0, max_value=2**31 - 1, default=1)
    only_done = serializers.BooleanField(default=False)


class OfRounds(InProject):
    serializer_class, annotators_may_read = RoundSerializer, True
    lookup_field, lookup_url_kwarg = "number", "round_number"

    def visible(self, user: User) -> QuerySet[Round]:
        return self.project.rounds.select_related("adjudicates")


class Rounds(OfRounds, generics.ListAPIView[Round]):
    """The project's rounds."""

    @extend_schema(request=NewRoundSerializer, responses={201: RoundSerializer})
    def post(self, request: Request, project_id: int) -> Response:
        """Start a round. Unless it starts empty, it is `preparing` until a job has filled it."""
        round = control.start_round(self.project, self.by, **valid(NewRoundSerializer, request))
        return Response(self.get_serializer(round).data, status=201)


class OneRound(OfRounds, generics.RetrieveAPIView[Round]):
    """A round, with each annotator's progress."""

    @extend_schema(responses={202: ProjectJobSerializer})
    def delete(self, request: Request, **named: int) -> Response:
        """Discard a round that is not closed."""
        return Response(ProjectJobSerializer(control.discard_round(self.round, self.by)).data, status=202)


class Close(OfRounds, generics.GenericAPIView[Round]):
    @extend_schema(request=None, responses={202: ProjectJobSerializer})
    def post(self, request: Request, **named: int) -> Response:
        """Freeze the round now. The job accepts the suggestions that are left."""
        return Response(ProjectJobSerializer(control.close_round(self.round, self.by)).data, status=202)


class Adjudicate(OfRounds, generics.GenericAPIView[Round]):
    @extend_schema(request=AdjudicationSerializer, responses={201: RoundSerializer})
    def post(self, request: Request, **named: int) -> Response:
        """Start an adjudication of a closed round: a new round, filled by vote, which managers can edit."""
        round = control.adjudicate(self.round, self.by, **valid(AdjudicationSerializer, request))
        return Response(self.get_serializer(round).data, status=201)


class Export(views.APIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """`format` names the file's, not a renderer."""
        return (renderer := self.get_renderers()[0]), renderer.media_type

    @extend_schema(
        parameters=[OpenApiParameter("format", enum=list(exports.FORMATS), default=DEFAULT_FORMAT)],
        responses={(200, "*/*"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request, workspace_id: int) -> HttpResponseBase:
        """The workspace's annotations, inline or stand-off."""
        workspace = get_object_or_404(access.workspaces_visible_to(user_of(request)), pk=workspace_id)
        return exports.export(workspace, request.query_params.get("format", DEFAULT_FORMAT))


class Suggestions(Export):
    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, workspace_id: int) -> HttpResponseBase:
        """The suggestions by document; once the round is closed, the automatic annotations."""
        visible = access.workspaces_visible_to(user_of(request))
        return exports.suggestions_file(get_object_or_404(visible, pk=workspace_id))


class Publish(views.APIView):
    @extend_schema(request=CuratedGoldSerializer, responses={202: ProjectJobSerializer})
    def post(self, request: Request, workspace_id: int) -> Response:
        """Publish a closed round's workspace as gold, in a challenge that you organize."""
        workspace = get_object_or_404(access.workspaces_managed_by(user := user_of(request)), pk=workspace_id)
        given, by = valid(CuratedGoldSerializer, request), through_api(user, request.query_params)
        challenge = given.pop("challenge")
        if "corpus" in given:
            if set(request.data) - {"challenge", "corpus"}:
                raise ValidationError({"corpus": "A corpus that exists keeps its documents, so give nothing else."})
            own = gold.datasets_for(user, workspace.round.project)
            dataset = next((x for x in own if (x.task.challenge.slug, x.slug) == (challenge, given["corpus"])), None)
            if dataset is None:
                raise ValidationError({"corpus": "You organize no such corpus whose texts are all in this project."})
            job = gold.publish_version(workspace, by, dataset=dataset)
        else:
            task = gold.tasks_for(user).filter(challenge__slug=challenge, slug=given.pop("task", "")).first()
            if task is None or "name" not in given:
                raise ValidationError({"task": "Give a task of mentions or concepts that you organize, and a name."})
            job = gold.publish_split(workspace, by, task=task, **given)
        return Response(ProjectJobSerializer(job).data, status=202)


urlpatterns = [
    path(f"{PROJECT}rounds/", Rounds.as_view(), name="api-curation-rounds"),
    path(ROUND, OneRound.as_view(), name="api-curation-round"),
    path(f"{ROUND}close/", Close.as_view(), name="api-curation-close"),
    path(f"{ROUND}adjudicate/", Adjudicate.as_view(), name="api-curation-adjudicate"),
    path(f"{WORKSPACE}export/", Export.as_view(), name="api-curation-export"),
    path(f"{WORKSPACE}suggestions/", Suggestions.as_view(), name="api-curation-suggestions"),
    path(f"{WORKSPACE}publish/", Publish.as_view(), name="api-curation-publish"),
]
