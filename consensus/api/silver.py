"""The API routes that start, stop, show, download and delete silver corpora."""

from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from msgspec.structs import asdict
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import (
    LIST_AND_CREATE,
    SHOW_AND_DELETE,
    StrictSerializer,
    StringsField,
    VisibleViewSet,
    get_user,
    read_body,
    validate,
)
from challenges.models import User
from consensus import texts
from consensus.access import (
    get_visible_comparison,
    silver_visible_to,
)
from consensus.api.common import (
    ChoiceSerializer,
    FileSerializer,
    RuleSerializer,
    ScoreRowSerializer,
    ScoresSerializer,
)
from consensus.downloads import download_silver
from consensus.limits import DEFAULT_BATCH, MAX_BATCH, MAX_SILVER_DOCUMENTS
from consensus.models import Silver, Voter
from consensus.silver import control
from textmining.consensus.merge import (
    MACHINE_MADE,
)

_Serializer = serializers.Serializer[Any]


class NewSilverSerializer(ChoiceSerializer, RuleSerializer):
    corpus = serializers.CharField(help_text="A name from /annotate/corpora/.")
    size = serializers.IntegerField(
        min_value=1, max_value=MAX_SILVER_DOCUMENTS, default=None, help_text="The number of documents. Default: all."
    )
    batch = serializers.IntegerField(min_value=1, max_value=MAX_BATCH, default=DEFAULT_BATCH)


class VoterSerializer(serializers.ModelSerializer[Voter]):
    class Meta:
        model = Voter
        fields = ("name", "state", "answered", "note")


class SilverSerializer(serializers.ModelSerializer[Silver]):
    corpus = serializers.CharField(source="dataset.full_name", read_only=True)
    origin = serializers.SerializerMethodField()
    types = StringsField()
    servers = VoterSerializer(source="voters", many=True)

    class Meta:
        model = Silver
        fields = (
            *("id", "corpus", "origin", "size", "batch", "types", "method", "min_votes", "boundaries"),
            *("state", "error", "servers", "summary", "created_at", "finished_at"),
        )

    def get_origin(self, silver: Silver) -> str:
        return MACHINE_MADE


class BudgetSerializer(StrictSerializer):
    budget = serializers.FloatField(min_value=0, default=None, help_text="Seconds for a request. Default: no limit.")


class ServerSetSerializer(_Serializer):
    servers = StringsField(source="systems")
    method = serializers.CharField()
    seconds = serializers.FloatField(help_text="The mean wait for the slowest of them; a failure costs the deadline.")
    held_out = ScoresSerializer(help_text="On documents that took no part in choosing the servers or their weights.")


class ComparisonSerializer(_Serializer):
    documents = serializers.IntegerField()
    types = StringsField()
    rows = ScoreRowSerializer(many=True)
    chosen_on = serializers.IntegerField()
    held_out_on = serializers.IntegerField()
    options = ServerSetSerializer(many=True)
    recommended = ServerSetSerializer(allow_null=True)
    gold_has_changed = serializers.BooleanField()


class SilverFileSerializer(FileSerializer):
    pair = serializers.CharField(default="", help_text="For cooccurrences: two types, such as CHEMICAL,DISEASE.")


class SilverViewSet(VisibleViewSet):
    """Silver corpora: corpora that are annotated by the consensus of several servers."""

    serializer_class, lookup_url_kwarg = SilverSerializer, "silver_id"

    def visible(self, user: User) -> QuerySet[Silver]:
        return silver_visible_to(user).defer("comparison").prefetch_related("voters").order_by("-pk")

    @extend_schema(request=NewSilverSerializer, responses={201: SilverSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Run a corpus through servers, which third parties run. Read it until its state is `done` or `failed`."""
        user, given = get_user(request), read_body(NewSilverSerializer, request)
        dataset = texts.get_open_dataset(user, given["corpus"])
        silver = control.start_silver(
            user, dataset, given["servers"], given["types"], given["rule"], given["size"], given["batch"]
        )
        return self.respond_with(silver, status=201)

    def perform_destroy(self, instance: Silver) -> None:
        control.discard(instance, self.by)

    @extend_schema(request=None, responses=SilverSerializer)
    def stop(self, request: Request, silver_id: int) -> Response:
        """Stop sending documents, and merge the answers so far."""
        control.stop(self.get_object())
        return self.respond_with(self.get_object())

    @extend_schema(parameters=[BudgetSerializer], responses=ComparisonSerializer)
    def comparison(self, request: Request, silver_id: int) -> Response:
        """The consensus beside each server, and the best servers for a time budget. 404 without open gold."""
        silver, budget = self.get_object(), validate(BudgetSerializer, request.query_params)["budget"]
        if (comparison := get_visible_comparison(get_user(request), silver)) is None:
            raise Http404
        more = {"recommended": comparison.recommend(budget), "gold_has_changed": silver.gold_has_changed}
        return Response(ComparisonSerializer(asdict(comparison) | more).data)

    @extend_schema(parameters=[SilverFileSerializer], responses={(200, "*/*"): OpenApiTypes.BINARY})
    def download(self, request: Request, silver_id: int) -> HttpResponse:
        silver, given = self.get_object(), validate(SilverFileSerializer, request.query_params)
        return download_silver(get_user(request), silver, given["to"], given["pair"])


urlpatterns = [
    path("silver/", SilverViewSet.as_view(LIST_AND_CREATE), name="api-silver-corpora"),
    path("silver/<int:silver_id>/", SilverViewSet.as_view(SHOW_AND_DELETE), name="api-silver"),
    path("silver/<int:silver_id>/stop/", SilverViewSet.as_view({"post": "stop"}), name="api-stop-silver"),
    path(
        "silver/<int:silver_id>/comparison/", SilverViewSet.as_view({"get": "comparison"}), name="api-silver-comparison"
    ),
    path("silver/<int:silver_id>/download/", SilverViewSet.as_view({"get": "download"}), name="api-silver-download"),
]
