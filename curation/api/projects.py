"""The API routes that set up a curation project: its corpus, classes, fields, members and long jobs."""

from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import (
    DETAIL,
    LIST_AND_CREATE,
    StrictSerializer,
    TooLarge,
    VisibleRowsMixin,
    VisibleViewSet,
    get_user,
    read_body,
)
from challenges.models import User
from common.uploads import is_too_large
from curation import access, jobs
from curation.models import Annotator, EntityClass, ExtraField, Project, ProjectJob, Round
from curation.projects import corpus, deletion, setup, sources
from curation.projects.corpus import FORMATS
from textmining.providers import PROVIDERS

PROJECT = "curation/projects/<int:project_id>/"


class ProjectPartViewSet(VisibleViewSet):
    """Only managers may write. Annotators get a 404, unless `annotators_may_read` is set."""

    annotators_may_read = False

    @cached_property
    def project(self) -> Project:
        user = get_user(self.request)
        projects = access.projects_visible_to if self.annotators_may_read else access.projects_managed_by
        project = get_object_or_404(projects(user), pk=self.kwargs["project_id"])
        is_writing = self.request.method not in SAFE_METHODS
        if is_writing and self.annotators_may_read and not access.is_manager_of(user, project):
            raise PermissionDenied("Only a manager of the project can change this.")
        return project

    @cached_property
    def round(self) -> Round:
        return get_object_or_404(self.project.rounds, number=self.kwargs["round_number"])

    def initial(self, *args: Any, **kwargs: Any) -> None:
        super().initial(*args, **kwargs)
        _ = self.project  # Check access before the body is read or validated.


class ProjectJobSerializer(serializers.ModelSerializer[ProjectJob]):
    round = serializers.IntegerField(source="round.number", allow_null=True)
    warnings = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = ProjectJob
        fields = (
            *("id", "kind", "round", "created_at", "state", "stage", "done", "total"),
            *("finished_at", "error", "summary", "warnings"),
        )


class ProjectSerializer(StrictSerializer, serializers.ModelSerializer[Project]):
    documents = serializers.IntegerField(source="size", read_only=True)

    class Meta:
        model = Project
        fields = ("id", "name", "guidelines", "one_class", "nesting", "partial_words", "documents", "created_at")


class ProjectCorpusSerializer(StrictSerializer):
    files = serializers.ListField(child=serializers.FileField(max_length=255, allow_empty_file=True), required=False)
    source = serializers.CharField(required=False, help_text=("Instead of files, a key from the project's sources."))  # type: ignore[assignment]
    format = serializers.ChoiceField(FORMATS, required=False, help_text="By default it is detected.")
    provider = serializers.ChoiceField(list(PROVIDERS), required=False, help_text="Default: abstracts.")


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
        user, project = get_user(request), self.project
        found = sources.list_round_sources(user, project) if project.corpus_id else sources.list_corpus_sources(user)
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


class EntityClassSerializer(StrictSerializer, serializers.ModelSerializer[EntityClass]):
    class Meta:
        model = EntityClass
        fields = ("id", "name", "colour")
        extra_kwargs = {"colour": {"required": False}}


class ExtraFieldSerializer(StrictSerializer, serializers.ModelSerializer[ExtraField]):
    class Meta:
        model = ExtraField
        fields = ("id", "name", "identifier")


class AnnotatorSerializer(StrictSerializer, serializers.ModelSerializer[Annotator]):
    standing = serializers.ChoiceField(["invited", "active", "removed"], read_only=True)

    class Meta:
        model = Annotator
        fields = ("id", "email", "standing")


class InvitedAnnotatorSerializer(StrictSerializer):
    annotator = AnnotatorSerializer()
    link = serializers.CharField(allow_null=True, help_text="It works once. An organizer needs none.")
    mailed = serializers.BooleanField()


class ProjectManagerSerializer(StrictSerializer, serializers.ModelSerializer[User]):
    email = serializers.EmailField(max_length=254)

    class Meta:
        model = User
        fields = ("id", "email")


