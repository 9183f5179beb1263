"""The pages of one error report: its summary and its lists of terms, errors and documents."""

from typing import Any

from django.http import HttpResponse
from django.utils.http import urlencode

from challenges.access import SignedInRequest
from evaluation.reports import queries, rows
from evaluation.reports.access import open_report
from evaluation.reports.charts import precision_recall
from evaluation.reports.models import Report
from evaluation.scoring_setup import measure_of
from evaluation.views.common import refusing_bad_queries
from evaluation.views.reports.common import chart_file, listed, render_report
from textmining.analysis import headline
from textmining.tasks import get_kind

MOST_FREQUENT, WORST_DOCUMENTS = 8, 10


@refusing_bad_queries
def summary(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report = open_report(request.user, slug, report_id)
    analysis, figures = report.analysis, report.analysis.summary
    chart = precision_recall([(report.name, figures.curve)]) if figures.curve else None
    if chart and request.GET.get("chart") == chart.name:
        return chart_file(chart, report)
    mismatched = [each for each in queries.ordered_documents(analysis, {})[:WORST_DOCUMENTS] if each.mismatches]
    return render_report(
        request,
        "summary",
        report,
        stats=_stats(report),
        breakdown=[_breakdown(report, "The gold", "fn"), _breakdown(report, "The predictions", "fp")],
        classes=figures.classes if any(row["class"] != row["type"] for row in figures.classes) else [],
        chart=chart,
        frequent=[_frequent(report, "fp", "false positives"), _frequent(report, "fn", "false negatives")],
        worst=rows.documents_listing(report, mismatched).first(WORST_DOCUMENTS),
    )


def _stats(report: Report) -> list[dict[str, Any]]:
    """The task's measure first."""
    figures, main = report.analysis.summary, measure_of(report.dataset.task)
    others = [measure.name for measure in get_kind(figures.kind).report_measures]
    estimate = report.run.result.estimate if report.run else {}
    return [
        {
            "label": headline.label_of(figures.kind, name),
            "value": headline.value_of(figures, name),
            "estimate": estimate if estimate.get("measure") == name else None,
            "macro": (figures.macro or {}).get(name) if name in others else None,
        }
        for name in dict.fromkeys((main, *others))
    ]


def _breakdown(report: Report, title: str, verdict: str) -> dict[str, Any]:
    shares = headline.shares(report.analysis.summary, verdict)
    whole = sum(share.size for share in shares)
    parts = [
        share._asdict() | {"share": share.size / (whole or 1), "query": urlencode(share.query)} for share in shares
    ]
    return {"title": title, "whole": whole, "parts": parts}


def _frequent(report: Report, verdict: str, name: str) -> dict[str, Any]:
    analysis, query = report.analysis, {"verdict": verdict}
    if get_kind(analysis.summary.kind).is_binary:
        listing = rows.errors_listing(report, queries.chosen_errors(analysis, query))
    else:
        listing = rows.terms_listing(report, queries.chosen_terms(analysis, query))
    return {"verdict": verdict, "name": name, "rows": listing.first(MOST_FREQUENT), "all": len(listing.items)}


@refusing_bad_queries
def terms(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report = open_report(request.user, slug, report_id)
    found = queries.chosen_terms(report.analysis, request.GET)
    return listed(request, "terms", report, rows.terms_listing(report, found), total=sum(each.count for each in found))


@refusing_bad_queries
def errors(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report = open_report(request.user, slug, report_id)
    return listed(
        request, "errors", report, rows.errors_listing(report, queries.chosen_errors(report.analysis, request.GET))
    )


@refusing_bad_queries
def documents(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report = open_report(request.user, slug, report_id)
    ordered = queries.ordered_documents(report.analysis, request.GET)
    return listed(request, "documents", report, rows.documents_listing(report, ordered))
