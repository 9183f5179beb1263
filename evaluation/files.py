"""Results as files to download. Pages and the API hand out the same ones."""

import io
import json
import zipfile
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.core.serializers.json import DjangoJSONEncoder
from django.http import Http404, HttpResponse

from challenges.charts import Chart
from challenges.models import Challenge
from evaluation.attachments import attachment
from evaluation.leaderboard import Leaderboard
from evaluation.overview import Overview
from evaluation.selection import Selection
from evaluation.tables import csv_text


def _download(content: str | bytes, format: str, challenge: Challenge, selection: Selection, name: str) -> HttpResponse:
    scope = selection.scope
    edges = [f"{word}-{edge:%Y%m%dT%H}Z" for word, edge in (("from", scope.since), ("until", scope.until)) if edge]
    stem = "-".join(
        filter(None, [challenge.slug, name, scope.phase.slug if scope.phase else "", selection.provider, *edges])
    )
    return attachment(content, format, stem)


def json_text(value: Any) -> str:
    return json.dumps(value, cls=DjangoJSONEncoder, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def require_format(format: str, *offered: str) -> None:
    if format not in offered:
        raise ValidationError({"format": f"Give one of: {', '.join(offered)}."})


def leaderboard_file(board: Leaderboard, format: str) -> HttpResponse:
    require_format(format, "csv", "json", "tex")
    if format == "json":
        content = json_text(board.heading() | {"results": board.table().records()})
    else:
        content = csv_text(board.table()) if format == "csv" else board.latex()
    return _download(content, format, board.reader.challenge, board.selection, "leaderboard")


def overview_file(overview: Overview, format: str, name: str = "") -> HttpResponse:
    """Of one table, or without a name of all. A CSV holds only one."""
    require_format(format, "csv", "json", "tex", "zip")
    if name not in overview.tables and (name or format == "csv"):
        raise ValidationError({"table": f"Give one of: {', '.join(overview.tables)}."})
    challenge, selection = overview.reader.challenge, overview.selection
    tables, about = [overview.tables[name]] if name else list(overview.tables.values()), _about(challenge, selection)
    files = {
        "overview.json": json_text(overview.heading() | {table.name: table.records() for table in tables}),
        "overview.tex": "\n".join(table.latex(about) for table in tables),
    }
    if format != "zip":
        content = csv_text(tables[0]) if format == "csv" else files[f"overview.{format}"]
        return _download(content, format, challenge, selection, name or "overview")
    files |= {f"tables/{table.name}.csv": csv_text(table) for table in tables}
    files |= {f"charts/{chart.name}.svg": chart.file(about) for chart in overview.charts}
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return _download(packed.getvalue(), format, challenge, selection, "overview")


def chart_file(charts: Iterable[Chart | None], name: str, challenge: Challenge, selection: Selection) -> HttpResponse:
    if (chart := next((each for each in charts if each and each.name == name), None)) is None:
        raise Http404
    return _download(chart.file(_about(challenge, selection)), "svg", challenge, selection, name)


def _about(challenge: Challenge, selection: Selection) -> str:
    return f"{challenge.name}. {selection}."
