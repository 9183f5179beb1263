"""Filters and sorts an error report's lists by the parameters of a query string."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import Http404
from django.shortcuts import get_object_or_404

from challenges.models import User
from evaluation.reports.access import reports_visible_to
from evaluation.reports.models import Report
from evaluation.scoring_setup import get_task_measure
from textmining.analysis.comparison import EFFECTS, ChangedItem, RunComparison, compare_runs
from textmining.analysis.findings import Finding
from textmining.analysis.packed_report import DocumentCounts, ReportReader
from textmining.analysis.summary import ErrorTerm
from textmining.model import normalise_type
from textmining.tasks import KINDS, get_kind

Query = Mapping[str, Any]
NOT_NEAR = "none"
CHOICES = {
    "verdict": ("fp", "fn"),
    "near": (*sorted({fault for kind in KINDS.values() for fault in kind.examiner.near_miss_faults}), NOT_NEAR),
    "order": ("mismatches", "fp", "fn", "corpus"),
    "effect": EFFECTS,
    "runs": ("final", "latest", "all"),
    "format": ("csv",),
}


def read_choice(query: Query, name: str, choices: tuple[str, ...] = ()) -> str:
    choices = choices or CHOICES[name]
    if (value := query.get(name, "")) and value not in choices:
        raise ValidationError({name: f"Give one of: {', '.join(choices)}."})
    return str(value)


def filter_terms(analysis: ReportReader, query: Query) -> list[ErrorTerm]:
    terms, search = analysis.terms, query.get("search", "").strip().casefold()
    if verdict := read_choice(query, "verdict"):
        terms = [term for term in terms if term.verdict == verdict]
    if text := query.get("text"):
        terms = [term for term in terms if term.text == text]
    if type := normalise_type(query.get("type", "")):
        terms = [term for term in terms if normalise_type(term.type) == type]
    if name := query.get("class"):
        terms = [term for term in terms if term.written_type == name]
    return [term for term in terms if search in term.text.casefold()] if search else terms


def filter_errors(analysis: ReportReader, query: Query) -> list[tuple[int, Finding]]:
    """Return the errors in the corpus's order. For ranked documents, the most confident mistake comes first."""
    near, terms = read_choice(query, "near"), filter_terms(analysis, query)
    wanted = {term.key for term in terms}
    errors = [
        (position, finding)
        for position, finding in analysis.errors(sorted({position for term in terms for position in term.documents}))
        if finding.term in wanted and near in ("", finding.near or NOT_NEAR)
    ]
    if get_kind(analysis.summary.kind).is_binary:
        errors.sort(key=lambda each: _doubt(analysis.outlines[each[0]]))
    return errors


def _doubt(article: DocumentCounts) -> float:
    if not article.order:
        return float("inf")
    said_false, place = article.order
    return -place if said_false else place


def sort_documents(analysis: ReportReader, query: Query) -> list[DocumentCounts]:
    order = read_choice(query, "order") or "mismatches"
    if order == "corpus":
        return analysis.outlines
    return sorted(analysis.outlines, key=lambda each: (-getattr(each, order), -each.mismatches))


def find_document(analysis: ReportReader, query: Query) -> DocumentCounts:
    """Without an id in the query, return the first document in the requested order."""
    if not (id := query.get("id", "")):
        return sort_documents(analysis, query)[0]
    if (position := analysis.positions.get(id, analysis.positions.get(id.strip()))) is None:
        raise Http404
    return analysis.outlines[position]


def find_other_report(user: User, report: Report, query: Query) -> Report | None:
    """Return the report to compare with. It must be on the same dataset, and visible to the user."""
    try:
        id = forms.IntegerField(required=False).clean(query.get("against"))
    except ValidationError:
        raise ValidationError({"against": "Give the id of another report on the same set."}) from None
    return None if id is None else get_object_or_404(reports_visible_to(user, report.dataset), pk=id)


def compare_reports(report: Report, other: Report, query: Query) -> tuple[str, RunComparison]:
    task = report.dataset.task
    measure = read_choice(query, "measure", task.task_kind.measure_names) or get_task_measure(task)
    return measure, _compare_cached((report.pk, report.digest), (other.pk, other.digest), measure)


@lru_cache(maxsize=4)
def _compare_cached(first: tuple[int, str], second: tuple[int, str], measure: str) -> RunComparison:
    """The digests are part of the cache's key, so a report that was made again is compared again."""
    ours, theirs = (get_object_or_404(Report, pk=pk, digest=digest).analysis for pk, digest in (first, second))
    return compare_runs(ours, theirs, measure)


def filter_changes(compared: RunComparison, query: Query) -> list[ChangedItem]:
    effect, name = read_choice(query, "effect"), query.get("class", "")
    return [each for each in compared.changes if effect in ("", each.effect) and name in ("", each.name)]
