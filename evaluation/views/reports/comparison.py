"""The page that compares the error reports of two runs."""

from typing import Any

from django.http import HttpResponse

from challenges.access import SignedInRequest
from evaluation.reports import queries, rows
from evaluation.reports.access import open_report, reports_visible_to
from evaluation.reports.charts import precision_recall
from evaluation.reports.models import Report
from evaluation.views.common import refusing_bad_queries
from evaluation.views.reports.common import chart_file, paged, render_report
from textmining.analysis import headline
from textmining.analysis.comparison import Contrast
from textmining.scoring.options import SAMPLES
from textmining.tasks import get_kind

MOST_DOCUMENTS, CHANGES_PER_PAGE, FEW_DOCUMENTS = 12, 25, 30


@refusing_bad_queries
def comparison(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report, query = open_report(request.user, slug, report_id), request.GET
    others = list(reports_visible_to(request.user, report.dataset).exclude(pk=report.pk))
    if not (other := queries.chosen_other(request.user, report, query) or _nearest(report, others)):
        return render_report(request, "comparison", report)
    measure, compared = queries.chosen_contrast(report, other, query)
    changes = rows.changes_listing(report, queries.chosen_changes(compared, query))
    if queries.chosen(query, "format"):
        return changes.file(report.stem)
    curves = [(each.name, curve) for each in (report, other) if (curve := each.analysis.summary.curve)]
    chart = precision_recall(curves) if len(curves) == 2 else None
    if chart and query.get("chart") == chart.name:
        return chart_file(chart, report)
    kind = report.analysis.summary.kind
    return render_report(
        request,
        "comparison",
        report,
        other=other,
        others=others,
        measure=measure,
        measure_label=headline.label_of(kind, measure),
        measures=[_measure(report, other, name) for name in get_kind(kind).measure_names],
        chart=chart,
        **_contrasted(compared, report),
        **paged(request, changes, CHANGES_PER_PAGE),
    )


def _nearest(report: Report, others: list[Report]) -> Report | None:
    """Prefer the same team's previous run."""
    return min(others, key=lambda each: (each.owner != report.owner, each.pk > report.pk), default=None)


def _measure(report: Report, other: Report, name: str) -> dict[str, Any]:
    ours, theirs = (headline.value_of(each.analysis.summary, name) for each in (report, other))
    label = headline.label_of(report.analysis.summary.kind, name)
    difference = None if ours is None or theirs is None else ours - theirs
    return {"name": name, "label": label, "ours": ours, "theirs": theirs, "difference": difference}


def _contrasted(compared: Contrast, report: Report) -> dict[str, Any]:
    documents = compared.by_document()
    return {
        "compared": compared,
        "samples": SAMPLES,
        "few": report.analysis.summary.documents < FEW_DOCUMENTS,
        "documents": documents[:MOST_DOCUMENTS],
        "changed": len(documents),
    }
