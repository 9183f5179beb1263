"""API routes for a challenge's tasks."""

from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework.permissions import SAFE_METHODS

from challenges.access import challenges_visible_to, is_organizer_of, open_challenge, tasks_visible_to
from challenges.api.base import DETAIL, LIST_AND_CREATE, get_user
from challenges.models import Challenge, Task, User
from organizer import tasks
from organizer.api.common import OrganizerViewSet, RowSerializer

_DRAFT_FIELDS = ("slug", "kind", "published")


class TaskSerializer(RowSerializer):
    class Meta:
        model = Task
        fields = ("slug", *tasks.SETTINGS, *tasks.SWITCHES)

    def to_representation(self, task: Task) -> dict[str, Any]:
        data: dict[str, Any] = super().to_representation(task)
        is_shown = task.published or is_organizer_of(get_user(self.context["request"]), task.challenge)
        return data if is_shown else {name: data[name] for name in _DRAFT_FIELDS}


class Tasks(OrganizerViewSet):
    """The challenge's tasks. Of a draft, teams read only the slug and the kind. One with no corpus can be deleted."""

    serializer_class, teams_may_read = TaskSerializer, True
    lookup_field, lookup_url_kwarg = "slug", "task_slug"
    filterset_fields = ["kind", "published"]

    @cached_property
    def challenge(self) -> Challenge:
        opened = Challenge.objects.filter(pk__in=tasks_visible_to(get_user(self.request)).values("challenge"))
        if self.request.method in SAFE_METHODS and opened.filter(slug=self.kwargs["slug"]).exists():
            return open_challenge(opened, self.kwargs["slug"])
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


urlpatterns = [
    path("challenges/<slug:slug>/tasks/", Tasks.as_view(LIST_AND_CREATE), name="api-tasks"),
    path("challenges/<slug:slug>/tasks/<slug:task_slug>/", Tasks.as_view(DETAIL), name="api-task"),
]
