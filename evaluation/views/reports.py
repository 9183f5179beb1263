"""The pages of error reports: one run's errors, a comparison of two runs, and what most runs get wrong."""

from collections.abc import Iterable
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import urlencode

from challenges.access import SignedInRequest
from common.downloads import build_download
from documents.models import Dataset
from evaluation.reports import queries, rows
from evaluation.reports.access import open_as_organizer, open_report, reports_visible_to
from evaluation.reports.charts import draw_precision_recall
from evaluation.reports.models import Report
from evaluation.reports.queries import DatasetReports
from evaluation.reports.rows import Listing
from evaluation.scoring_setup import get_task_measure
from evaluation.views.common import refuse_bad_queries
from textmining.analysis import highlights
from textmining.analysis.comparison import find_changes
from textmining.analysis.packed_report import DocumentCounts
from textmining.analysis.summary import break_down_errors, get_measure_label, get_measure_value, list_means
from textmining.charts.chart import Chart
from textmining.model import Document
from textmining.scoring.bootstrap import bootstrap
from textmining.scoring.options import FEW_DOCUMENTS, SAMPLES
from textmining.tasks import get_kind

PER_PAGE = 50
MOST_FREQUENT, WORST_DOCUMENTS = 8, 10
MAX_DOCUMENTS, CHANGES_PER_PAGE = 12, 25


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
    if queries.read_choice(request.GET, "format"):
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


def _draw_passages(
    dataset: Dataset, document: Document, marks: Iterable[highlights.FindingMark]
) -> list[highlights.MarkedSection]:
    given = highlights.mark_given(rows.load_given_mentions(dataset, document.id))
    return highlights.draw_sections(document, [*marks, *given])


