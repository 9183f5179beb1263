"""API routes for a challenge's schedule: windows of load and their preview, maintenance and excluded periods."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import DETAIL, LIST_AND_CREATE, validate
from challenges.models import User
from evaluation.performance.declared_periods import list_declarations
from organizer import corpora, periods, windows
from organizer.api.common import ChallengeSlugField, OrganizerViewSet, ReasonSerializer, RowSerializer, StrictSerializer
from organizer.load_preview import preview_load
from scheduler.models import Gap, Window


class WindowSerializer(RowSerializer):
    phase = ChallengeSlugField(
        lambda challenge: challenge.phases.all(), required=False, help_text="Default: the only one."
    )
    corpora = ChallengeSlugField(corpora.get_datasets, source="datasets", many=True, allow_empty=False)

    class Meta:
        model = Window
        fields = ("slug", "phase", "corpora", "starts_at", *windows.LOAD_FIELDS, "seed", "paused")
        extra_kwargs: dict[str, Any] = {
            "starts_at": {"required": False, "help_text": "Default: in a few seconds, or when the phase starts."}
        }


class DraftWindowSerializer(WindowSerializer):
    class Meta(WindowSerializer.Meta):
        extra_kwargs = {**WindowSerializer.Meta.extra_kwargs, "slug": {"required": False}}


class RunBarSerializer(StrictSerializer):
    offset = serializers.FloatField(help_text="From the start of the repeat.")
    requests = serializers.IntegerField()


class DayLoadSerializer(StrictSerializer):
    day = serializers.DateField(help_text="In the challenge's zone.")
    requests = serializers.IntegerField()


class PreviewSerializer(StrictSerializer):
    """The load from now on. Counts are for each server, except `requests_to_all`."""

    runs = serializers.IntegerField()
    starts = serializers.ListField(child=serializers.DateTimeField(), help_text="The starts of the next few repeats.")
    until = serializers.DateTimeField(allow_null=True)
    complete = serializers.BooleanField(help_text="False if the window goes on after `until`.")
    exact = serializers.BooleanField(help_text="False if `requests` is an expected value.")
    requests = serializers.IntegerField()
    documents = serializers.IntegerField(help_text="Expected.")
    text_bytes = serializers.IntegerField(help_text="Expected.")
    corpus_documents = serializers.IntegerField()
    peak_rate = serializers.FloatField()
    servers = serializers.IntegerField(help_text="Approved so far.")
    requests_to_all = serializers.IntegerField()
    bar_seconds = serializers.FloatField()
    first_run = RunBarSerializer(many=True)
    days = DayLoadSerializer(many=True)
    warnings = serializers.ListField(child=serializers.CharField())


class WindowFilter(filters.FilterSet):
    phase = filters.CharFilter("phase__slug")

    class Meta:
        model = Window
        fields = ("paused", "pattern")


class Windows(OrganizerViewSet):
    """The challenge's windows. `rate` is in requests a second to each server. One can be deleted until it is due."""

    serializer_class = WindowSerializer
    lookup_field, lookup_url_kwarg = "slug", "window_slug"
    filterset_class = WindowFilter

    def visible(self, user: User) -> QuerySet[Window]:
        return windows.get_windows(self.challenge).prefetch_related("datasets").order_by("starts_at", "slug")

    def perform_update(self, serializer: Any) -> None:
        serializer.instance = serializer.instance or Window()
        windows.save_window(self.challenge, serializer.instance, serializer.validated_data, self.by)

    perform_create = perform_update

    def _preview(self, window: Window, data: Any) -> Response:
        given = validate(DraftWindowSerializer, data, partial=bool(window.pk), context=self.get_serializer_context())
        datasets = windows.draft_window(self.challenge, window, given)
        return Response(PreviewSerializer(preview_load(self.challenge, window, datasets)).data)

    def perform_destroy(self, instance: Window) -> None:
        windows.delete_window(instance, self.by)

    @extend_schema(request=ReasonSerializer)
    def pause(self, request: Request, paused: bool, **kwargs: Any) -> Response:
        """Pause the window, or resume it. Either takes effect within a few seconds."""
        window = self.get_object()
        windows.pause(window, paused, self.by, self.read_reason())
        return self.respond_with(window)

    @extend_schema(request=DraftWindowSerializer, responses=PreviewSerializer, tags=["windows"])
    def preview_new(self, request: Request, **kwargs: Any) -> Response:
        """The load that such a window would make. Nothing is stored."""
        return self._preview(Window(), request.data)

    @extend_schema(responses=PreviewSerializer)
    def preview_stored(self, request: Request, **kwargs: Any) -> Response:
        """The load that the window will make, if it is not paused."""
        return self._preview(self.get_object(), {})

    @extend_schema(request=DraftWindowSerializer(partial=True), responses=PreviewSerializer)
    def preview_edit(self, request: Request, **kwargs: Any) -> Response:
        """The load that it would make with these changes. Nothing is stored."""
        return self._preview(self.get_object(), request.data)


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
    """Maintenance and excluded periods, which count for and against no server. Only the past can be excluded."""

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


_CHALLENGE = "challenges/<slug:slug>/"
_WINDOW = f"{_CHALLENGE}windows/<slug:window_slug>/"
_PREVIEW: dict[str, Any] = {"get": "preview_stored", "post": "preview_edit"}
_PERIODS = "challenges/<slug:slug>/periods/"
urlpatterns = [
    path(f"{_CHALLENGE}windows/", Windows.as_view(LIST_AND_CREATE), name="api-windows"),
    path(f"{_CHALLENGE}window-preview/", Windows.as_view({"post": "preview_new"}), name="api-new-window-preview"),
    path(_WINDOW, Windows.as_view(DETAIL), name="api-window"),
    path(f"{_WINDOW}preview/", Windows.as_view(_PREVIEW), name="api-window-preview"),
    path(f"{_WINDOW}pause/", Windows.as_view({"post": "pause"}), {"paused": True}, name="api-pause-window"),
    path(f"{_WINDOW}resume/", Windows.as_view({"post": "pause"}), {"paused": False}, name="api-resume-window"),
    path(_PERIODS, Periods.as_view(LIST_AND_CREATE), name="api-periods"),
    path(f"{_PERIODS}<int:gap_id>/end/", Periods.as_view({"post": "end"}), name="api-end-period"),
    path(f"{_PERIODS}<int:gap_id>/withdraw/", Periods.as_view({"post": "withdraw"}), name="api-withdraw-period"),
]
