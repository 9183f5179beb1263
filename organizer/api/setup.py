"""API routes for challenges, and for their phases, organizers, tasks and audit log."""

from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.access import challenges_visible_to, is_organizer_of, open_challenge, tasks_visible_to
from challenges.api.base import DETAIL, LIST_AND_CREATE, VisibleRowsMixin, get_user, read_body
from challenges.audit import api_actor, audit_events_visible_to
from challenges.models import AuditEvent, Challenge, Phase, Task, User
from common.time_fields import PeriodBoundFilter, PeriodFilterForm
from organizer import setup, tasks
from organizer.api.common import OrganizerViewSet, ReasonSerializer, RowSerializer, StrictSerializer

_DRAFT_FIELDS = ("slug", "kind", "published")


class ChallengeSerializer(RowSerializer):
    class Meta:
        model = Challenge
        fields = ("slug", *setup.SETTINGS, "created_at")


class PhaseSerializer(RowSerializer):
    class Meta:
        model = Phase
        fields = ("slug", "kind", "starts_at", "ends_at", "published")
        extra_kwargs = {"starts_at": {"required": False, "help_text": "Default: now."}}


class OrganizerSerializer(StrictSerializer):
    email = serializers.EmailField(max_length=254)


class OrganizersSerializer(StrictSerializer):
    organizers = serializers.ListField(child=serializers.EmailField(), help_text="Empty: only administrators do.")
    invited = serializers.ListField(child=serializers.EmailField())


class AddedOrganizerSerializer(OrganizerSerializer):
    invitation = serializers.URLField(allow_null=True, help_text="Shown only now. Null if they were added at once.")
    mailed = serializers.BooleanField()


@extend_schema(tags=["challenges"])
class Challenges(VisibleRowsMixin, generics.ListCreateAPIView[Challenge]):
    """The challenges that you organize or take part in. An organizer can create one, which has no phase yet."""

    serializer_class = ChallengeSerializer
    filterset_fields = ["accepts_teams"]

    def visible(self, user: User) -> QuerySet[Challenge]:
        return challenges_visible_to(user).order_by("name", "pk")

    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if not setup.may_create_challenges(user := get_user(request)):
            raise PermissionDenied("Only an organizer can create a challenge.")
        challenge = setup.create_challenge(read_body(ChallengeSerializer, request), api_actor(user))
        return Response(ChallengeSerializer(challenge).data, status=201)


@extend_schema(tags=["challenges"])
class ChallengeSettings(OrganizerViewSet):
    """A challenge's settings."""

    serializer_class, teams_may_read = ChallengeSerializer, True

    def get_object(self) -> Challenge:
        return self.challenge

    def perform_update(self, serializer: Any) -> None:
        setup.save_challenge(self.challenge, serializer.validated_data, self.by)


class Phases(OrganizerViewSet):
    """The challenge's phases. One can be deleted while it has no window."""

    serializer_class, teams_may_read = PhaseSerializer, True
    lookup_field, lookup_url_kwarg = "slug", "phase_slug"
    filterset_fields = ["kind", "published"]

    def visible(self, user: User) -> QuerySet[Phase]:
        return self.challenge.phases.order_by("starts_at", "pk")

    def perform_update(self, serializer: Any) -> None:
        serializer.instance = serializer.instance or Phase(challenge=self.challenge)
        setup.save_phase(serializer.instance, serializer.validated_data, self.by)

    perform_create = perform_update

    def perform_destroy(self, instance: Phase) -> None:
        setup.delete_phase(instance, self.by)

    @extend_schema(request=ReasonSerializer)
    def publish(self, request: Request, published: bool, **kwargs: Any) -> Response:
        """Make the phase's results public, or blind again."""
        phase = self.get_object()
        setup.publish(phase, published, self.by, self.read_reason())
        return self.respond_with(phase)


class Organizers(OrganizerViewSet):
    @extend_schema(responses=OrganizersSerializer)
    def show(self, request: Request, slug: str) -> Response:
        """The challenge's organizers, and those who are invited to be."""
        current, invited = self.challenge.organizers.order_by("email"), setup.get_open_invitations(self.challenge)
        return Response({"organizers": [each.email for each in current], "invited": [each.email for each in invited]})

    @extend_schema(request=OrganizerSerializer, responses={201: AddedOrganizerSerializer})
    def add(self, request: Request, slug: str) -> Response:
        """Add a co-organizer. Anyone who is not yet an organizer of this installation gets an invitation."""
        added = setup.add_organizer(self.challenge, read_body(OrganizerSerializer, request)["email"], self.by)
        return Response(added._asdict(), status=201)

    @extend_schema(request=OrganizerSerializer, responses={204: None})
    def remove(self, request: Request, slug: str) -> Response:
        """Remove an organizer, or take their invitation back."""
        setup.remove_organizer(self.challenge, read_body(OrganizerSerializer, request)["email"], self.by)
        return Response(status=204)


