"""The page that highlights the gold and a run's predictions in one document."""

from typing import Any

from django.http import Http404, HttpResponse

from challenges.access import SignedInRequest
from evaluation.reports import queries, rows
from evaluation.reports.access import open_report
from evaluation.reports.models import Report
from evaluation.views.common import refuse_bad_queries
from evaluation.views.reports.common import find_neighbours, render_report
from textmining.analysis import highlights
from textmining.analysis.comparison import find_changes
from textmining.analysis.packed_report import DocumentCounts
from textmining.model import Document


@refuse_bad_queries
def document(request: SignedInRequest, slug: str, report_id: int) -> HttpResponse:
    report, query = open_report(request.user, slug, report_id), request.GET
    other = queries.find_other_report(request.user, report, query)
    ordered = queries.sort_documents(report.analysis, query)
    try:
        outline = queries.find_document(report.analysis, query)
    except Http404:
        # The document may be in the other run's report only.
        if not (other and query.get("id") in other.analysis.positions):
            response = render_report(request, "document", report, unknown=query.get("id"))
            response.status_code = 404
            return response
        outline = DocumentCounts(query.get("id", ""))
    text = rows.load_texts(report.dataset, [outline.id])[outline.id]
    ids = [each.id for each in ordered]
    if other:
        ids = [str(row["document"]) for row in queries.compare_reports(report, other, query)[1].by_document()]
    changes = list(find_changes(report.analysis, other.analysis, outline.id)) if other else []
    return render_report(
        request,
        "document",
        report,
        document=text,
        other=other,
        sides=[_build_side(each, text, bool(query.get("only"))) for each in filter(None, (report, other))],
        changes=rows.list_changes(report, changes).rows(changes),
        **find_neighbours(ids, outline.id),
    )


def _build_side(report: Report, text: Document, only_errors: bool) -> dict[str, Any]:
    analysis, kind = report.analysis, report.analysis.summary.kind
    position = analysis.positions.get(text.id)
    errors, right = ([], []) if position is None else (analysis.errors_in(position), analysis.right_in(position))
    strokes = [*highlights.mark_findings(errors if only_errors else errors + right, kind)]
    findings = zip(errors + right, highlights.number_findings(errors + right), strict=True)
    listed = [rows.build_finding_row(finding, text, kind) | {"number": number} for finding, number in findings]
    return {
        "report": report,
        "outline": DocumentCounts(text.id) if position is None else analysis.outlines[position],
        "passages": highlights.draw_sections(
            text, [*strokes, *highlights.mark_given(rows.load_given_mentions(report.dataset, text.id))]
        ),
        "errors": listed[: len(errors)],
        "right": listed[len(errors) :],
    }
