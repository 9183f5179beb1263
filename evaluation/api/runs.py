"""API routes to upload, list and withdraw runs, and to read their rankings."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers as s
from rest_framework import viewsets
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import FileViewSet, StrictSerializer, TooLarge, get_actor, get_user, read_body, validate
from challenges.api.policies import PagePagination
from challenges.audit import api_actor
from common.long_jobs import State
from common.tables import Column
from common.uploads import get_arrival_time, is_too_large
from documents.access import open_dataset
from evaluation.api.schema import PAGES, build_fields, build_rows_serializer
from evaluation.reports.access import open_as_organizer
from evaluation.runs import content, uploads
from evaluation.runs.access import open_challenge_of_runs, open_ranking, open_run, runs_visible_to
from evaluation.runs.descriptions import RunDescriber, order_for_list
from evaluation.runs.file_checks import MAX_LISTED
from evaluation.runs.models import Run
from evaluation.runs.periodic_job import request_rescoring
from evaluation.runs.ranking_table import (
    PAIRS,
    RankingTable,
    build_imported_columns,
    build_ranking_columns,
    download_ranking,
)
from evaluation.runs.submissions import mark_run, withdraw_run
from evaluation.runs.uploads import RunPurpose, UploadConditions
from textmining.files.sources import Upload
from textmining.scoring.results import Rejected

_Serializer = s.Serializer[Any]
_PURPOSES = [each.value for each in RunPurpose]
_ID: dict[str, Any] = {"min_value": 1, "max_value": 2**63 - 1, "required": False}


class RunFiles(StrictSerializer):
    files = s.ListField(child=s.FileField(max_length=255, allow_empty_file=True))
    name = s.CharField(max_length=120, required=False, allow_blank=True, help_text="Default: the file's name.")
    format = s.CharField(max_length=24, required=False, allow_blank=True, help_text="By default it is detected.")


class NewRun(RunFiles):
    team = s.IntegerField(**_ID, help_text="Needed if you are in several of the challenge's teams.")
    replaces = s.IntegerField(**_ID, help_text="A final run that is withdrawn if this one is accepted.")
    purpose = s.ChoiceField(
        _PURPOSES[:3], required=False, help_text="Refuse the run if it would get another purpose than this."
    )
    check_only = s.BooleanField(default=False, help_text="List faults and warnings, and store nothing.")


class ImportedRun(RunFiles):
    origin = s.CharField(max_length=120, help_text="Whose run it is, and from which challenge or paper.")


class WithdrawalReason(StrictSerializer):
    reason = s.CharField(max_length=500, allow_blank=True, default="", help_text="For the audit log.")


class RunFilter(_Serializer):
    task = s.SlugField(required=False)
    corpus = s.SlugField(required=False)
    team = s.IntegerField(**_ID)
    source = s.ChoiceField(Run.Source.values, required=False)  # type: ignore[assignment]
    final = s.BooleanField(required=False)


class RunScore(_Serializer):
    measure = s.CharField(help_text="The task's measure.")
    label = s.CharField()  # type: ignore[assignment]
    value = s.FloatField()
    places = s.IntegerField(allow_null=True, help_text="Set for a new score on a blinded gold, which is rounded.")
    sd = s.FloatField(allow_null=True, help_text="Over bootstrap samples of the documents. Null if it is rounded.")
    interval = s.ListField(child=s.FloatField(), allow_null=True, help_text="The middle 95 % of those samples.")
    measures = s.DictField(
        child=s.FloatField(allow_null=True), help_text="Every measure, or only the task's if the score is rounded."
    )
    gold_version = s.IntegerField()
    current = s.BooleanField(help_text="False from a change of gold or options until it is scored again.")
    scored_at = s.DateTimeField()


class RunPlace(_Serializer):
    official = s.BooleanField(help_text="If false, this is where the run would have ranked.")
    rank = s.IntegerField()
    among = s.IntegerField(help_text="Teams in the table.")
    within = s.ListField(child=s.IntegerField(), help_text="The best and worst rank within two deviations.")


class RunRead(_Serializer):
    format = s.CharField()
    documents = s.IntegerField(help_text="The documents with a prediction.")
    predictions = s.IntegerField()
    types = s.DictField(child=s.IntegerField())
    warning_count = s.IntegerField()
    warnings = s.ListField(child=s.CharField(), help_text=f"The first {MAX_LISTED}.")


class ListedRun(_Serializer):
    id = s.IntegerField()
    name = s.CharField()
    task = s.CharField()
    corpus = s.CharField()
    purpose = s.ChoiceField(_PURPOSES)
    source = s.ChoiceField(Run.Source.values)  # type: ignore[assignment]
    team = s.CharField(allow_null=True)
    origin = s.CharField(allow_null=True)
    submitted_at = s.DateTimeField()
    marked = s.BooleanField(help_text="Its team chose it as the one that ranks.")
    withdrawn_at = s.DateTimeField(allow_null=True)
    state = s.ChoiceField(State.values[1:])
    attempts = s.IntegerField()
    stage = s.CharField()
    done = s.IntegerField()
    total = s.IntegerField()
    error = s.CharField(allow_null=True)
    score_hidden = s.BooleanField(help_text="Until the task's results are published.")
    score = RunScore(allow_null=True)
    place = RunPlace(allow_null=True)


class WholeRun(ListedRun):
    files = s.CharField(allow_null=True)
    read = RunRead(allow_null=True)
    figures = s.DictField(allow_null=True, help_text="As `metaserver score --json`. Null unless you may see the gold.")


class RunPage(_Serializer):
    count = s.IntegerField()
    next = s.CharField(allow_null=True)
    previous = s.CharField(allow_null=True)
    results = ListedRun(many=True)


class RunFaults(_Serializer):
    detail = s.CharField()
    fault_count = s.IntegerField()
    faults = build_rows_serializer("RunFault", [Column("place", "Place"), Column("message", "Message")])


class UploadTerms(_Serializer):
    purpose = s.ChoiceField(_PURPOSES[:3])
    refusal = s.CharField(allow_null=True, help_text="Why no run is accepted now.")
    deadline = s.DateTimeField(allow_null=True)
    teams = build_rows_serializer(
        "UploadingTeam", [Column("id", "Id", int), Column("name", "Name"), Column("runs_left", "", int)]
    )
    max_bytes = s.IntegerField()
    formats = s.ListField(child=s.CharField())


_HEADING = [
    *(Column(name, name) for name in ("challenge", "task", "corpus", "measure")),
    *(Column(name, name, int) for name in ("gold_version", "samples", "seed")),
    Column("made_at", "Made", datetime),
    Column("published", "Published", bool),
    Column("outdated", "Outdated", bool, definition="The gold or the options have changed since it was made."),
    Column("updating", "Updating", bool, definition="A newer table is due."),
    Column("left_out", "Left out", int, definition="Final runs that are not scored yet, or could not be."),
]
_OTHER_MEASURES = [
    *(Column(name, name, float, definition="Not for ACT.") for name in ("precision", "recall", "f1")),
    *(Column(name, name, float, definition="For ACT.") for name in ("accuracy", "mcc", "auc_ipr")),
]
RANKING = inline_serializer(
    "Ranking",
    build_fields(_HEADING)
    | {
        "ranking": build_rows_serializer("RankedRun", build_ranking_columns("", _OTHER_MEASURES)),
        "pairs": build_rows_serializer("RankedPair", PAIRS),
        "imported": build_rows_serializer("ComparedRun", build_imported_columns("", _OTHER_MEASURES)),
    },
)


_FILTERS = {"task": "dataset__task__slug", "corpus": "dataset__slug", "team": "team", "source": "source"}


def _respond_with_run(request: Request, run: Run, status: int = 200) -> Response:
    return Response(RunDescriber(get_user(request)).describe(run), status)


class Uploads(viewsets.ViewSet):
    def initial(self, request: Request, *arguments: Any, **named: Any) -> None:
        if is_too_large(request._request, uploads.get_max_bytes()):  # Check first: the CSRF check reads the body.
            raise TooLarge(uploads.describe_size_limit())
        super().initial(request, *arguments, **named)

    def handle_exception(self, error: Exception) -> Response:
        if not isinstance(error, Rejected):
            return super().handle_exception(error)
        faults = [{"place": each.place, "message": each.message} for each in error.problems[:MAX_LISTED]]
        detail = "The files have faults. Nothing was stored, and it does not count as a run."
        return Response({"detail": detail, "fault_count": len(error.problems), "faults": faults}, 400)

    def read_upload(self, serializer: type[RunFiles]) -> dict[str, Any]:
        values = read_body(serializer, self.request)
        return values | {"files": [Upload(file.name, file.read()) for file in values["files"]]}

    @extend_schema(responses=UploadTerms)
    def conditions(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """What a run that you uploaded to this dataset now would count as, and its limits."""
        conditions = UploadConditions.of(user := get_user(request), open_dataset(user, slug, corpus_slug))
        task, is_final = conditions.dataset.task, conditions.purpose == RunPurpose.FINAL
        runs_left = {team: max(task.run_limit - len(runs), 0) for team, runs in conditions.uploaded.items()}
        return Response(
            {
                "purpose": conditions.purpose,
                "refusal": conditions.refusal or None,
                "deadline": task.ends_at if is_final else None,
                "teams": [
                    {"id": team.pk, "name": team.name, "runs_left": runs_left.get(team)} for team in conditions.teams
                ],
                "max_bytes": uploads.get_max_bytes(),
                "formats": uploads.formats_for(task.kind),
            }
        )

    @extend_schema(request=NewRun, responses={202: WholeRun, 200: RunRead, 400: RunFaults})
    def upload(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """Upload predictions as multipart/form-data. Faults are listed at once. Poll the run until it has ended."""
        dataset = open_dataset(user := get_user(request), slug, corpus_slug)
        given = self.read_upload(NewRun)
        run = uploads.upload_run(user, UploadConditions.on_arrival(user, dataset, get_arrival_time(request)), **given)
        return _respond_with_run(request, run, 202) if run.pk else Response(run.summary)

    @extend_schema(request=ImportedRun, responses={202: WholeRun, 400: RunFaults})
    def import_run(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """For organizers: import an earlier challenge's run. It replaces one of the same name and origin."""
        dataset = open_as_organizer(user := get_user(request), slug, corpus_slug)
        given = self.read_upload(ImportedRun)
        return _respond_with_run(request, uploads.import_run(dataset, api_actor(user), **given), 202)


