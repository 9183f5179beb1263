"""A project's classes, extra fields, annotators and managers."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import Strict, valid
from challenges.models import User
from curation.api.common import PROJECT, WITHOUT_PUT, InProject
from curation.models import Annotator, EntityClass, ExtraField
from curation.projects import members, setup


class EntityClassSerializer(Strict, serializers.ModelSerializer[EntityClass]):
    class Meta:
        model = EntityClass
        fields = ("id", "name", "colour")
        extra_kwargs = {"colour": {"required": False}}


class ExtraFieldSerializer(Strict, serializers.ModelSerializer[ExtraField]):
    class Meta:
        model = ExtraField
        fields = ("id", "name", "identifier")


class AnnotatorSerializer(Strict, serializers.ModelSerializer[Annotator]):
    standing = serializers.ChoiceField(["invited", "active", "removed"], read_only=True)

    class Meta:
        model = Annotator
        fields = ("id", "email", "standing")


class InvitedAnnotatorSerializer(Strict):
    annotator = AnnotatorSerializer()
    link = serializers.CharField(allow_null=True, help_text="It works once. An organizer needs none.")
    mailed = serializers.BooleanField()


class ProjectManagerSerializer(Strict, serializers.ModelSerializer[User]):
    email = serializers.EmailField(max_length=254)

    class Meta:
        model = User
        fields = ("id", "email")


class OfScheme(InProject):
    annotators_may_read = True

    def store(self, row: Any, values: dict[str, Any]) -> Any:
        raise NotImplementedError

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = self.store(serializer.Meta.model(), serializer.validated_data)

    def perform_update(self, serializer: Any) -> None:
        self.store(serializer.instance, serializer.validated_data)

    def perform_destroy(self, instance: EntityClass | ExtraField) -> None:
        setup.delete_unused(instance)


class OfClasses(OfScheme):
    serializer_class, lookup_url_kwarg = EntityClassSerializer, "class_id"

    def visible(self, user: User) -> QuerySet[EntityClass]:
        return self.project.classes.all()

    def store(self, row: EntityClass, values: dict[str, Any]) -> EntityClass:
        return setup.save_class(self.project, row, values)


class Classes(OfClasses, generics.ListCreateAPIView[EntityClass]):
    """The project's entity classes. Left out, a colour is chosen."""


class OneClass(OfClasses, generics.RetrieveUpdateDestroyAPIView[EntityClass]):
    """A class. It can be deleted while no annotation has it."""

    http_method_names = WITHOUT_PUT


class OfFields(OfScheme):
    serializer_class, lookup_url_kwarg = ExtraFieldSerializer, "field_id"

    def visible(self, user: User) -> QuerySet[ExtraField]:
        return self.project.extra_fields.all()

    def store(self, row: ExtraField, values: dict[str, Any]) -> ExtraField:
        return setup.save_field(self.project, row, values)


class Fields(OfFields, generics.ListCreateAPIView[ExtraField]):
    """The project's extra fields."""


class OneField(OfFields, generics.RetrieveUpdateDestroyAPIView[ExtraField]):
    """An extra field. It can be deleted while no annotation has a value in it."""

    http_method_names = WITHOUT_PUT


class OfAnnotators(InProject):
    serializer_class, lookup_url_kwarg = AnnotatorSerializer, "annotator_id"

    def visible(self, user: User) -> QuerySet[Annotator]:
        return self.project.annotators.select_related("invitation")


class Annotators(OfAnnotators, generics.ListAPIView[Annotator]):
    """The project's annotators."""

    @extend_schema(responses={201: InvitedAnnotatorSerializer})
    def post(self, request: Request, project_id: int) -> Response:
        """Invite an annotator, who needs no account yet."""
        added = members.add_annotator(self.project, valid(AnnotatorSerializer, request)["email"], self.by)
        return Response(InvitedAnnotatorSerializer(added).data, status=201)


class OneAnnotator(OfAnnotators, generics.DestroyAPIView[Annotator]):
    """Remove an annotator. Their work stays."""

    def perform_destroy(self, instance: Annotator) -> None:
        members.remove_annotator(instance)


class OfManagers(InProject):
    serializer_class, lookup_url_kwarg = ProjectManagerSerializer, "manager_id"

    def visible(self, user: User) -> QuerySet[User]:
        return self.project.managers.order_by("email")


class Managers(OfManagers, generics.ListCreateAPIView[User]):
    """The project's managers. Any organizer can be made one."""

    def perform_create(self, serializer: Any) -> None:
        serializer.instance = members.add_manager(self.project, serializer.validated_data["email"])


class OneManager(OfManagers, generics.DestroyAPIView[User]):
    """Remove a manager, unless it is the last."""

    def perform_destroy(self, instance: User) -> None:
        members.remove_manager(self.project, instance)


urlpatterns = [
    path(f"{PROJECT}classes/", Classes.as_view(), name="api-curation-classes"),
    path(f"{PROJECT}classes/<int:class_id>/", OneClass.as_view(), name="api-curation-class"),
    path(f"{PROJECT}fields/", Fields.as_view(), name="api-curation-fields"),
    path(f"{PROJECT}fields/<int:field_id>/", OneField.as_view(), name="api-curation-field"),
    path(f"{PROJECT}annotators/", Annotators.as_view(), name="api-curation-annotators"),
    path(f"{PROJECT}annotators/<int:annotator_id>/", OneAnnotator.as_view(), name="api-curation-annotator"),
    path(f"{PROJECT}managers/", Managers.as_view(), name="api-curation-managers"),
    path(f"{PROJECT}managers/<int:manager_id>/", OneManager.as_view(), name="api-curation-manager"),
]
