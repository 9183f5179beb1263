"""The leaderboard, the overview, the export page and the public pages of results and servers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.text import capfirst

from challenges.access import SignedInRequest
from common.tables import Column, Row
from evaluation.access import ResultsReader
from evaluation.dashboard.charts import draw_charts, draw_quality_against_speed
from evaluation.forms import ExportForm, SelectionForm, build_leaderboard_form
from evaluation.leaderboard import downloads, server_directory
from evaluation.leaderboard.columns import drop_empty_token_column, get_columns, places
from evaluation.leaderboard.overview import Overview
from evaluation.leaderboard.table import QUALITY, RELIABILITY, SPEED, build_leaderboard, sort_rows
from evaluation.live.shared_documents import INTERVAL_SAMPLES
from evaluation.views.common import build_grid, is_refreshing, refuse_bad_queries
from textmining.figures import NO_DATA
from textmining.protocols import PROTOCOLS
from textmining.scoring.options import FEW_DOCUMENTS

_INTERVAL = Column(
    "interval",
    "95 % interval",
    show=lambda ends: NO_DATA if None in ends else " to ".join(map(places, ends)),
    definition="How far the score could move with other documents of this kind. It is the middle 95 % of the scores on "
    f"{INTERVAL_SAMPLES:,} samples, drawn with replacement from the scored documents (a bootstrap). "
    f"With fewer than {FEW_DOCUMENTS} documents it is too narrow.",
)
_QUALITY = [*QUALITY[:2], _INTERVAL, *QUALITY[2:], *get_columns("scored_documents charged_time answered_share")]
_SPEED = [column for column in SPEED if column.key != "days_observed"] + get_columns("tokens_per_document")
# The overview shows each table with the charts whose names begin like this.
_CHARTS_OF_TABLES = {
    "requests": ("requests-",),
    "providers": ("median-time", "length", "annotations"),
    "outcomes": ("response-", "outages"),
    "participation": ("participation",),
    "types": ("types",),
    "metadata": ("servers-by-",),
}


def _wants_file(request: HttpRequest) -> bool:
    return bool(request.GET.get("format") or request.GET.get("chart"))


def _build_tables(
    columns: Sequence[Column], rows: list[dict[str, Any]], get_title: Callable[[Row], str], sort: str, blind: bool
) -> list[dict[str, Any]]:
    """Build a table for each title, the one with the most ranked servers first.

    The first column is the rank, which `blind` hides, and the second decides it. They sort the rows by default.
    """
    deciding = [column.key for column in columns[:2]]
    columns = columns[1:] if blind else columns
    if sort.removeprefix("-") not in ("name", *(column.key for column in columns)):
        sort = columns[0].key
    groups = defaultdict(list)
    for row in sort_rows(rows, sort):
        groups[get_title(row)].append(row)
    titles = sorted(groups, key=lambda title: (-sum(not row["unranked"] for row in groups[title]), title))
    return [
        build_grid({title: drop_empty_token_column(columns, groups[title])}, groups[title], sort)
        | {"title": title, "deciding": deciding}
        for title in titles
    ]


def _name_quality_group(row: Row) -> str:
    return f"{capfirst(row['measure'])} on {row['scored_on']}"


def _name_speed_group(row: Row) -> str:
    return f"Protocol: {PROTOCOLS[row['protocol']].label if row['protocol'] in PROTOCOLS else row['protocol']}"


def _render_leaderboard(request: HttpRequest, reader: ResultsReader, template: str) -> HttpResponse:
    form, sort = build_leaderboard_form(request.GET, reader), request.GET.get("sort", "")
    context: dict[str, Any] = {"challenge": reader.challenge, "reader": reader, "form": form}
    if not form.is_valid() and not _wants_file(request):
        return render(request, template, context, status=400)
    board = build_leaderboard(reader, selection := form.selection(), sort)
    if file := downloads.download_leaderboard(board, request.GET):
        return file
    if is_refreshing(request, "charts"):
        return render(request, "evaluation/charts.html", {"charts": draw_charts(board.metrics, selection)})
    own = set(reader.own_entries().values_list("pk", flat=True))
    rows = [row | {"linked": row["id"] in own} for row in board.rows]
    scored: list[dict[str, Any]] = [
        row | {"linked": row["id"] in own, "interval": (row["score_low"], row["score_high"])} for row in board.scored
    ]
    context |= {
        "board": board,
        "selection": selection,
        "lead_chart": draw_quality_against_speed(board),
        "quality": _build_tables(_QUALITY, scored, _name_quality_group, sort, board.blind),
        "has_few_documents": any(row["scored_documents"] < FEW_DOCUMENTS for row in scored if not row["unranked"]),
        "speed": _build_tables(_SPEED, rows, _name_speed_group, sort, board.blind),
        "reliability": _build_tables(RELIABILITY, rows, lambda row: "", sort, board.blind),
        # The public page is read without scripts, too, and is not refreshed.
        "charts": [] if reader.user else draw_charts(board.metrics, selection),
    }
    return render(request, template, context)


@refuse_bad_queries
def participants_leaderboard(request: SignedInRequest, slug: str) -> HttpResponse:
    return _render_leaderboard(request, ResultsReader.taking_part(request.user, slug), "evaluation/leaderboard.html")


@login_not_required
@refuse_bad_queries
def public_results(request: HttpRequest, slug: str) -> HttpResponse:
    """Show the same to everybody, so that organizers see what visitors see."""
    return _render_leaderboard(request, ResultsReader.public(slug), "evaluation/public_results.html")


@login_not_required
def public_servers(request: HttpRequest, slug: str) -> HttpResponse:
    reader = ResultsReader.public(slug)
    everything = server_directory.build_directory(reader.directory())
    found = server_directory.search(everything, request.GET)
    servers = []
    for row in found.rows:
        stated = [column for column in server_directory.DETAILS[1:] if row[column.key] is not None]
        servers.append((row, [(column.label, column.show(row[column.key])) for column in stated]))
    types = sorted({name for row in everything.rows for name in row["types"]})
    context = {"challenge": reader.challenge, "servers": servers, "types": types, "listed": len(everything.rows)}
    return render(request, "evaluation/public_servers.html", context)


@refuse_bad_queries
def overview(request: SignedInRequest, slug: str) -> HttpResponse:
    reader = ResultsReader.organizing(request.user, slug)
    form = SelectionForm(request.GET, reader.phases(), providers=False)
    context: dict[str, Any] = {"challenge": reader.challenge, "form": form}
    if not form.is_valid() and not _wants_file(request):
        return render(request, "evaluation/overview.html", context, status=400)
    summary = Overview(reader, selection := form.selection())
    if file := downloads.download_overview(summary, request.GET):
        return file
    has_several_months = len({row["month"] for row in summary.tables["requests"].rows}) > 1
    charts = [chart for chart in summary.charts if has_several_months or "-by-month-" not in chart.name]
    sections = [
        (summary.tables[table], [chart for chart in charts if chart.name.startswith(prefixes)])
        for table, prefixes in _CHARTS_OF_TABLES.items()
    ]
    totals = summary.tables["providers"].rows[-1]
    context |= {"overview": summary, "selection": selection, "sections": sections, "all": totals}
    return render(request, "evaluation/overview.html", context)


def export(request: SignedInRequest, slug: str) -> HttpResponseBase:
    """Ask which rows to export. With `table` in the query string, return the file."""
    reader = ResultsReader.taking_part(request.user, slug)
    form = ExportForm({"table": "requests", **request.GET.dict()}, reader)
    if "table" in request.GET and form.is_valid():
        return form.file()
    context = {"challenge": reader.challenge, "reader": reader, "form": form}
    return render(request, "evaluation/export.html", context, status=200 if form.is_valid() else 400)
