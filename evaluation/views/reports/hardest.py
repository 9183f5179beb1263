"""The organizers' pages of the documents and terms that most runs get wrong."""

from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import render

from challenges.access import SignedInRequest
from evaluation.reports import rows
from evaluation.reports.access import open_as_organizer
from evaluation.reports.dataset_reports import Field
from evaluation.reports.queries import chosen
from evaluation.views.common import refusing_bad_queries
from evaluation.views.reports.common import neighbours, paged
from textmining.analysis import highlights


def _about(field: Field) -> dict[str, Any]:
    task = field.dataset.task
    return {"challenge": task.challenge, "dataset": field.dataset, "kind": task.task_kind, "field": field}


@refusing_bad_queries
def hardest(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    """List the hardest documents, or the hardest terms if the query has a verdict."""
    field = Field(request.user, open_as_organizer(request.user, slug, corpus_slug), request.GET)
    listing = field.terms(verdict) if (verdict := chosen(request.GET, "verdict")) else field.documents()
    if chosen(request.GET, "format"):
        return listing.file(field.dataset.slug)
    return render(request, "reports/hardest.html", _about(field) | paged(request, listing) | {"verdict": verdict})


@refusing_bad_queries
def hardest_document(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    field = Field(request.user, open_as_organizer(request.user, slug, corpus_slug), request.GET)
    try:
        document, votes, listed = field.document(request.GET.get("id", ""))
    except Http404:
        return render(request, "reports/hardest_document.html", _about(field), status=404)
    strokes = [*highlights.of_votes(votes, len(field.reports), field.dataset.task.kind)]
    ids = [each.id for each in field.hardest.documents]
    context = {
        "document": document,
        "passages": highlights.passages(
            document, [*strokes, *highlights.of_given(rows.given_in(field.dataset, document.id))]
        ),
        "rows": sorted((row for row in listed if row["wrong"]), key=lambda row: -row["wrong"]),
        **neighbours(ids, document.id),
    }
    return render(request, "reports/hardest_document.html", _about(field) | context)
