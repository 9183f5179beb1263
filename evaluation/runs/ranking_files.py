"""Writes a ranking of runs as a file, for both its page and the API."""

from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse, QueryDict

from common.downloads import build_download
from common.latex import write_latex
from common.tables import write_csv_file
from evaluation.leaderboard.downloads import require_format, write_json
from evaluation.runs.ranking_table import RankingTable


def download_ranking(board: RankingTable, query: QueryDict) -> HttpResponse | None:
    """Return None if the query asks for no file."""
    stem = f"{board.task.challenge.slug}-{board.dataset.slug}-gold-{board.gold_version}"
    if name := query.get("chart"):
        if not (chart := board.chart()) or chart.name != name:
            raise Http404
        return build_download(chart.file(board.about()), f"{stem}-{name}.svg")
    if not (format := query.get("format")):
        return None
    require_format(format, "csv", "json", "tex")
    if (name := query.get("table") or "ranking") not in board.tables:
        raise ValidationError({"table": f"Give one of: {', '.join(board.tables)}."})
    if format == "json":
        return build_download(write_json(board.data()), f"{stem}-ranking.{format}")
    content = (
        write_csv_file(board.tables[name])
        if format == "csv"
        else write_latex(board.narrow_for_print(name), board.about())
    )
    return build_download(content, f"{stem}-{name}.{format}")
