"""API routes for declaring maintenance and for excluding a past period from the metrics."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import LIST_AND_CREATE
from challenges.models import User
from evaluation.performance.declared_periods import list_declarations
from organizer import periods
from organizer.api.common import OrganizerViewSet, ReasonSerializer, RowSerializer
from scheduler.models import Gap


class DeclaredPeriodSerializer(RowSerializer):
    kind = serializers.ChoiceField([kind.value for kind in periods.KINDS], source="reason")
    reason = serializers.CharField(source="note", max_length=500, help_text="The teams read it.")
    recounting = serializers.BooleanField(read_only=True, help_text="True until the figures reflect it.")

    class Meta:
        model = Gap
        fields = ("id", "kind", "starts_at", "ends_at", "reason", "withdrawn_at", "recounting")
        read_only_fields = ("withdrawn_at",)


class PeriodFilter(filters.FilterSet):
    kind = filters.ChoiceFilter("reason", choices=[(kind.value, kind.value) for kind in periods.KINDS])
    withdrawn = filters.BooleanFilter("withdrawn_at", "isnull", exclude=True)


class Periods(OrganizerViewSet):
    """Maintenance and voided periods, which count neither for nor against any server. Only the past can be voided."""

    serializer_class, teams_may_read = DeclaredPeriodSerializer, True
    lookup_url_kwarg = "gap_id"
    filterset_class = PeriodFilter

    def visible(self, user: User) -> QuerySet[Gap]:
        return list_declarations(self.challenge)

    def perform_create(self, serializer: Any) -> None:
        given = serializer.validated_data
        period = (given["starts_at"], given["ends_at"])
        gap = periods.declare(self.challenge, given["reason"], *period, given["note"], self.by)
        serializer.instance = self.get_queryset().get(pk=gap.pk)

    @extend_schema(request=ReasonSerializer)
    def end(self, request: Request, **kwargs: Any) -> Response:
        """End maintenance that is under way. The part that has passed still does not count."""
        periods.end(self.get_object(), self.by, self.read_reason())
        return self.respond_with(self.get_object())

    @extend_schema(request=ReasonSerializer)
    def withdraw(self, request: Request, **kwargs: Any) -> Response:
        """Take a declaration back, so that its period counts again. Maintenance under way must be ended first."""
        periods.withdraw(self.get_object(), self.by, self.read_reason())
        return self.respond_with(self.get_object())


_PERIODS = "challenges/<slug:slug>/periods/"
urlpatterns = [
    path(_PERIODS, Periods.as_view(LIST_AND_CREATE), name="api-periods"),
    path(f"{_PERIODS}<int:gap_id>/end/", Periods.as_view({"post": "end"}), name="api-end-period"),
    path(f"{_PERIODS}<int:gap_id>/withdraw/", Periods.as_view({"post": "withdraw"}), name="api-withdraw-period"),
]
