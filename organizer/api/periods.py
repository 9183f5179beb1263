from typing import Any

from django.db.models import QuerySet
from django.urls import path
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import valid
from challenges.models import User
from evaluation.performance.declared_periods import declarations
from organizer import periods
from organizer.api.common import Organizing, ReasonSerializer, RowSerializer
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


class OfPeriods(Organizing):
    serializer_class, teams_may_read = DeclaredPeriodSerializer, True
    lookup_url_kwarg = "gap_id"

    def visible(self, user: User) -> QuerySet[Gap]:
        return declarations(self.challenge)


class Periods(OfPeriods, generics.ListCreateAPIView[Gap]):
    """Maintenance and voided periods, which count neither for nor against any server. Only the past can be voided."""

    filterset_class = PeriodFilter

    def perform_create(self, serializer: Any) -> None:
        given = serializer.validated_data
        period = (given["starts_at"], given["ends_at"])
        gap = periods.declare(self.challenge, given["reason"], *period, given["note"], self.by)
        serializer.instance = self.get_queryset().get(pk=gap.pk)


class End(OfPeriods, generics.GenericAPIView[Gap]):
    @extend_schema(request=ReasonSerializer)
    def post(self, request: Request, **named: Any) -> Response:
        """End maintenance that is under way. The part that has passed still does not count."""
        periods.end(self.get_object(), self.by, valid(ReasonSerializer, request)["reason"])
        return Response(self.get_serializer(self.get_object()).data)


class Withdraw(OfPeriods, generics.GenericAPIView[Gap]):
    @extend_schema(request=ReasonSerializer)
    def post(self, request: Request, **named: Any) -> Response:
        """Take a declaration back, so that its period counts again. Maintenance under way must be ended first."""
        periods.withdraw(self.get_object(), self.by, valid(ReasonSerializer, request)["reason"])
        return Response(self.get_serializer(self.get_object()).data)


urlpatterns = [
    path("challenges/<slug:slug>/periods/", Periods.as_view(), name="api-periods"),
    path("challenges/<slug:slug>/periods/<int:gap_id>/end/", End.as_view(), name="api-end-period"),
    path("challenges/<slug:slug>/periods/<int:gap_id>/withdraw/", Withdraw.as_view(), name="api-withdraw-period"),
]