class _ClassOrFieldViewSet(ProjectPartViewSet):
    annotators_may_read = True

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = serializer.Meta.model()
        self.perform_update(serializer)

    def perform_update(self, serializer: Any) -> None:
        setup.save_class_or_field(self.project, serializer.instance, serializer.validated_data)

    def perform_destroy(self, instance: EntityClass | ExtraField) -> None:
        setup.delete_unused(instance)


class ClassViewSet(_ClassOrFieldViewSet):
    """The project's entity classes. The colour is optional. A class can be deleted while no annotation has it."""

    serializer_class, lookup_url_kwarg = EntityClassSerializer, "class_id"

    def visible(self, user: User) -> QuerySet[EntityClass]:
        return self.project.classes.all()


class FieldViewSet(_ClassOrFieldViewSet):
    """The project's extra fields. A field can be deleted while no annotation has a value in it."""

    serializer_class, lookup_url_kwarg = ExtraFieldSerializer, "field_id"

    def visible(self, user: User) -> QuerySet[ExtraField]:
        return self.project.extra_fields.all()


class AnnotatorViewSet(ProjectPartViewSet):
    """The project's annotators. When one is removed, their work stays."""

    serializer_class, lookup_url_kwarg = AnnotatorSerializer, "annotator_id"

    def visible(self, user: User) -> QuerySet[Annotator]:
        return self.project.annotators.select_related("invitation")

    @extend_schema(responses={201: InvitedAnnotatorSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Invite an annotator, who needs no account yet."""
        added = setup.add_annotator(self.project, read_body(AnnotatorSerializer, request)["email"], self.by)
        return Response(InvitedAnnotatorSerializer(added).data, status=201)

    def perform_destroy(self, instance: Annotator) -> None:
        setup.remove_annotator(instance)


class ManagerViewSet(ProjectPartViewSet):
    """The project's managers. Any organizer can be made one. The last one cannot be removed."""

    serializer_class, lookup_url_kwarg = ProjectManagerSerializer, "manager_id"

    def visible(self, user: User) -> QuerySet[User]:
        return self.project.managers.order_by("email")

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = setup.add_manager(self.project, serializer.validated_data["email"])

    def perform_destroy(self, instance: User) -> None:
        setup.remove_manager(self.project, instance)


_DELETE: dict[str, Any] = {"delete": "destroy"}
_GET_AND_RETRY: dict[str, Any] = {"get": "retrieve", "post": "retry"}
urlpatterns = [
    path("curation/projects/", ProjectList.as_view(), name="api-curation-projects"),
    path(PROJECT, ProjectViewSet.as_view(DETAIL), name="api-curation-project"),
    path(f"{PROJECT}sources/", CorpusViewSet.as_view({"get": "list_sources"}), name="api-curation-sources"),
    path(f"{PROJECT}corpus/", CorpusViewSet.as_view({"post": "add"}), name="api-curation-corpus"),
    path(f"{PROJECT}jobs/", JobViewSet.as_view({"get": "list"}), name="api-curation-jobs"),
    path(f"{PROJECT}jobs/<int:job_id>/", JobViewSet.as_view(_GET_AND_RETRY), name="api-curation-job"),
    path(f"{PROJECT}classes/", ClassViewSet.as_view(LIST_AND_CREATE), name="api-curation-classes"),
    path(f"{PROJECT}classes/<int:class_id>/", ClassViewSet.as_view(DETAIL), name="api-curation-class"),
    path(f"{PROJECT}fields/", FieldViewSet.as_view(LIST_AND_CREATE), name="api-curation-fields"),
    path(f"{PROJECT}fields/<int:field_id>/", FieldViewSet.as_view(DETAIL), name="api-curation-field"),
    path(f"{PROJECT}annotators/", AnnotatorViewSet.as_view(LIST_AND_CREATE), name="api-curation-annotators"),
    path(f"{PROJECT}annotators/<int:annotator_id>/", AnnotatorViewSet.as_view(_DELETE), name="api-curation-annotator"),
    path(f"{PROJECT}managers/", ManagerViewSet.as_view(LIST_AND_CREATE), name="api-curation-managers"),
    path(f"{PROJECT}managers/<int:manager_id>/", ManagerViewSet.as_view(_DELETE), name="api-curation-manager"),
]
