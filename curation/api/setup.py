"""The API routes for a project's classes, extra fields, annotators and managers."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import DETAIL, LIST_AND_CREATE, StrictSerializer, read_body
from challenges.models import User
from curation.api.common import PROJECT, ProjectPartViewSet
from curation.models import Annotator, EntityClass, ExtraField
from curation.projects import members, setup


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


class ClassViewSet(ProjectPartViewSet):
    """The project's entity classes. Left out, a colour is chosen. A class can be deleted while no annotation has it."""

    serializer_class, lookup_url_kwarg, annotators_may_read = EntityClassSerializer, "class_id", True

    def visible(self, user: User) -> QuerySet[EntityClass]:
        return self.project.classes.all()

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = setup.save_class(self.project, EntityClass(), serializer.validated_data)

    def perform_update(self, serializer: Any) -> None:
        setup.save_class(self.project, serializer.instance, serializer.validated_data)

    def perform_destroy(self, instance: EntityClass) -> None:
        setup.delete_unused(instance)


class FieldViewSet(ProjectPartViewSet):
    """The project's extra fields. A field can be deleted while no annotation has a value in it."""

    serializer_class, lookup_url_kwarg, annotators_may_read = ExtraFieldSerializer, "field_id", True

    def visible(self, user: User) -> QuerySet[ExtraField]:
        return self.project.extra_fields.all()

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = setup.save_field(self.project, ExtraField(), serializer.validated_data)

    def perform_update(self, serializer: Any) -> None:
        setup.save_field(self.project, serializer.instance, serializer.validated_data)

    def perform_destroy(self, instance: ExtraField) -> None:
        setup.delete_unused(instance)


class AnnotatorViewSet(ProjectPartViewSet):
    """The project's annotators. When one is removed, their work stays."""

    serializer_class, lookup_url_kwarg = AnnotatorSerializer, "annotator_id"

    def visible(self, user: User) -> QuerySet[Annotator]:
        return self.project.annotators.select_related("invitation")

    @extend_schema(responses={201: InvitedAnnotatorSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Invite an annotator, who needs no account yet."""
        added = members.add_annotator(self.project, read_body(AnnotatorSerializer, request)["email"], self.by)
        return Response(InvitedAnnotatorSerializer(added).data, status=201)

    def perform_destroy(self, instance: Annotator) -> None:
        members.remove_annotator(instance)


class ManagerViewSet(ProjectPartViewSet):
    """The project's managers. Any organizer can be made one. The last one cannot be removed."""

    serializer_class, lookup_url_kwarg = ProjectManagerSerializer, "manager_id"

    def visible(self, user: User) -> QuerySet[User]:
        return self.project.managers.order_by("email")

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = members.add_manager(self.project, serializer.validated_data["email"])

    def perform_destroy(self, instance: User) -> None:
        members.remove_manager(self.project, instance)


_DELETE: dict[str, Any] = {"delete": "destroy"}
urlpatterns = [
    path(f"{PROJECT}classes/", ClassViewSet.as_view(LIST_AND_CREATE), name="api-curation-classes"),
    path(f"{PROJECT}classes/<int:class_id>/", ClassViewSet.as_view(DETAIL), name="api-curation-class"),
    path(f"{PROJECT}fields/", FieldViewSet.as_view(LIST_AND_CREATE), name="api-curation-fields"),
    path(f"{PROJECT}fields/<int:field_id>/", FieldViewSet.as_view(DETAIL), name="api-curation-field"),
    path(f"{PROJECT}annotators/", AnnotatorViewSet.as_view(LIST_AND_CREATE), name="api-curation-annotators"),
    path(f"{PROJECT}annotators/<int:annotator_id>/", AnnotatorViewSet.as_view(_DELETE), name="api-curation-annotator"),
    path(f"{PROJECT}managers/", ManagerViewSet.as_view(LIST_AND_CREATE), name="api-curation-managers"),
    path(f"{PROJECT}managers/<int:manager_id>/", ManagerViewSet.as_view(_DELETE), name="api-curation-manager"),
]