class TaskSerializer(RowSerializer):
    class Meta:
        model = Task
        fields = ("slug", *tasks.SETTINGS, *tasks.SWITCHES)

    def to_representation(self, task: Task) -> dict[str, Any]:
        data: dict[str, Any] = super().to_representation(task)
        is_shown = task.published or is_organizer_of(get_user(self.context["request"]), task.challenge)
        return data if is_shown else {name: data[name] for name in _DRAFT_FIELDS}


class Tasks(OrganizerViewSet):
    """The challenge's tasks. Of a draft, teams read only the slug and the kind. One with no dataset can be deleted."""

    serializer_class, teams_may_read = TaskSerializer, True
    lookup_field, lookup_url_kwarg = "slug", "task_slug"
    filterset_fields = ["kind", "published"]

    @cached_property
    def challenge(self) -> Challenge:
        with_visible_tasks = Challenge.objects.filter(tasks__in=tasks_visible_to(get_user(self.request))).distinct()
        if self.request.method in SAFE_METHODS and with_visible_tasks.filter(slug=self.kwargs["slug"]).exists():
            return open_challenge(with_visible_tasks, self.kwargs["slug"])
        return super().challenge

    def visible(self, user: User) -> QuerySet[Task]:
        takes_part = challenges_visible_to(user).filter(pk=self.challenge.pk).exists()
        return (Task.objects if takes_part else tasks_visible_to(user)).filter(challenge=self.challenge).order_by("pk")

    def perform_update(self, serializer: Any) -> None:
        serializer.instance = serializer.instance or Task(challenge=self.challenge)
        tasks.save_task(serializer.instance, serializer.validated_data, self.by)

    perform_create = perform_update

    def perform_destroy(self, instance: Task) -> None:
        tasks.delete_task(instance, self.by)


class AuditEventSerializer(RowSerializer):
    class Meta:
        model = AuditEvent
        fields = ("id", "at", "actor", "via", "action", "kind", "subject", "reason", "changes")


class AuditFilter(filters.FilterSet):
    since = PeriodBoundFilter("at", "gte")
    until = PeriodBoundFilter("at", "lt", closing=True)

    class Meta:
        model = AuditEvent
        fields = ("actor", "via", "action", "kind", "subject")
        form = PeriodFilterForm


class AuditLog(OrganizerViewSet):
    """Every change to the challenge, latest first."""

    serializer_class, filterset_class = AuditEventSerializer, AuditFilter

    def visible(self, user: User) -> QuerySet[AuditEvent]:
        return audit_events_visible_to(user).filter(challenge=self.challenge)


_CHALLENGE = "challenges/<slug:slug>/"
_PHASE = f"{_CHALLENGE}phases/<slug:phase_slug>/"
urlpatterns = [
    path("challenges/", Challenges.as_view(), name="api-challenges"),
    path(_CHALLENGE, ChallengeSettings.as_view({"get": "retrieve", "patch": "partial_update"}), name="api-challenge"),
    path(f"{_CHALLENGE}phases/", Phases.as_view(LIST_AND_CREATE), name="api-phases"),
    path(_PHASE, Phases.as_view(DETAIL), name="api-phase"),
    path(f"{_PHASE}publish/", Phases.as_view({"post": "publish"}), {"published": True}, name="api-publish"),
    path(f"{_PHASE}unpublish/", Phases.as_view({"post": "publish"}), {"published": False}, name="api-unpublish"),
    path(f"{_CHALLENGE}organizers/", Organizers.as_view({"get": "show", "post": "add"}), name="api-organizers"),
    path(f"{_CHALLENGE}organizers/remove/", Organizers.as_view({"post": "remove"}), name="api-remove-organizer"),
    path("challenges/<slug:slug>/tasks/", Tasks.as_view(LIST_AND_CREATE), name="api-tasks"),
    path("challenges/<slug:slug>/tasks/<slug:task_slug>/", Tasks.as_view(DETAIL), name="api-task"),
    path("challenges/<slug:slug>/audit/", AuditLog.as_view({"get": "list"}), name="api-audit-log"),
]
