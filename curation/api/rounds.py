"""The API routes for a project's rounds and their results: agreement, exports and gold."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers, views
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import (
    LIST_AND_CREATE,
    SHOW_AND_DELETE,
    FileViewSet,
    StrictSerializer,
    get_actor,
    get_user,
    read_body,
    validate,
)
from challenges.models import User
from curation import access
from curation.api.projects import PROJECT, ProjectJobSerializer, ProjectPartViewSet
from curation.models import Project, Round
from curation.output import exports, gold
from curation.rounds import agreement, control
from curation.rounds.adjudication import VOTES
from textmining.files.format import DEFAULT_FORMAT

ROUND, WORKSPACE = f"{PROJECT}rounds/<int:round_number>/", "curation/workspaces/<int:workspace_id>/"


class _ComparisonQuery(serializers.Serializer[Any]):
    documents = serializers.ChoiceField(
        list(agreement.DOCUMENT_SCOPES),
        default="",
        help_text="Default: `done`, or `worked` if neither has marked any.",
    )
    with_fields = serializers.BooleanField(default=False, help_text="Extra fields must match too.")


class AgreementQuery(_ComparisonQuery):
    against = serializers.IntegerField(default=None, help_text="Another round's number. Default: within this round.")


class DisagreementQuery(_ComparisonQuery):
    first = serializers.IntegerField(help_text="A workspace's id.")
    second = serializers.IntegerField()
    class_id = serializers.IntegerField(default=None)


class AgreementFiguresSerializer(StrictSerializer):
    name = serializers.CharField()
    first = serializers.IntegerField(help_text="The first workspace's annotations.")
    second = serializers.IntegerField()
    matched = serializers.IntegerField()
    f1 = serializers.FloatField(allow_null=True)


class ComparedWorkSerializer(StrictSerializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    round = serializers.IntegerField(source="round.number")


class UnworkedSerializer(StrictSerializer):
    workspace = serializers.IntegerField(source="workspace.pk")
    untouched = serializers.IntegerField(help_text="Neither changed by hand nor marked done. Only `all` counts these.")
    unfinished = serializers.IntegerField(help_text="Changed, but not marked done.")


class PairAgreementSerializer(StrictSerializer):
    first, second = ComparedWorkSerializer(), ComparedWorkSerializer()
    scope = serializers.ChoiceField(list(agreement.DOCUMENT_SCOPES), help_text="Which documents count.")
    documents = serializers.IntegerField()
    unworked = UnworkedSerializer(many=True, help_text="Each side's documents that are not done.")
    overall = AgreementFiguresSerializer()
    classes = AgreementFiguresSerializer(many=True)


class DisputedAnnotationSerializer(StrictSerializer):
    section = serializers.IntegerField(source="annotation.section")
    start = serializers.IntegerField(source="annotation.start")
    end = serializers.IntegerField(source="annotation.end")
    text = serializers.CharField(source="annotation.text")
    origin = serializers.CharField(source="annotation.origin")
    type = serializers.CharField(source="class_name")
    values = serializers.DictField(source="fields", child=serializers.CharField(), help_text="Its extra fields.")
    difference = serializers.ChoiceField(list(agreement.DIFFERENCES), allow_blank=True)


class DisputedDocumentSerializer(StrictSerializer):
    number = serializers.IntegerField()
    id = serializers.CharField(source="document.name")
    first, second = DisputedAnnotationSerializer(many=True), DisputedAnnotationSerializer(many=True)


class ComparisonViewSet(ProjectPartViewSet):
    queryset, annotators_may_read, filter_backends = Project.objects.none(), True, ()

    @extend_schema(parameters=[AgreementQuery], responses=PairAgreementSerializer(many=True))
    def list_agreement(self, request: Request, **kwargs: int) -> Response:
        """F by class, for each pair of workspaces that you may see."""
        round, given = self.round, validate(AgreementQuery, request.query_params.dict())
        found = agreement.compare_round(get_user(request), round, **given)
        return Response(PairAgreementSerializer(found, many=True).data)

    @extend_schema(parameters=[DisagreementQuery], responses=DisputedDocumentSerializer(many=True))
    def list_disagreements(self, request: Request, project_id: int) -> Response:
        """The documents in which two workspaces differ, with the annotations of each."""
        given = validate(DisagreementQuery, request.query_params.dict())
        class_id = given.pop("class_id")
        comparison = agreement.compare_workspaces(get_user(request), self.project, **given)
        differing: Any = comparison.list_differing_positions(class_id)
        found = agreement.list_disagreements(comparison, self.paginate_queryset(differing) or [])
        return self.get_paginated_response(DisputedDocumentSerializer(found, many=True).data)


class RoundWorkSerializer(StrictSerializer):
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
                "annotations": {entity_class.name: each.counts.get(entity_class.pk, 0) for entity_class in classes},
            }
            for each in control.list_workspaces(get_user(self.context["request"]), round)
        ]


class NewRoundSerializer(StrictSerializer):
    start = serializers.CharField(default="", allow_blank=True, help_text="A key from the project's sources.")
    suggests = serializers.BooleanField(default=True)
    add_classes = serializers.BooleanField(default=True, help_text="Those that the start has and the project lacks.")


class AdjudicationSerializer(StrictSerializer):
    vote = serializers.ChoiceField(list(VOTES), default="majority")


class CuratedGoldSerializer(StrictSerializer):
    challenge = serializers.SlugField()
    corpus = serializers.SlugField(required=False, help_text="An existing dataset, whose gold gets a new version.")
    task = serializers.SlugField(required=False)
    name = serializers.SlugField(required=False, max_length=38, help_text="The start of the three datasets' names.")
    shares = serializers.ListField(
        child=serializers.IntegerField(), default=[60, 20, 20], help_text="Percentages: training, development, test."
    )
    seed = serializers.IntegerField(min_value=0, max_value=2**31 - 1, default=1)
    only_done = serializers.BooleanField(default=False)


class RoundViewSet(ProjectPartViewSet):
    """The project's rounds, with each annotator's progress."""

    serializer_class, annotators_may_read = RoundSerializer, True
    lookup_field, lookup_url_kwarg = "number", "round_number"

    def visible(self, user: User) -> QuerySet[Round]:
        return self.project.rounds.select_related("adjudicates")

    @extend_schema(request=NewRoundSerializer, responses={201: RoundSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Start a round. Unless it starts empty, it is `preparing` until a job has filled it."""
        round = control.start_round(self.project, self.by, **read_body(NewRoundSerializer, request))
        return self.respond_with(round, status=201)

    @extend_schema(responses={202: ProjectJobSerializer})
    def destroy(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Discard a round that is not closed."""
        return Response(ProjectJobSerializer(control.discard_round(self.round, self.by)).data, status=202)

    @extend_schema(request=None, responses={202: ProjectJobSerializer})
    def close(self, request: Request, **kwargs: int) -> Response:
        """Freeze the round now. The job accepts the suggestions that are left."""
        return Response(ProjectJobSerializer(control.close_round(self.round, self.by)).data, status=202)

    @extend_schema(request=AdjudicationSerializer, responses={201: RoundSerializer})
    def adjudicate(self, request: Request, **kwargs: int) -> Response:
        """Start an adjudication of a closed round: a new round, filled by vote, which managers can edit."""
        round = control.adjudicate(self.round, self.by, **read_body(AdjudicationSerializer, request))
        return self.respond_with(round, status=201)


class ExportViewSet(FileViewSet):
    @extend_schema(
        parameters=[OpenApiParameter("format", enum=list(exports.FORMATS), default=DEFAULT_FORMAT)],
        responses={(200, "*/*"): OpenApiTypes.BINARY},
    )
    def export(self, request: Request, workspace_id: int) -> HttpResponseBase:
        """The workspace's annotations, inline or stand-off."""
        workspace = get_object_or_404(access.workspaces_visible_to(get_user(request)), pk=workspace_id)
        return exports.export(workspace, request.query_params.get("format", DEFAULT_FORMAT))

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    def suggestions(self, request: Request, workspace_id: int) -> HttpResponseBase:
        """The suggestions by document; once the round is closed, the automatic annotations."""
        visible = access.workspaces_visible_to(get_user(request))
        return exports.export_suggestions(get_object_or_404(visible, pk=workspace_id))


class PublishView(views.APIView):
    @extend_schema(request=CuratedGoldSerializer, responses={202: ProjectJobSerializer})
    def post(self, request: Request, workspace_id: int) -> Response:
        """Publish a closed round's workspace as gold, in a challenge that you organize."""
        user = get_user(request)
        workspace = get_object_or_404(access.workspaces_managed_by(user), pk=workspace_id)
        given, by = read_body(CuratedGoldSerializer, request), get_actor(request)
        challenge = given.pop("challenge")
        if "corpus" in given:
            if set(request.data) - {"challenge", "corpus"}:
                raise ValidationError({"corpus": "An existing dataset keeps its documents, so give nothing else."})
            datasets = gold.get_publishable_datasets(user, workspace.round.project)
            by_name = {each.full_name: each for each in datasets}
            if (dataset := by_name.get(f"{challenge}/{given['corpus']}")) is None:
                raise ValidationError({"corpus": "You organize no such corpus whose texts are all in this project."})
            job = gold.publish_version(workspace, by, dataset=dataset)
        else:
            tasks = gold.get_publishable_tasks(user)
            task = tasks.filter(challenge__slug=challenge, slug=given.pop("task", "")).first()
            if task is None or "name" not in given:
                raise ValidationError({"task": "Give a task of mentions or concepts that you organize, and a name."})
            job = gold.publish_split(workspace, by, task=task, **given)
        return Response(ProjectJobSerializer(job).data, status=202)


urlpatterns = [
    path(f"{PROJECT}rounds/", RoundViewSet.as_view(LIST_AND_CREATE), name="api-curation-rounds"),
    path(ROUND, RoundViewSet.as_view(SHOW_AND_DELETE), name="api-curation-round"),
    path(f"{ROUND}close/", RoundViewSet.as_view({"post": "close"}), name="api-curation-close"),
    path(f"{ROUND}adjudicate/", RoundViewSet.as_view({"post": "adjudicate"}), name="api-curation-adjudicate"),
    path(f"{WORKSPACE}export/", ExportViewSet.as_view({"get": "export"}), name="api-curation-export"),
    path(f"{WORKSPACE}suggestions/", ExportViewSet.as_view({"get": "suggestions"}), name="api-curation-suggestions"),
    path(f"{WORKSPACE}publish/", PublishView.as_view(), name="api-curation-publish"),
    path(
        f"{ROUND}agreement/",
        ComparisonViewSet.as_view({"get": "list_agreement"}, pagination_class=None),
        name="api-curation-agreement",
    ),
    path(
        f"{PROJECT}disagreements/",
        ComparisonViewSet.as_view({"get": "list_disagreements"}),
        name="api-curation-disagreements",
    ),
]
