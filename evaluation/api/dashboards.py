"""API routes for the data of the dashboards. An organizer gets every server, and a team gets its own."""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.access import open_organized_challenge
from challenges.api.base import get_user
from common.form_errors import require_choice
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
from evaluation.dashboard.charts import (
    CHARTS,
    draw_charts,
    draw_response_time_over_time,
    list_version_marks,
    sum_response_times,
)
from evaluation.dashboard.status import find_server_states, list_warnings, summarize_own_health
from evaluation.forms import SelectionForm
from evaluation.leaderboard import downloads
from evaluation.leaderboard.columns import get_columns
from evaluation.live.standings import list_server_scores
from evaluation.performance.metrics import STEPS, Scope, Selection, list_outages, read_metrics, sum_over_time
from servers.access import open_entry
from servers.models import Entry
from textmining.measurement.totals import Totals

MAX_HOURS = 31 * 24
_TOTALS = get_columns(list(Totals().figures()))
_STARTS_AT = Column("starts_at", "From", datetime)
_SVG = {(200, "image/svg+xml"): OpenApiTypes.BINARY}
_QUALITY_HEADING = [
    Column("blind", "Blind", bool, definition="Scores on blinded gold are left out until they are published."),
    Column("recounting", "Recounting", bool, definition="A new gold or an excluded period does not show yet."),
]
_QUALITY_COLUMNS = [
    *(Column(name, name.capitalize()) for name in ("phase", "task", "kind")),
    Column("corpus", "Corpus", definition="Set if the row is of one dataset."),
    Column("gold_version", "Gold version", int),
    Column("version", "Version", definition="Set if the row is of one version of the server."),
    Column("version_since", "Since", datetime),
    *get_columns("scored_on measure score precision recall f1 coverage scored_documents provisional"),
    Column("answered_documents", "Answered", int),
    Column("shared_documents", "Shared", int, definition="Documents that the version before it also had."),
    Column("change", "Change", float, definition="In the score, from the version before it, on those documents."),
    Column("scored_at", "Scored at", datetime),
    Column("report", "Report", int, definition="The id of its report, if you may read it."),
]


def _read_selection(
    request: Request, slug: str, *, providers: bool = True
) -> tuple[ResultsReader, list[Entry], Selection]:
    reader, query = ResultsReader.taking_part(get_user(request), slug), request.query_params
    entries = [entry for entry in reader.own_entries() if query.get("server", "") in ("", str(entry.pk))]
    return reader, entries, SelectionForm(query, reader.phases(), providers=providers).selection()


