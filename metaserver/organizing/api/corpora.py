from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import TooLarge
from challenges.models import User
from challenges.uploads import is_too_large
from documents.models import CorpusImport, Dataset
from documents.providers import PROVIDERS
from metaserver.organizing import corpora, imports
from metaserver.organizing.api.common import Organizing, RowSerializer, SlugOf, Strict


class CorpusSerializer(RowSerializer):
    task = serializers.CharField(source="task.slug")
    provider = serializers.CharField(source="corpus.provider")
    documents = serializers.IntegerField(source="corpus.size")
    has_gold = serializers.SerializerMethodField()

    class Meta:
        model = Dataset
        fields = ("slug", "task", "provider", "documents", "has_gold")

    def get_has_gold(self, dataset: Dataset) -> bool:
        return dataset.gold_id is not None


class TypeCountSerializer(Strict):
    type = serializers.CharField()
    mentions = serializers.IntegerField()


class ImportReportSerializer(Strict):
    format = serializers.CharField()
    documents = serializers.IntegerField()
    annotated_documents = serializers.IntegerField()
    mentions = serializers.IntegerField()
    relations = serializers.IntegerField()
    types = TypeCountSerializer(many=True)
    warning_count = serializers.IntegerField()
    warnings = serializers.ListField(child=serializers.CharField(), help_text=f"The first {corpora.MAX_WARNINGS_KEPT}.")


class ImportSerializer(RowSerializer):
    task = serializers.CharField(source="task.slug")
    report = serializers.SerializerMethodField()

    class Meta:
        model = CorpusImport
        fields = (
            *("id", "slug", "task", "provider", "source", "created_at"),
            *("state", "attempts", "stage", "done", "total", "finished_at", "error", "report"),
        )

    @extend_schema_field(ImportReportSerializer(allow_null=True))
    def get_report(self, job: CorpusImport) -> Any:
        return job.report if job.state == CorpusImport.State.DONE else None


class NewImportSerializer(Strict):
    slug = serializers.SlugField(max_length=50, help_text="Of the corpus that it makes.")
    files = serializers.ListField(child=serializers.FileField(max_length=255), required=False)
    pmids = serializers.CharField(required=False, trim_whitespace=False, help_text="Instead of files, as pasted text.")
    gold = serializers.ListField(child=serializers.FileField(max_length=255), required=False)
    provider = serializers.ChoiceField(list(PROVIDERS), required=False, help_text="Left out: abstracts, or pubmed.")
    format = serializers.CharField(required=False, help_text="Left out, it is recognised.")
    task = SlugOf(lambda challenge: challenge.tasks.all(), required=False, help_text="Left out: the first.")
    replace = serializers.BooleanField(default=False, help_text="Needed if a corpus has this slug.")


class OfCorpora(Organizing):
    serializer_class = CorpusSerializer
    lookup_field, lookup_url_kwarg = "slug", "corpus_slug"

    def visible(self, user: User) -> QuerySet[Dataset]:
        return corpora.datasets_of(self.challenge).order_by("slug")


class Corpora(OfCorpora, generics.ListAPIView[Dataset]):
    """The challenge's corpora. An import makes one."""


class OneCorpus(OfCorpora, generics.RetrieveDestroyAPIView[Dataset]):
    """A corpus. It can be deleted until a window uses it."""

    def perform_destroy(self, instance: Dataset) -> None:
        corpora.delete_corpus(instance, self.by)


class OfImports(Organizing):
    serializer_class = ImportSerializer
    lookup_url_kwarg = "import_id"

    def visible(self, user: User) -> QuerySet[CorpusImport]:
        return imports.imports_of(self.challenge).defer("pmids")


class Imports(OfImports, generics.ListAPIView[CorpusImport]):
    """Imports, latest first."""

    filterset_fields = ["slug", "state"]

    def initial(self, request: Request, *arguments: Any, **named: Any) -> None:
        if is_too_large(request._request):  # first, since a session's CSRF check reads the body
            raise TooLarge(imports.too_large())
        super().initial(request, *arguments, **named)

    @extend_schema(request=NewImportSerializer, responses={202: ImportSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Start an import from files (as multipart/form-data) or PMIDs. Poll it until it is done or has failed."""
        given = NewImportSerializer(data=request.data, context=self.get_serializer_context())
        given.is_valid(raise_exception=True)
        values = {"task": self.challenge.tasks.earliest("pk"), **given.validated_data}
        return Response(ImportSerializer(imports.request_import(by=self.by, **values)).data, status=202)


class OneImport(OfImports, generics.RetrieveAPIView[CorpusImport]):
    """An import's progress, and then its report or its error."""


class CancelImport(OfImports, generics.GenericAPIView[CorpusImport]):
    @extend_schema(request=None)
    def post(self, request: Request, **named: Any) -> Response:
        """Cancel an import that has not ended."""
        imports.cancel_import(self.get_object(), self.by)
        return Response(ImportSerializer(self.get_object()).data)


urlpatterns = [
    path("challenges/<slug:slug>/corpora/", Corpora.as_view(), name="api-corpora"),
    path("challenges/<slug:slug>/corpora/<slug:corpus_slug>/", OneCorpus.as_view(), name="api-corpus"),
    path("challenges/<slug:slug>/imports/", Imports.as_view(), name="api-imports"),
    path("challenges/<slug:slug>/imports/<int:import_id>/", OneImport.as_view(), name="api-import"),
    path("challenges/<slug:slug>/imports/<int:import_id>/cancel/", CancelImport.as_view(), name="api-cancel-import"),
]
