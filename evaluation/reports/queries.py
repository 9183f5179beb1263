"""Filters, sorts, compares and combines error reports, as the parameters of a query string ask."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Max
from django.http import Http404
from django.shortcuts import get_object_or_404

from challenges.models import User
from common.form_errors import require_choice
from documents.models import Dataset
from evaluation.reports.access import reports_visible_to
from evaluation.reports.models import Report
from evaluation.reports.rows import HARD_DOCUMENTS, HARD_TERMS, Listing, Row, build_item_row, load_texts
from evaluation.runs.models import Run
from evaluation.scoring_setup import get_task_measure
from textmining.analysis.comparison import (
    EFFECTS,
    ChangedItem,
    CommonErrors,
    HardDocument,
    HardTerm,
    ItemVotes,
    RunComparison,
    compare_runs,
    count_votes,
    find_hardest,
)
from textmining.analysis.findings import Finding
from textmining.analysis.highlights import get_opening
from textmining.analysis.packed_report import DocumentCounts, ReportReader
from textmining.analysis.summary import ErrorTerm
from textmining.model import Document, normalise_type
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
MAX_DOCUMENTS_PER_TERM = 20
ReportDigests = tuple[tuple[int, str], ...]


def read_choice(query: Query, name: str, choices: tuple[str, ...] = ()) -> str:
    value = query.get(name, "")
    return require_choice(name, value, choices or CHOICES[name]) if value else ""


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
        errors.sort(key=lambda each: _get_confidence_rank(analysis.outlines[each[0]]))
    return errors


def _get_confidence_rank(document: DocumentCounts) -> float:
    if not document.order:
        return float("inf")
    predicted_false, position = document.order
    return -position if predicted_false else position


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
        raise ValidationError({"against": "Give the id of another report on the same dataset."}) from None
    return None if id is None else get_object_or_404(reports_visible_to(user, report.dataset), pk=id)


def compare_reports(report: Report, other: Report, query: Query) -> tuple[str, RunComparison]:
    task = report.dataset.task
    measure = read_choice(query, "measure", task.task_kind.measure_names) or get_task_measure(task)
    return measure, _compare_cached((report.pk, report.digest), (other.pk, other.digest), measure)


@lru_cache(maxsize=4)
def _compare_cached(first: tuple[int, str], second: tuple[int, str], measure: str) -> RunComparison:
    """The digests are part of the cache's key, so a report that was made again is compared again."""
    ours, theirs = (get_object_or_404(Report, pk=pk, digest=digest) for pk, digest in (first, second))
    # A server's report has only the documents that it was sent, and the others must not count against it.
    sent = [frozenset(each.analysis.positions) for each in (ours, theirs) if each.entry_id]
    return compare_runs(ours.analysis, theirs.analysis, measure, frozenset.intersection(*sent) if sent else None)


def filter_changes(compared: RunComparison, query: Query) -> list[ChangedItem]:
    effect, name = read_choice(query, "effect"), query.get("class", "")
    return [each for each in compared.changes if effect in ("", each.effect) and name in ("", each.name)]


class DatasetReports:
    """The reports of the final runs, or if there are none, of each team's latest run.

    One run for each team keeps a team that uploads often from outweighing the rest. Live servers are left out, since
    each was sent only some of the documents.
    """

    def __init__(self, user: User, dataset: Dataset, query: Query) -> None:
        self.dataset = dataset
        visible = reports_visible_to(user, dataset).filter(run__isnull=False, run__withdrawn_at=None)
        final = visible.filter(run__final=True)
        self.choice = read_choice(query, "runs") or ("final" if final.exists() else "latest")
        of_teams = visible.filter(run__team__isnull=False).exclude(run__source=Run.Source.POST)
        latest = visible.filter(
            run__in=of_teams.order_by().values("run__team").annotate(last=Max("run")).values("last")
        )
        self.reports = list({"final": final, "latest": latest, "all": visible}[self.choice])
        self._digests: ReportDigests = tuple((report.pk, report.digest) for report in self.reports)

    @cached_property
    def hardest(self) -> CommonErrors:
        return _find_hardest(self._digests)

    def documents(self) -> Listing:
        def rows(batch: Sequence[HardDocument]) -> list[Row]:
            texts, runs = load_texts(self.dataset, (each.id for each in batch)), self.hardest.runs
            return [
                {"document": each.id, "title": get_opening(texts[each.id]), "gold": each.gold, "runs": each.runs}
                | {"mean_fn": each.fn / runs, "mean_fp": each.fp / runs}
                for each in batch
            ]

        return Listing("hardest-documents", HARD_DOCUMENTS, self.hardest.documents, rows)

    def terms(self, verdict: str = "") -> Listing:
        def row(term: HardTerm) -> Row:
            documents = sorted(term.documents, key=lambda id: -term.documents[id])
            return {
                "verdict": term.verdict.value,
                "text": term.text,
                "classes": sorted(filter(None, term.types)),
                "mean": term.count / self.hardest.runs,
                "runs": term.runs,
                "documents": documents[:MAX_DOCUMENTS_PER_TERM],
            }

        terms = [term for term in self.hardest.terms if verdict in ("", term.verdict)]
        return Listing("hardest-terms", HARD_TERMS, terms, lambda batch: [row(term) for term in batch])

    def document(self, id: str) -> tuple[Document, list[ItemVotes], list[Row]]:
        """Return one document with the runs' votes. Without an id, return the hardest document."""
        id = id.strip() or next((each.id for each in self.hardest.documents), "")
        id = id or self.dataset.corpus.members.earliest("position").document.source_id
        document, votes = load_texts(self.dataset, [id])[id], count_votes(_load_analyses(self._digests), id)
        if not document.sections and not votes:
            raise Http404
        rows = [
            build_item_row(vote.item, document, self.dataset.task.kind)
            | {"in_gold": vote.in_gold, "right": vote.right, "wrong": vote.wrong}
            for vote in votes
        ]
        return document, votes, rows


def _load_analyses(digests: ReportDigests) -> Iterator[ReportReader]:
    """Load one at a time, to limit the memory in use."""
    for pk, digest in digests:
        if report := Report.objects.filter(pk=pk, digest=digest).only("pk").first():
            yield ReportReader(report)


@lru_cache(maxsize=2)
def _find_hardest(digests: ReportDigests) -> CommonErrors:
    return find_hardest(_load_analyses(digests))
