"""Writes the leaderboard, the overview and their charts as files, for both the pages and the API."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.http import Http404, HttpResponse

from challenges.models import Challenge
from common.downloads import build_download
from common.form_errors import require_choice
from common.latex import write_latex
from common.tables import Column, Table, write_csv_file
from evaluation.dashboard.charts import draw_leaderboard_charts
from evaluation.leaderboard.overview import Overview
from evaluation.leaderboard.table import QUALITY_PERIOD, Leaderboard
from evaluation.performance.metrics import Selection
from textmining.charts.chart import Chart


def _download(content: str | bytes, format: str, challenge: Challenge, selection: Selection, name: str) -> HttpResponse:
    stem = "-".join([challenge.slug, name, *selection.list_filename_parts()])
    return build_download(content, f"{stem}.{format}")


def _write_csv(table: Table, selection: Selection, **notes: str) -> str:
    """A CSV file has no caption, so if a period was chosen, each row gets its start, its end and the notes."""
    period = {"since": selection.scope.since, "until": selection.scope.until}
    if any(period.values()):
        columns = [*table.columns, *(Column(name, name) for name in (*period, *notes))]
        table = table._replace(columns=columns, rows=[{**row, **period, **notes} for row in table.rows])
    return write_csv_file(table)


def write_json(value: Any) -> str:
    return json.dumps(value, cls=DjangoJSONEncoder, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def download_leaderboard(board: Leaderboard, query: Mapping[str, Any]) -> HttpResponse | None:
    """Return the file that `format` or `chart` asks for, or None if the query asks for no file."""
    challenge, selection = board.reader.challenge, board.selection
    if format := query.get("format"):
        require_choice("format", format, ("csv", "json", "tex"))
        if format == "json":
            content = write_json(board.heading() | {"results": board.table().records()})
        else:
            content = _write_csv(board.table(), selection, **QUALITY_PERIOD) if format == "csv" else board.latex()
        return _download(content, format, challenge, selection, "leaderboard")
    if name := query.get("chart"):
        return download_chart(draw_leaderboard_charts(board, [name]), name, challenge, selection, board.caption())
    return None


def download_overview(overview: Overview, query: Mapping[str, Any]) -> HttpResponse | None:
    """Return a chart, the `table` or all tables, or None if the query asks for no file. A CSV file holds one table."""
    challenge, selection = overview.reader.challenge, overview.selection
    format, name = query.get("format"), query.get("table", "")
    if not format:
        return download_chart(overview.charts, query["chart"], challenge, selection) if query.get("chart") else None
    require_choice("format", format, ("csv", "json", "tex", "zip"))
    if name or format == "csv":
        require_choice("table", name, overview.tables)
    tables = [overview.tables[name]] if name else list(overview.tables.values())
    caption = _write_caption(challenge, selection)
    files = {
        "overview.json": write_json(overview.heading() | {table.name: table.records() for table in tables}),
        "overview.tex": "\n".join(write_latex(table, caption) for table in tables),
    }
    if format != "zip":
        content = _write_csv(tables[0], selection) if format == "csv" else files[f"overview.{format}"]
        return _download(content, format, challenge, selection, name or "overview")
    files |= {f"tables/{table.name}.csv": _write_csv(table, selection) for table in tables}
    files |= {f"charts/{chart.name}.svg": chart.file(caption) for chart in overview.charts}
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return _download(packed.getvalue(), format, challenge, selection, "overview")


def download_chart(
    charts: Iterable[Chart | None], name: str, challenge: Challenge, selection: Selection, caption: str = ""
) -> HttpResponse:
    if (chart := next((each for each in charts if each and each.name == name), None)) is None:
        raise Http404
    return _download(chart.file(caption or _write_caption(challenge, selection)), "svg", challenge, selection, name)


def _write_caption(challenge: Challenge, selection: Selection) -> str:
    return f"{challenge.name}. {selection}."
