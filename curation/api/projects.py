"""The API routes for curation projects, their corpus and their long jobs."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import DETAIL, StrictSerializer, TooLarge, VisibleRowsMixin, get_user, read_body
from challenges.models import User
from common.uploads import is_too_large
from curation import access, jobs
from curation.api.common import PROJECT, ProjectJobSerializer, ProjectPartViewSet
from curation.models import Project, ProjectJob
from curation.projects import corpus, deletion, setup, sources
from curation.projects.corpus_files import FORMATS
from textmining.providers import PROVIDERS


class ProjectSerializer(StrictSerializer, serializers.ModelSerializer[Project]):
    documents = serializers.IntegerField(source="size", read_only=True)

    class Meta:
        model = Project
        fields = ("id", "name", "guidelines", "one_class", "nesting", "partial_words", "documents", "created_at")


class ProjectCorpusSerializer(StrictSerializer):
    files = serializers.ListField(child=serializers.FileField(max_length=255, allow_empty_file=True), required=False)
    source = serializers.CharField(required=False, help_text="Instead of files, a key from the project's sources.")  # type: ignore[assignment]
    format = serializers.ChoiceField(FORMATS, required=False, help_text="Left out, it is recognised.")
    provider = serializers.ChoiceField(list(PROVIDERS), required=False, help_text="Left out: abstracts.")


class ProjectSourceSerializer(StrictSerializer):
    key = serializers.CharField()
    title = serializers.CharField()


class ProjectList(VisibleRowsMixin, generics.ListAPIView[Project]):
    """The curation projects that you manage or annotate."""

    serializer_class = ProjectSerializer

    def visible(self, user: User) -> QuerySet[Project]:
        return access.projects_visible_to(user).order_by("-pk")

    @extend_schema(responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        """Create a project, which you then manage."""
        if not access.may_create_projects(get_user(request)):
            raise PermissionDenied("Only an organizer can create a project.")
        project = setup.create_project(read_body(ProjectSerializer, request), get_user(request))
        return Response(ProjectSerializer(project).data, status=201)


class ProjectViewSet(ProjectPartViewSet):
    """A project. A rule can be made stricter only between rounds. Deleting it leaves the gold that it published."""

    serializer_class, annotators_may_read = ProjectSerializer, True

    def get_object(self) -> Project:
        return self.project

    def perform_update(self, serializer: Any) -> None:
        setup.update_project(self.project, serializer.validated_data)

    def perform_destroy(self, instance: Project) -> None:
        deletion.delete_project(instance, self.by)


class CorpusViewSet(ProjectPartViewSet):
    queryset, pagination_class, filter_backends = Project.objects.none(), None, ()

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        # This comes first, because the CSRF check of a session reads the whole body.
        if request.method == "POST" and is_too_large(request._request):
            raise TooLarge(corpus.describe_upload_limit())
        super().initial(request, *args, **kwargs)

    @extend_schema(responses=ProjectSourceSerializer(many=True))
    def list_sources(self, request: Request, project_id: int) -> Response:
        """The stored corpora that the project could take or, once it has one, what a round could start from."""
        user = get_user(request)
        found = (
            sources.list_round_sources(user, self.project)
            if self.project.corpus_id
            else sources.list_corpus_sources(user)
        )
        return Response(ProjectSourceSerializer(found, many=True).data)

    @extend_schema(request=ProjectCorpusSerializer, responses={202: ProjectJobSerializer})
    def add(self, request: Request, project_id: int) -> Response:
        """Give the project its corpus, from files (as multipart/form-data) or a stored one. Poll the job."""
        job = corpus.add_corpus(self.project, self.by, **read_body(ProjectCorpusSerializer, request))
        return Response(ProjectJobSerializer(job).data, status=202)


class JobViewSet(ProjectPartViewSet):
    """The project's long jobs, latest first. Each shows its progress, and then its summary or its error."""

    serializer_class, lookup_url_kwarg = ProjectJobSerializer, "job_id"

    def visible(self, user: User) -> QuerySet[ProjectJob]:
        return self.project.jobs.select_related("round").order_by("-pk")

    @extend_schema(operation_id="curation_projects_jobs_retry", request=None, responses={202: ProjectJobSerializer})
    def retry(self, request: Request, **kwargs: int) -> Response:
        """Try again to prepare, close or discard a round, after a failure."""
        return Response(ProjectJobSerializer(jobs.retry(self.get_object(), self.by)).data, status=202)


urlpatterns = [
    path("curation/projects/", ProjectList.as_view(), name="api-curation-projects"),
    path(PROJECT, ProjectViewSet.as_view(DETAIL), name="api-curation-project"),
    path(f"{PROJECT}sources/", CorpusViewSet.as_view({"get": "list_sources"}), name="api-curation-sources"),
    path(f"{PROJECT}corpus/", CorpusViewSet.as_view({"post": "add"}), name="api-curation-corpus"),
    path(f"{PROJECT}jobs/", JobViewSet.as_view({"get": "list"}), name="api-curation-jobs"),
    path(
        f"{PROJECT}jobs/<int:job_id>/",
        JobViewSet.as_view({"get": "retrieve", "post": "retry"}),
        name="api-curation-job",
    ),
]
