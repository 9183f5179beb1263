"""API routes to upload, list and withdraw runs, and to read their rankings."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from challenges.api.base import TooLarge, get_user, read_body
from challenges.api.policies import PagePagination
from challenges.audit import api_actor
from common.uploads import get_arrival_time, is_too_large
from documents.access import open_dataset
from evaluation.api import run_serializers
from evaluation.api.schema import PAGES, ResultsView
from evaluation.reports.access import open_as_organizer
from evaluation.runs import sent_files, uploads
from evaluation.runs.access import RunPermissions, open_challenge_of_runs, open_ranking, open_run, runs_visible_to
from evaluation.runs.descriptions import RunDescriber, order_for_list
from evaluation.runs.file_checks import MAX_LISTED
from evaluation.runs.models import Run
from evaluation.runs.periodic_job import request_rescoring
from evaluation.runs.ranking_files import download_ranking
from evaluation.runs.ranking_table import RankingTable
from evaluation.runs.submissions import mark_run, withdraw_run
from evaluation.runs.uploads import RunPurpose, UploadConditions
from textmining.files.sources import Upload
from textmining.scoring.results import Rejected

_FILTERS = {"task": "dataset__task__slug", "corpus": "dataset__slug", "team": "team", "source": "source"}


def _respond_with_run(request: Request, run: Run, status: int = 200) -> Response:
    return Response(RunDescriber(RunPermissions(get_user(request))).describe(run), status)


class RunListView(APIView):
    @extend_schema(
        operation_id="runs_list", parameters=[run_serializers.RunFilter, *PAGES], responses=run_serializers.RunPage
    )
    def get(self, request: Request, slug: str) -> Response:
        """Your own runs and your teams', and those imported for comparison; for organizers, all. Latest first."""
        challenge = open_challenge_of_runs(user := get_user(request), slug)
        (given := run_serializers.RunFilter(data=request.query_params.dict())).is_valid(raise_exception=True)
        wanted = {_FILTERS.get(name, name): value for name, value in given.validated_data.items()}
        runs: QuerySet[Run] = order_for_list(runs_visible_to(user).filter(dataset__task__challenge=challenge, **wanted))
        page = (pages := PagePagination()).paginate_queryset(runs, request) or []
        return pages.get_paginated_response(list(map(RunDescriber(RunPermissions(user)).summarize, page)))


class RunView(APIView):
    @extend_schema(responses=run_serializers.WholeRun)
    def get(self, request: Request, slug: str, run_id: int) -> Response:
        """A run's progress, and then as much of its result as you may see."""
        return _respond_with_run(request, open_run(get_user(request), slug, run_id))


class RunWithdrawalView(APIView):
    @extend_schema(request=run_serializers.WithdrawalReason, responses=run_serializers.WholeRun)
    def post(self, request: Request, slug: str, run_id: int) -> Response:
        """Withdraw a final run: its team can until the deadline. Organizers can at any time, and imported runs too."""
        run = open_run(user := get_user(request), slug, run_id)
        by = api_actor(user, request.query_params)
        withdraw_run(run, by, at=get_arrival_time(request), **read_body(run_serializers.WithdrawalReason, request))
        return _respond_with_run(request, run)


class RunMarkView(APIView):
    @extend_schema(request=None, responses=run_serializers.WholeRun)
    def post(self, request: Request, slug: str, run_id: int) -> Response:
        """Mark your team's final run as the one that ranks, until the deadline, if the task lets teams choose."""
        run = open_run(user := get_user(request), slug, run_id)
        mark_run(run, api_actor(user), get_arrival_time(request))
        return _respond_with_run(request, run)


class RunFilesView(APIView):
    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    def get(self, request: Request, slug: str, run_id: int) -> HttpResponseBase:
        """The run's file as it was sent, or a zip if it had several. For its team and the organizers."""
        return sent_files.download_files(user := get_user(request), open_run(user, slug, run_id))


class AllRunFilesView(APIView):
    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, slug: str, corpus_slug: str) -> HttpResponseBase:
        """For organizers: a zip of the files of every run on this set, as they were sent."""
        return sent_files.download_all_files(user := get_user(request), open_as_organizer(user, slug, corpus_slug))


class FileUploadView(APIView):
    def initial(self, request: Request, *arguments: Any, **named: Any) -> None:
        if is_too_large(request._request, uploads.get_max_bytes()):  # Check first: the CSRF check reads the body.
            raise TooLarge(uploads.describe_size_limit())
        super().initial(request, *arguments, **named)

    def handle_exception(self, error: Exception) -> Response:
        if not isinstance(error, Rejected):
            return super().handle_exception(error)
        faults = [{"place": each.place, "message": each.message} for each in error.problems[:MAX_LISTED]]
        detail = "The files have faults. Nothing was stored, and no run was spent."
        return Response({"detail": detail, "fault_count": len(error.problems), "faults": faults}, 400)

    def read_upload(self, shape: type[run_serializers.RunFiles]) -> dict[str, Any]:
        values = read_body(shape, self.request)
        return values | {"files": [Upload(file.name, file.read()) for file in values["files"]]}


