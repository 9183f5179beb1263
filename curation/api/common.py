"""The base view and the job serializer that the API routes of a curation project share."""

from functools import cached_property
from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS

from challenges.api.base import VisibleViewSet, get_user
from challenges.audit import Actor, api_actor
from curation import access
from curation.models import Project, ProjectJob, Round

PROJECT = "curation/projects/<int:project_id>/"


class ProjectPartViewSet(VisibleViewSet):
    """Only managers may write. Annotators get a 404, unless `annotators_may_read` is set."""

    annotators_may_read = False

    @cached_property
    def project(self) -> Project:
        user = get_user(self.request)
        projects = access.projects_visible_to if self.annotators_may_read else access.projects_managed_by
        project = get_object_or_404(projects(user), pk=self.kwargs["project_id"])
        if (
            self.annotators_may_read
            and self.request.method not in SAFE_METHODS
            and not access.is_manager_of(user, project)
        ):
            raise PermissionDenied("Only a manager of the project can change this.")
        return project

    @cached_property
    def round(self) -> Round:
        return get_object_or_404(self.project.rounds, number=self.kwargs["round_number"])

    @property
    def by(self) -> Actor:
        return api_actor(get_user(self.request))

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
