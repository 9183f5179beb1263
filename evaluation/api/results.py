"""API routes for the leaderboard, the overview, the server directory and the CSV exports."""

from datetime import datetime

from django.http import HttpResponse, StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import get_user
from common.tables import Column
from evaluation.access import ResultsReader
from evaluation.api.schema import (
    ID,
    PAGES,
    PERIOD,
    PROVIDER,
    SELECTED,
    SERVER,
    ResultsViewSet,
    build_fields,
    build_page_serializer,
    build_rows_serializer,
)
from evaluation.dashboard.charts import CHARTS, QUALITY_CHART
from evaluation.forms import ExportForm, SelectionForm, build_leaderboard_form
from evaluation.leaderboard import downloads, server_directory
from evaluation.leaderboard.columns import get_columns
from evaluation.leaderboard.csv_exports import TABLES
from evaluation.leaderboard.overview import COLUMNS, Overview
from evaluation.leaderboard.table import EXPORTED, build_leaderboard

_HEADING = [
    Column("challenge", "Challenge"),
    *SELECTED,
    Column("recounting", "Recounting", bool, definition="The figures may change until they have been recomputed."),
]
_RANKING = [
    Column("minimum_recall", "Minimum", float, definition="The recall, or else verified share, that a rank needs."),
    Column("quality_period", "Quality period", definition="Always `whole phase`, whichever period is asked for."),
    Column("quality_blind", "Blind quality", bool, definition="Scores on blinded gold are left out."),
    Column("outages_blind", "Blind outages", bool, definition="Time that a blind phase shares is left out of them."),
    Column("blind", "Blind", bool, definition="Only your own servers are listed, without ranks."),
    *get_columns("provisional"),
]
_SORTS = ["name", *(column.key for column in EXPORTED if column.best)]
_FILE = OpenApiTypes.BINARY


class Results(ResultsViewSet):
    @extend_schema(
        parameters=[
            *PERIOD,
            OpenApiParameter("format", enum=["csv", "json", "tex", "zip"], description="A file. A ZIP has everything."),
            OpenApiParameter("table", enum=list(COLUMNS), description="Only this table in the file. CSV needs it."),
            OpenApiParameter("chart", description="One of `charts`, as an SVG file."),
        ],
        responses={
            (200, "application/json"): inline_serializer(
                "Overview",
                build_fields([*_HEADING, Column("charts", "Charts", list)])
                | {
                    name: build_rows_serializer(f"Overview{name.title()}", columns) for name, columns in COLUMNS.items()
                },
            ),
            **{(200, type): _FILE for type in ("text/csv", "application/x-tex", "application/zip", "image/svg+xml")},
        },
    )
    def overview(self, request: Request, slug: str) -> HttpResponse:
        """The tables and charts for a paper about the challenge. For its organizers."""
        user, query = get_user(request), request.query_params
        reader = ResultsReader.organizing(user, slug)
        overview = Overview(reader, SelectionForm(query, reader.phases(), providers=False).selection())
        if file := downloads.download_overview(overview, query):
            return file
        tables = {name: table.records() for name, table in overview.tables.items()}
        return Response(overview.heading() | tables | {"charts": [chart.name for chart in overview.charts]})

    @extend_schema(
        parameters=[
            OpenApiParameter("table", enum=list(TABLES), required=True),
            SERVER,
            OpenApiParameter("phase", description="A phase's slug."),
            OpenApiParameter("since", datetime, description="ISO 8601; without an offset, in the challenge's zone."),
            OpenApiParameter("until", datetime, description="The end of the period, which is not included."),
        ],
        responses={(200, "text/csv"): _FILE},
    )
    def export(self, request: Request, slug: str) -> StreamingHttpResponse:
        """The final requests, the incidents or the outages, as CSV. Organizers get every server's, a team its own."""
        return ExportForm(request.query_params, ResultsReader.taking_part(get_user(request), slug)).file()


class PublicResults(ResultsViewSet):
    permission_classes = [AllowAny]

    @extend_schema(
        parameters=[
            *PERIOD,
            PROVIDER,
            OpenApiParameter(
                "sort", enum=[*_SORTS, *(f"-{key}" for key in _SORTS)], description="Best first; with `-`, worst first."
            ),
            OpenApiParameter("format", enum=["csv", "json", "tex"], description="The whole leaderboard as a file."),
            OpenApiParameter("chart", enum=[QUALITY_CHART, *CHARTS], description="One of its charts as an SVG file."),
            *PAGES,
        ],
        responses={
            (200, "application/json"): build_page_serializer("Standing", [ID, *EXPORTED], [*_HEADING, *_RANKING]),
            **{(200, type): _FILE for type in ("text/csv", "application/x-tex", "image/svg+xml")},
        },
    )
    def leaderboard(self, request: Request, slug: str) -> HttpResponse:
        """Open to anybody for a published phase. Until then, organizers see every server and a team its own.

        Without `phase`, it is of the latest test phase. Participants may leave `phase` empty for all phases together.
        """
        reader, query = ResultsReader.of(request.user, slug), request.query_params
        board = build_leaderboard(reader, build_leaderboard_form(query, reader).selection(), query.get("sort", ""))
        if file := downloads.download_leaderboard(board, query):
            return file
        return self.page(board.table()._replace(columns=[ID, *EXPORTED]).records(), board.heading())

    @extend_schema(
        parameters=[
            OpenApiParameter("search", description="Words that its description must all hold."),
            OpenApiParameter("type", description="An entity type that it declares."),
            *PAGES,
        ],
        responses=build_page_serializer("ListedServer", [ID, *server_directory.COLUMNS]),
    )
    def directory(self, request: Request, slug: str) -> Response:
        """The servers of the published phases, as their teams describe them. Open to anybody."""
        servers = server_directory.build_directory(ResultsReader.public(slug).directory())
        found = server_directory.search(servers, request.query_params)
        return self.page(found._replace(columns=[ID, *found.columns]).records())


urlpatterns = [
    path("challenges/<slug:slug>/leaderboard/", PublicResults.as_view({"get": "leaderboard"}), name="api-leaderboard"),
    path("challenges/<slug:slug>/overview/", Results.as_view({"get": "overview"}), name="api-overview"),
    path("challenges/<slug:slug>/export/", Results.as_view({"get": "export"}), name="api-download-export"),
    path("challenges/<slug:slug>/directory/", PublicResults.as_view({"get": "directory"}), name="api-directory"),
]