class RunUploadView(FileUploadView):
    @extend_schema(responses=run_serializers.UploadTerms)
    def get(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """What a run that you uploaded to this set now would count as, and its limits."""
        terms = UploadConditions.of(user := get_user(request), open_dataset(user, slug, corpus_slug))
        task, is_final = terms.dataset.task, terms.purpose == RunPurpose.FINAL
        left = {team: max(task.run_limit - len(runs), 0) for team, runs in terms.uploaded.items()}
        return Response(
            {
                "purpose": terms.purpose,
                "refusal": terms.refusal or None,
                "deadline": task.ends_at if is_final else None,
                "teams": [{"id": team.pk, "name": team.name, "runs_left": left.get(team)} for team in terms.teams],
                "max_bytes": uploads.get_max_bytes(),
                "formats": uploads.formats_for(task.kind),
            }
        )

    @extend_schema(
        request=run_serializers.NewRun,
        responses={202: run_serializers.WholeRun, 200: run_serializers.RunRead, 400: run_serializers.RunFaults},
    )
    def post(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """Upload predictions as multipart/form-data. Faults are listed at once. Poll the run until it has ended."""
        dataset = open_dataset(user := get_user(request), slug, corpus_slug)
        given = self.read_upload(run_serializers.NewRun)
        run = uploads.upload_run(user, UploadConditions.on_arrival(user, dataset, get_arrival_time(request)), **given)
        return _respond_with_run(request, run, 202) if run.pk else Response(run.summary)


class RunImportView(FileUploadView):
    @extend_schema(
        request=run_serializers.ImportedRun, responses={202: run_serializers.WholeRun, 400: run_serializers.RunFaults}
    )
    def post(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """For organizers: import an earlier challenge's run. It replaces one of the same name and origin."""
        dataset = open_as_organizer(user := get_user(request), slug, corpus_slug)
        return _respond_with_run(
            request,
            uploads.import_run(dataset, api_actor(user), **self.read_upload(run_serializers.ImportedRun)),
            202,
        )


class RankingView(ResultsView):
    permission_classes = [AllowAny]

    @extend_schema(
        parameters=[
            OpenApiParameter("format", enum=["csv", "json", "tex"], description="A file."),
            OpenApiParameter("table", enum=["ranking", "pairs", "imported"], description="For CSV and LaTeX."),
            OpenApiParameter("chart", enum=["ranking"], description="The plot as an SVG file."),
        ],
        responses={
            (200, "application/json"): run_serializers.RANKING,
            **{(200, type): OpenApiTypes.BINARY for type in ("text/csv", "application/x-tex", "image/svg+xml")},
        },
    )
    def get(self, request: Request, slug: str, corpus_slug: str) -> HttpResponse:
        """One final run of each team. For organizers, and for anybody once the task's results are published."""
        board = RankingTable(open_ranking(request.user, slug, corpus_slug))
        return download_ranking(board, request.query_params) or Response(board.data())


class RescoringView(APIView):
    @extend_schema(request=None, responses={202: None})
    def post(self, request: Request, slug: str, corpus_slug: str) -> Response:
        """For organizers: try again the runs and the table that failed. A new gold or new options need no call."""
        request_rescoring(open_as_organizer(user := get_user(request), slug, corpus_slug), api_actor(user))
        return Response(status=202)


_SET = "challenges/<slug:slug>/corpora/<slug:corpus_slug>/"
urlpatterns = [
    path("challenges/<slug:slug>/runs/", RunListView.as_view(), name="api-runs"),
    path("challenges/<slug:slug>/runs/<int:run_id>/", RunView.as_view(), name="api-run"),
    path("challenges/<slug:slug>/runs/<int:run_id>/withdraw/", RunWithdrawalView.as_view(), name="api-withdraw-run"),
    path("challenges/<slug:slug>/runs/<int:run_id>/mark/", RunMarkView.as_view(), name="api-mark-run"),
    path("challenges/<slug:slug>/runs/<int:run_id>/files/", RunFilesView.as_view(), name="api-download-run"),
    path(f"{_SET}run-files/", AllRunFilesView.as_view(), name="api-download-runs"),
    path(f"{_SET}upload-run/", RunUploadView.as_view(), name="api-upload-run"),
    path(f"{_SET}import-run/", RunImportView.as_view(), name="api-import-run"),
    path(f"{_SET}ranking/", RankingView.as_view(), name="api-ranking"),
    path(f"{_SET}rescore/", RescoringView.as_view(), name="api-rescore"),
]
