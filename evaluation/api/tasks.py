"""API routes to list a task's datasets and to download their texts, gold and vocabularies."""

from typing import Any

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges.access import open_task
from challenges.api.base import FileViewSet, get_user
from documents.access import open_dataset
from evaluation import task_downloads


class DatasetSerializer(serializers.Serializer[Any]):
    slug = serializers.CharField(source="dataset.slug")
    split = serializers.CharField(source="dataset.split")
    blinded = serializers.BooleanField(source="dataset.blinded")
    documents = serializers.IntegerField(source="dataset.corpus.size")
    gold_version = serializers.IntegerField(source="dataset.gold_version")
    classes = serializers.SerializerMethodField(help_text="Each class's entity type. Null where the gold is hidden.")
    text_formats = serializers.ListField(child=serializers.CharField(), help_text="Empty: you cannot download them.")
    gold_formats = serializers.ListField(child=serializers.CharField(), help_text="Empty: you cannot download it.")
    gold_notice = serializers.CharField(help_text="Why the gold is withheld from you or the teams; else empty.")
    has_vocabulary = serializers.BooleanField()

    def get_classes(self, offer: task_downloads.DownloadOffer) -> dict[str, str] | None:
        return offer.dataset.classes if offer.gold_formats else None


@extend_schema(tags=["tasks"])
class DatasetListView(APIView):
    @extend_schema(responses=DatasetSerializer(many=True))
    def get(self, request: Request, slug: str, task_slug: str) -> Response:
        """A task's datasets, and what you can download of each."""
        user = get_user(request)
        offers = task_downloads.list_offers(user, open_task(user, slug, task_slug))
        return Response(DatasetSerializer(offers, many=True).data)


@extend_schema(tags=["tasks"])
class Downloads(FileViewSet):
    @extend_schema(
        parameters=[
            OpenApiParameter("as", str, description="A format that the dataset lists. Default: the first."),
            OpenApiParameter("version", int, description="For organizers: an earlier version of the gold."),
        ],
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    def retrieve(self, request: Request, slug: str, corpus_slug: str, part: str) -> HttpResponse:
        """A dataset's texts, with the annotations that are given to every system; its gold; or its vocabulary."""
        user = get_user(request)
        dataset = open_dataset(user, slug, corpus_slug)
        try:
            return task_downloads.download(user, dataset, part, request.query_params)
        except task_downloads.UnsuitableFormat as error:
            raise serializers.ValidationError({"as": [str(error)]}) from None


_DATASET = "challenges/<slug:slug>/datasets/<slug:corpus_slug>/"
urlpatterns = [
    path("challenges/<slug:slug>/tasks/<slug:task_slug>/datasets/", DatasetListView.as_view(), name="api-datasets"),
    *(
        path(f"{_DATASET}{part}/", Downloads.as_view({"get": "retrieve"}), {"part": part}, name=f"api-download-{part}")
        for part in task_downloads.PARTS
    ),
]