@refuse_bad_queries
def summary(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report = open_report(request.user, slug, report_id)
    analysis, figures = report.analysis, report.analysis.summary
    chart = draw_precision_recall([(report.name, figures.curve)]) if figures.curve else None
    if chart and request.GET.get("chart") == chart.name:
        return download_chart(chart, report)
    mismatched = [each for each in queries.sort_documents(analysis, {})[:WORST_DOCUMENTS] if each.mismatches]
    return render_report(
        request,
        "summary",
        report,
        stats=_list_main_measures(report),
        means=list_means(figures),
        breakdown=[_build_breakdown(report, "The gold", "fn"), _build_breakdown(report, "The predictions", "fp")],
        classes=figures.classes if any(row["class"] != row["type"] for row in figures.classes) else [],
        chart=chart,
        frequent=[
            _list_frequent_errors(report, "fp", "false positives"),
            _list_frequent_errors(report, "fn", "false negatives"),
        ],
        worst=rows.list_documents(report, mismatched).first(WORST_DOCUMENTS),
    )


def _list_main_measures(report: Report) -> list[dict[str, Any]]:
    """Return the measures for the top of the page, starting with the task's own."""
    figures, main = report.analysis.summary, get_task_measure(report.dataset.task)
    others = [measure.name for measure in get_kind(figures.kind).report_measures]
    estimate = report.run.result.estimate if report.run else {}
    return [
        {
            "label": get_measure_label(figures.kind, name),
            "value": get_measure_value(figures, name),
            "estimate": estimate if estimate.get("measure") == name else None,
            "macro": (figures.macro or {}).get(name) if name in others else None,
        }
        for name in dict.fromkeys((main, *others))
    ]


def _build_breakdown(report: Report, title: str, verdict: str) -> dict[str, Any]:
    shares = break_down_errors(report.analysis.summary, verdict)
    whole = sum(share.size for share in shares)
    parts = [
        share._asdict() | {"share": share.size / (whole or 1), "query": urlencode(share.query)} for share in shares
    ]
    return {"title": title, "whole": whole, "parts": parts}


def _list_frequent_errors(report: Report, verdict: str, name: str) -> dict[str, Any]:
    analysis, query = report.analysis, {"verdict": verdict}
    if get_kind(analysis.summary.kind).is_binary:
        listing = rows.list_errors(report, queries.filter_errors(analysis, query))
    else:
        listing = rows.list_terms(report, queries.filter_terms(analysis, query))
    return {"verdict": verdict, "name": name, "rows": listing.first(MOST_FREQUENT), "all": len(listing.items)}


@refuse_bad_queries
def terms(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report = open_report(request.user, slug, report_id)
    found = queries.filter_terms(report.analysis, request.GET)
    total = sum(term.count for term in found)
    return render_listing(request, "terms", report, rows.list_terms(report, found), total=total)


@refuse_bad_queries
def errors(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report = open_report(request.user, slug, report_id)
    found = queries.filter_errors(report.analysis, request.GET)
    return render_listing(request, "errors", report, rows.list_errors(report, found))


@refuse_bad_queries
def documents(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report = open_report(request.user, slug, report_id)
    ordered = queries.sort_documents(report.analysis, request.GET)
    return render_listing(request, "documents", report, rows.list_documents(report, ordered))


@refuse_bad_queries
def document(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report, query = open_report(request.user, slug, report_id), request.GET
    other = queries.find_other_report(request.user, report, query)
    ordered = queries.sort_documents(report.analysis, query)
    try:
        counts = queries.find_document(report.analysis, query)
    except Http404:
        # The document may be in the other run's report only.
        if not (other and query.get("id") in other.analysis.positions):
            response = render_report(request, "document", report, unknown=query.get("id"))
            response.status_code = 404
            return response
        counts = DocumentCounts(query.get("id", ""))
    text = rows.load_texts(report.dataset, [counts.id])[counts.id]
    ids = [each.id for each in ordered]
    if other:
        ids = [str(row["document"]) for row in queries.compare_reports(report, other, query)[1].by_document()]
    changes = list(find_changes(report.analysis, other.analysis, counts.id)) if other else []
    return render_report(
        request,
        "document",
        report,
        document=text,
        other=other,
        sides=[_build_side(each, text, bool(query.get("only"))) for each in filter(None, (report, other))],
        changes=rows.list_changes(report, changes).rows(changes),
        **find_neighbours(ids, counts.id),
    )


def _build_side(report: Report, text: Document, only_errors: bool) -> dict[str, Any]:
    analysis, kind = report.analysis, report.analysis.summary.kind
    position = analysis.positions.get(text.id)
    errors, right = ([], []) if position is None else (analysis.errors_in(position), analysis.right_in(position))
    marks = highlights.mark_findings(errors if only_errors else errors + right, kind)
    findings = zip(errors + right, highlights.number_findings(errors + right), strict=True)
    listed = [rows.build_finding_row(finding, text, kind) | {"number": number} for finding, number in findings]
    return {
        "report": report,
        "outline": DocumentCounts(text.id) if position is None else analysis.outlines[position],
        "passages": _draw_passages(report.dataset, text, marks),
        "errors": listed[: len(errors)],
        "right": listed[len(errors) :],
    }


@refuse_bad_queries
def comparison(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report, query = open_report(request.user, slug, report_id), request.GET
    others = list(reports_visible_to(request.user, report.dataset).exclude(pk=report.pk))
    if not (other := queries.find_other_report(request.user, report, query) or _choose_default_other(report, others)):
        return render_report(request, "comparison", report)
    measure, compared = queries.compare_reports(report, other, query)
    changes = rows.list_changes(report, queries.filter_changes(compared, query))
    if queries.read_choice(query, "format"):
        return changes.file(report.stem)
    curves = [(each.name, curve) for each in (report, other) if (curve := each.analysis.summary.curve)]
    chart = draw_precision_recall(curves) if len(curves) == 2 else None
    if chart and query.get("chart") == chart.name:
        return download_chart(chart, report)
    kind, changed = report.analysis.summary.kind, compared.by_document()
    return render_report(
        request,
        "comparison",
        report,
        other=other,
        others=others,
        measure=measure,
        measure_label=get_measure_label(kind, measure),
        measures=[_compare_measure(report, other, name, compared.only) for name in get_kind(kind).measure_names],
        chart=chart,
        compared=compared,
        samples=SAMPLES,
        few=(report.analysis.summary.documents if compared.only is None else len(compared.only)) < FEW_DOCUMENTS,
        documents=changed[:MAX_DOCUMENTS],
        changed=len(changed),
        **paginate(request, changes, CHANGES_PER_PAGE),
    )


def _choose_default_other(report: Report, others: list[Report]) -> Report | None:
    """Prefer the same team's previous run."""
    return min(others, key=lambda each: (each.owner != report.owner, each.pk > report.pk), default=None)


def _compare_measure(report: Report, other: Report, name: str, only: frozenset[str] | None) -> dict[str, Any]:
    ours, theirs = (
        get_measure_value(each.analysis.summary, name)
        if only is None
        else bootstrap(each.analysis.score(only), name, samples=2).value
        for each in (report, other)
    )
    label = get_measure_label(report.analysis.summary.kind, name)
    difference = None if ours is None or theirs is None else ours - theirs
    return {"name": name, "label": label, "ours": ours, "theirs": theirs, "difference": difference}


def _build_hardest_context(combined: DatasetReports) -> dict[str, Any]:
    task = combined.dataset.task
    return {"challenge": task.challenge, "dataset": combined.dataset, "kind": task.task_kind, "combined": combined}


@refuse_bad_queries
def hardest(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    """List the hardest documents, or the hardest terms if the query has a verdict."""
    combined = DatasetReports(request.user, open_as_organizer(request.user, slug, corpus_slug), request.GET)
    verdict = queries.read_choice(request.GET, "verdict")
    listing = combined.terms(verdict) if verdict else combined.documents()
    if queries.read_choice(request.GET, "format"):
        return listing.file(combined.dataset.slug)
    context = _build_hardest_context(combined) | paginate(request, listing)
    return render(request, "reports/hardest.html", context | {"verdict": verdict})


@refuse_bad_queries
def hardest_document(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    combined = DatasetReports(request.user, open_as_organizer(request.user, slug, corpus_slug), request.GET)
    try:
        document, votes, listed = combined.document(request.GET.get("id", ""))
    except Http404:
        return render(request, "reports/hardest_document.html", _build_hardest_context(combined), status=404)
    marks = highlights.mark_votes(votes, len(combined.reports), combined.dataset.task.kind)
    ids = [each.id for each in combined.hardest.documents]
    context = {
        "document": document,
        "passages": _draw_passages(combined.dataset, document, marks),
        "rows": sorted((row for row in listed if row["wrong"]), key=lambda row: -row["wrong"]),
        **find_neighbours(ids, document.id),
    }
    return render(request, "reports/hardest_document.html", _build_hardest_context(combined) | context)
