"""The organizers' pages of the documents and terms that most runs get wrong."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import render

from challenges.access import SignedInRequest
from evaluation.reports import rows
from evaluation.reports.access import open_as_organizer
from evaluation.reports.dataset_reports import DatasetReports
from evaluation.reports.queries import read_choice
from evaluation.views.common import refuse_bad_queries
from evaluation.views.reports.common import find_neighbours, paginate
from textmining.analysis import highlights


def _build_context(field: DatasetReports) -> dict[str, Any]:
    task = field.dataset.task
    return {"challenge": task.challenge, "dataset": field.dataset, "kind": task.task_kind, "field": field}


@refuse_bad_queries
def hardest(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    """List the hardest documents, or the hardest terms if the query has a verdict."""
    field = DatasetReports(request.user, open_as_organizer(request.user, slug, corpus_slug), request.GET)
    listing = field.terms(verdict) if (verdict := read_choice(request.GET, "verdict")) else field.documents()
    if read_choice(request.GET, "format"):
        return listing.file(field.dataset.slug)
    return render(
        request, "reports/hardest.html", _build_context(field) | paginate(request, listing) | {"verdict": verdict}
    )


@refuse_bad_queries
def hardest_document(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    field = DatasetReports(request.user, open_as_organizer(request.user, slug, corpus_slug), request.GET)
    try:
        document, votes, listed = field.document(request.GET.get("id", ""))
    except Http404:
        return render(request, "reports/hardest_document.html", _build_context(field), status=404)
    strokes = [*highlights.mark_votes(votes, len(field.reports), field.dataset.task.kind)]
    ids = [each.id for each in field.hardest.documents]
    context = {
        "document": document,
        "passages": highlights.draw_sections(
            document, [*strokes, *highlights.mark_given(rows.load_given_mentions(field.dataset, document.id))]
        ),
        "rows": sorted((row for row in listed if row["wrong"]), key=lambda row: -row["wrong"]),
        **find_neighbours(ids, document.id),
    }
    return render(request, "reports/hardest_document.html", _build_context(field) | context)
