"""Writes the leaderboard, the overview and their charts as files, for both the pages and the API."""

import io
import json
import zipfile
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.core.serializers.json import DjangoJSONEncoder
from django.http import Http404, HttpResponse

from challenges.models import Challenge
from common.downloads import build_download
from common.latex import write_latex
from common.tables import Column, Table, write_csv_file
from evaluation.dashboard.charts import draw_leaderboard_charts
from evaluation.forms.selection import Selection
from evaluation.leaderboard.overview import Overview
from evaluation.leaderboard.table import QUALITY_PERIOD, Leaderboard
from textmining.charts import Chart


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


def require_format(format: str, *offered: str) -> None:
    if format not in offered:
        raise ValidationError({"format": f"Give one of: {', '.join(offered)}."})


def download_leaderboard(board: Leaderboard, format: str) -> HttpResponse:
    require_format(format, "csv", "json", "tex")
    if format == "json":
        content = write_json(board.heading() | {"results": board.table().records()})
    else:
        content = _write_csv(board.table(), board.selection, **QUALITY_PERIOD) if format == "csv" else board.latex()
    return _download(content, format, board.reader.challenge, board.selection, "leaderboard")


def download_leaderboard_chart(board: Leaderboard, name: str) -> HttpResponse:
    if not (charts := draw_leaderboard_charts(board, [name])):
        raise Http404
    return _download(charts[0].file(board.caption()), "svg", board.reader.challenge, board.selection, name)


def download_overview(overview: Overview, format: str, name: str = "") -> HttpResponse:
    """Return the table of this name, or all tables if there is no name. A CSV file can hold only one."""
    require_format(format, "csv", "json", "tex", "zip")
    if name not in overview.tables and (name or format == "csv"):
        raise ValidationError({"table": f"Give one of: {', '.join(overview.tables)}."})
    challenge, selection = overview.reader.challenge, overview.selection
    tables, about = (
        [overview.tables[name]] if name else list(overview.tables.values()),
        _write_caption(challenge, selection),
    )
    files = {
        "overview.json": write_json(overview.heading() | {table.name: table.records() for table in tables}),
        "overview.tex": "\n".join(write_latex(table, about) for table in tables),
    }
    if format != "zip":
        content = _write_csv(tables[0], selection) if format == "csv" else files[f"overview.{format}"]
        return _download(content, format, challenge, selection, name or "overview")
    files |= {f"tables/{table.name}.csv": _write_csv(table, selection) for table in tables}
    files |= {f"charts/{chart.name}.svg": chart.file(about) for chart in overview.charts}
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return _download(packed.getvalue(), format, challenge, selection, "overview")


def download_chart(
    charts: Iterable[Chart | None], name: str, challenge: Challenge, selection: Selection
) -> HttpResponse:
    if (chart := next((each for each in charts if each and each.name == name), None)) is None:
        raise Http404
    return _download(chart.file(_write_caption(challenge, selection)), "svg", challenge, selection, name)


def _write_caption(challenge: Challenge, selection: Selection) -> str:
    return f"{challenge.name}. {selection}."