class Dashboard(ResultsViewSet):
    @extend_schema(
        parameters=[
            *PERIOD,
            PROVIDER,
            SERVER,
            OpenApiParameter("chart", enum=list(CHARTS), description="A chart of these servers, as an SVG file."),
            *PAGES,
        ],
        responses={
            (200, "application/json"): build_page_serializer(
                "Metrics",
                [
                    ID,
                    *get_columns("name team"),
                    Column("state", "State", dict, definition="Now: its `label`, `tone`, `detail` and `since`."),
                    *_TOTALS,
                    *get_columns("observed outages mtbf mttr availability lateness_p99 caching"),
                    Column("load", "Load", dict, definition="Response time at `low` and `high` load, and by level."),
                    Column("quality", "Quality", dict, definition="As on the leaderboard. Null without visible gold."),
                    Column(
                        "providers", "Providers", dict, definition="The counts and speeds for each document source."
                    ),
                ],
                SELECTED,
            ),
            **_SVG,
        },
    )
    def metrics(self, request: Request, slug: str) -> HttpResponse:
        """Each server's state, and the figures that `metaserver report --json` prints."""
        reader, entries, selection = _read_selection(request, slug)
        metrics = read_metrics(entries, selection.scope, ["times", "lateness"])
        if name := request.query_params.get("chart"):
            return downloads.download_chart(draw_charts(metrics, selection, [name]), name, reader.challenge, selection)
        states = find_server_states(entries)
        ids = [entry.pk for entry in entries]
        scores = reader.quality().read_for_entries(ids, selection.scope.phase, selection.provider)
        rows = [
            {"id": each.entry.pk, **each.figures, "state": states[each.entry.pk]._asdict()}
            | {"quality": next((score.fields() for score in scores[each.entry.pk]), None)}
            | each.get_totals(selection.provider).figures()
            for each in metrics
        ]
        return self.page(rows, selection.fields())

    @extend_schema(
        parameters=[
            *PERIOD,
            PROVIDER,
            SERVER,
            OpenApiParameter(
                "step",
                enum=list(STEPS),
                default="week",
                description="The length of a step, in UTC. Steps of an hour cover 31 days at most.",
            ),
            *PAGES,
        ],
        responses=build_page_serializer(
            "Traffic",
            [
                _STARTS_AT,
                *get_columns("provider"),
                *_TOTALS,
                Column("patterns", "Patterns", dict, definition="Requests by the pattern of their load."),
            ],
            SELECTED,
        ),
    )
    def traffic(self, request: Request, slug: str) -> Response:
        """Requests and their speeds, over time and by document source. A step without requests has no row."""
        _, entries, selection = _read_selection(request, slug)
        since, until = selection.scope.period
        step = require_choice("step", request.query_params.get("step") or "week", STEPS)
        if step == "hour" and (until - since).total_seconds() > MAX_HOURS * 3600:
            raise ValidationError({"step": f"Hours need `since` and `until`, at most {MAX_HOURS // 24} days apart."})
        sums = sum_over_time([each.pk for each in entries], selection.scope, step, "provider")
        rows = [
            {"starts_at": starts_at, "provider": provider, **totals.figures(), "patterns": totals.patterns}
            for (starts_at, provider), totals in sorted(sums.items())
            if selection.provider in ("", provider)
        ]
        return self.page(rows, selection.fields())

    @extend_schema(
        parameters=[*PERIOD, SERVER, *PAGES],
        responses=build_page_serializer(
            "Outage",
            [
                ID._replace(key="server"),
                *get_columns("name"),
                Column("started_at", "Started", datetime),
                Column("ended_at", "Ended", datetime, definition="Null while it lasts."),
                Column("duration", "Duration", float, definition="The monitored time within it.", unit="seconds"),
                Column("cause", "Cause"),
            ],
            SELECTED,
        ),
    )
    def outages(self, request: Request, slug: str) -> Response:
        """The outages that overlap the period, each whole, the latest first."""
        _, entries, selection = _read_selection(request, slug, providers=False)
        rows = sorted(list_outages(entries, selection.scope), key=lambda row: row["started_at"], reverse=True)
        return self.page(rows, selection.fields())

    @extend_schema(
        parameters=PAGES,
        responses=build_page_serializer(
            "Concern",
            [
                Column("tone", "Tone", definition="bad, warning or info."),
                *(Column(key, key) for key in ("kind", "title", "detail")),
                Column("url", "URL", definition="The path of a page that tells more."),
                ID._replace(key="server"),
            ],
        ),
    )
    def attention(self, request: Request, slug: str) -> Response:
        """What needs attention now, the most urgent first."""
        reader = ResultsReader.taking_part(get_user(request), slug)
        metrics = read_metrics(entries := list(reader.own_entries()), Scope(), [])
        return self.page([each._asdict() for each in list_warnings(reader, metrics, find_server_states(entries))])

    @extend_schema(
        responses=inline_serializer(
            "OwnHealth",
            {
                "roles": build_rows_serializer(
                    "Role", [Column("role", ""), Column("working", "", bool), Column("last_at", "", datetime)]
                ),
                **build_fields([Column("observed_until", "", datetime), *get_columns("requests void lateness_p99")]),
                **build_fields([Column("lateness_median", "", float, unit="seconds"), Column("gaps", "", int)]),
                "latest_gaps": build_rows_serializer(
                    "UnobservedTime", [_STARTS_AT, Column("duration", "", float, unit="seconds"), Column("reason", "")]
                ),
            },
        )
    )
    def health(self, request: Request, slug: str) -> Response:
        """The metaserver's own processes, lateness and the time that was not monitored. For organizers."""
        challenge = open_organized_challenge(get_user(request), slug)
        return Response(summarize_own_health(challenge, read_metrics(challenge.entries.all(), Scope(), ["lateness"])))

    @extend_schema(
        parameters=[
            OpenApiParameter("step", enum=["hour", "day"], description="Hours cover its last week of requests."),
            OpenApiParameter("format", enum=["svg"], description="The chart, as a file."),
        ],
        responses={
            (200, "application/json"): inline_serializer(
                "ResponseTimes",
                {
                    **build_fields([Column("step", "")]),
                    "steps": build_rows_serializer("ResponseTimeStep", [_STARTS_AT, *_TOTALS]),
                    "changes": build_rows_serializer("MarkedChange", [Column("at", "", datetime), Column("what", "")]),
                },
            ),
            **_SVG,
        },
    )
    def response_times(self, request: Request, slug: str, entry_id: int) -> HttpResponse:
        """One server's response time over time, and its changes of URL or version."""
        entry = open_entry(get_user(request), slug, entry_id)
        step, sums = sum_response_times(entry, request.query_params.get("step", ""))
        if request.query_params.get("format") == "svg":
            chart = draw_response_time_over_time(entry, step)
            return downloads.download_chart([chart], chart.name if chart else "", entry.challenge, Selection())
        steps = [{"starts_at": starts_at, **totals.figures()} for starts_at, totals in sums.items()]
        changes = [mark._asdict() for mark in list_version_marks(entry)]
        return Response({"step": step, "steps": steps, "changes": changes})

    @extend_schema(
        responses=inline_serializer(
            "Quality",
            build_fields(_QUALITY_HEADING) | {"results": build_rows_serializer("LiveScore", _QUALITY_COLUMNS)},
        )
    )
    def quality(self, request: Request, slug: str, entry_id: int) -> Response:
        """A server's quality in each phase: in whole, by corpus and by version."""
        return Response(list_server_scores(user := get_user(request), open_entry(user, slug, entry_id)))


_SERVER = "challenges/<slug:slug>/servers/<int:entry_id>/"
urlpatterns = [
    path("challenges/<slug:slug>/metrics/", Dashboard.as_view({"get": "metrics"}), name="api-metrics"),
    path("challenges/<slug:slug>/traffic/", Dashboard.as_view({"get": "traffic"}), name="api-traffic"),
    path("challenges/<slug:slug>/outages/", Dashboard.as_view({"get": "outages"}), name="api-outages"),
    path("challenges/<slug:slug>/attention/", Dashboard.as_view({"get": "attention"}), name="api-attention"),
    path("challenges/<slug:slug>/health/", Dashboard.as_view({"get": "health"}), name="api-health"),
    path(f"{_SERVER}response-times/", Dashboard.as_view({"get": "response_times"}), name="api-response-times"),
    path(f"{_SERVER}quality/", Dashboard.as_view({"get": "quality"}), name="api-server-quality"),
]