class Ranking(FileViewSet):
    permission_classes = [AllowAny]

    @extend_schema(
        parameters=[
            OpenApiParameter(
                "format", enum=["csv", "json", "tex"], description="Download the table as a file in this format."
            ),
            OpenApiParameter(
                "table", enum=["ranking", "pairs", "imported"], description="Which table to download as CSV or LaTeX."
            ),
            OpenApiParameter("chart", enum=["ranking"], description="The plot as an SVG file."),
        ],
        responses={
            (200, "application/json"): RANKING,
            **{(200, type): OpenApiTypes.BINARY for type in ("text/csv", "application/x-tex", "image/svg+xml")},
        },
    )
    def retrieve(self, request: Request, slug: str, corpus_slug: str) -> HttpResponse:
        """One final run of each team. For organizers, and for anybody once the task's results are published."""
        ranking = RankingTable(open_ranking(request.user, slug, corpus_slug))
        return download_ranking(ranking, request.query_params) or Response(ranking.data())


class Runs(viewsets.ViewSet):
    @extend_schema(operation_id="runs_list", parameters=[RunFilter, *PAGES], responses=RunPage)
    def of_challenge(self, request: Request, slug: str) -> Response:
        """Your own runs and your teams', and those imported for comparison; for organizers, all. Latest first."""
        challenge = open_challenge_of_runs(user := get_user(request), slug)
        given = validate(RunFilter, request.query_params.dict())
        wanted = {_FILTERS.get(name, name): value for name, value in given.items()}
        runs: QuerySet[Run] = order_for_list(runs_visible_to(user).filter(dataset__task__challenge=challenge, **wanted))
        page = (pages := PagePagination()).paginate_queryset(runs, request) or []
        return pages.get_paginated_response(RunDescriber(user).summarize_all(page))

    @extend_schema(responses=WholeRun)
    def retrieve(self, request: Request, slug: str, run_id: int) -> Response:
        """A run's progress, and then as much of its result as you may see."""
        return _respond_with_run(request, open_run(get_user(request), slug, run_id))

    @extend_schema(request=WithdrawalReason, responses=WholeRun)
    def withdraw(self, request: Request, slug: str, run_id: int) -> Response:
        """Withdraw a final run: its team can until the deadline. Organizers can at any time, and imported runs too."""
        run = open_run(get_user(request), slug, run_id)
        withdraw_run(run, get_actor(request), at=get_arrival_time(request), **read_body(WithdrawalReason, request))
        return _respond_with_run(request, run)

    @extend_schema(request=None, responses=WholeRun)
    def mark(self, request: Request, slug: str, run_id: int) -> Response:
        """Mark your team's final run as the one that ranks, until the deadline, if the task lets teams choose."""
        run = open_run(user := get_user(request), slug, run_id)
        mark_run(run, api_actor(user), get_arrival_time(request))
        return _respond_with_run(request, run)

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def files(self, request: Request, slug: str, run_id: int) -> HttpResponseBase:
        """The run's file as it was sent, or a zip if it had several. For its team and the organizers."""
        return content.download_files(user := get_user(request), open_run(user, slug, run_id))

    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def all_files(self, request: Request, slug: str, corpus_slug: str) -> HttpResponseBase:
        """For organizers: a zip of the files of every run on this dataset, as they were sent."""
        return content.download_all_files(user := get_user(request), open_as_organizer(user, slug, corpus_slug))

    @extend_schema(request=None, responses={202: None})
    def rescore(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """For organizers: try again the runs and the table that failed. A new gold or new options need no call."""
        request_rescoring(open_as_organizer(user := get_user(request), slug, corpus_slug), api_actor(user))
        return Response(status=202)


_DATASET = "challenges/<slug:slug>/corpora/<slug:corpus_slug>/"
urlpatterns = [
    path("challenges/<slug:slug>/runs/", Runs.as_view({"get": "of_challenge"}), name="api-runs"),
    path("challenges/<slug:slug>/runs/<int:run_id>/", Runs.as_view({"get": "retrieve"}), name="api-run"),
    path(
        "challenges/<slug:slug>/runs/<int:run_id>/withdraw/",
        Runs.as_view({"post": "withdraw"}),
        name="api-withdraw-run",
    ),
    path("challenges/<slug:slug>/runs/<int:run_id>/mark/", Runs.as_view({"post": "mark"}), name="api-mark-run"),
    path("challenges/<slug:slug>/runs/<int:run_id>/files/", Runs.as_view({"get": "files"}), name="api-download-run"),
    path(f"{_DATASET}run-files/", Runs.as_view({"get": "all_files"}), name="api-download-runs"),
    path(f"{_DATASET}upload-run/", Uploads.as_view({"get": "conditions", "post": "upload"}), name="api-upload-run"),
    path(f"{_DATASET}import-run/", Uploads.as_view({"post": "import_run"}), name="api-import-run"),
    path(f"{_DATASET}ranking/", Ranking.as_view({"get": "retrieve"}), name="api-ranking"),
    path(f"{_DATASET}rescore/", Runs.as_view({"post": "rescore"}), name="api-rescore"),
]
