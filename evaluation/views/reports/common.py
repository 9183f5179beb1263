"""Helpers for the pages of an error report: rendering, paging and downloads."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from common.downloads import build_download
from evaluation.reports.models import Report
from evaluation.reports.queries import read_choice
from evaluation.reports.rows import Listing
from textmining.charts import Chart
from textmining.tasks import get_kind

PER_PAGE = 50


def render_report(request: HttpRequest, template: str, report: Report, **context: Any) -> HttpResponse:
    dataset, summary = report.dataset, report.analysis.summary
    about = {"challenge": dataset.task.challenge, "dataset": dataset, "report": report, "summary": summary}
    return render(request, f"reports/{template}.html", about | {"kind": get_kind(summary.kind)} | context)


def paginate(request: HttpRequest, listing: Listing, per_page: int = PER_PAGE) -> dict[str, Any]:
    page = Paginator(listing.items, per_page).get_page(request.GET.get("page"))
    return {"page": page, "rows": listing.rows(page.object_list)}  # type: ignore[arg-type]


def render_listing(
    request: HttpRequest, template: str, report: Report, listing: Listing, **context: Any
) -> HttpResponse:
    """Render one page of the list, or return the whole list as a file."""
    if read_choice(request.GET, "format"):
        return listing.file(report.stem)
    return render_report(request, template, report, **paginate(request, listing), **context)


def find_neighbours(ids: list[str], id: str) -> dict[str, Any]:
    """Build the context of `reports/steps.html`, which links to the previous and the next document."""
    if id not in ids:
        return {}
    at = ids.index(id)
    return {
        "number": at + 1,
        "of": len(ids),
        "previous": ids[at - 1] if at else "",
        "next": ids[at + 1] if at + 1 < len(ids) else "",
    }


def download_chart(chart: Chart, report: Report) -> HttpResponse:
    about = f"{report.name} on {report.dataset.slug}, gold version {report.dataset.gold_version}."
    return build_download(chart.file(about), f"{report.stem}-{chart.name}.svg")
