"""The API routes for the agreement and the disagreements between annotators."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import StrictSerializer, get_user
from curation.api.common import PROJECT, ProjectPartViewSet
from curation.models import Project
from curation.rounds import agreement, disagreements


class _ComparisonQuery(serializers.Serializer[Any]):
    documents = serializers.ChoiceField(
        list(agreement.DOCUMENT_SCOPES),
        default="",
        help_text="Left out: `done`, or `worked` if neither has marked any.",
    )
    with_fields = serializers.BooleanField(default=False, help_text="Extra fields must match too.")


class AgreementQuery(_ComparisonQuery):
    against = serializers.IntegerField(default=None, help_text="Another round's number. Left out: within this round.")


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
    difference = serializers.ChoiceField(list(disagreements.DIFFERENCES), allow_blank=True)


class DisputedDocumentSerializer(StrictSerializer):
    number = serializers.IntegerField()
    id = serializers.CharField(source="document.name")
    first, second = DisputedAnnotationSerializer(many=True), DisputedAnnotationSerializer(many=True)


class ComparisonViewSet(ProjectPartViewSet):
    queryset, annotators_may_read, filter_backends = Project.objects.none(), True, ()

    def read_query(self, query: type[_ComparisonQuery]) -> dict[str, Any]:
        given = query(data=self.request.query_params.dict())
        given.is_valid(raise_exception=True)
        return dict(given.validated_data)

    @extend_schema(parameters=[AgreementQuery], responses=PairAgreementSerializer(many=True))
    def list_agreement(self, request: Request, **kwargs: int) -> Response:
        """F by class, for each pair of workspaces that you may see."""
        found = agreement.compare_round(get_user(request), self.round, **self.read_query(AgreementQuery))
        return Response(PairAgreementSerializer(found, many=True).data)

    @extend_schema(parameters=[DisagreementQuery], responses=DisputedDocumentSerializer(many=True))
    def list_disagreements(self, request: Request, project_id: int) -> Response:
        """The documents in which two workspaces differ, with the annotations of each."""
        asked = self.read_query(DisagreementQuery)
        class_id = asked.pop("class_id")
        comparison = disagreements.compare_workspaces(get_user(request), self.project, **asked)
        differing: Any = comparison.list_differing_positions(class_id)
        found = disagreements.list_disagreements(
            comparison, self.paginate_queryset(differing) or [], asked["with_fields"]
        )
        return self.get_paginated_response(DisputedDocumentSerializer(found, many=True).data)


urlpatterns = [
    path(
        f"{PROJECT}rounds/<int:round_number>/agreement/",
        ComparisonViewSet.as_view({"get": "list_agreement"}, pagination_class=None),
        name="api-curation-agreement",
    ),
    path(
        f"{PROJECT}disagreements/",
        ComparisonViewSet.as_view({"get": "list_disagreements"}),
        name="api-curation-disagreements",
    ),
]
