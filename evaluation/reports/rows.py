"""Builds the rows of an error report's lists. Texts are loaded only for the rows that are shown."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from django.http import HttpResponse

from common.downloads import build_download
from common.tables import Column, Table, csv_text
from documents.collections import document_of
from documents.models import Dataset, Markup
from evaluation.reports import columns
from evaluation.reports.models import Report
from textmining.analysis.comparison import Change
from textmining.analysis.excerpts import excerpt_of, opening_of, span_of
from textmining.analysis.findings import Finding, Item
from textmining.analysis.packed_report import Outline
from textmining.analysis.summary import Term
from textmining.model import Document, Mention

Row = dict[str, Any]
_MOST_IDS_IN_A_QUERY = 500


class Listing(NamedTuple):
    name: str
    columns: Sequence[Column]
    items: Sequence[Any]
    rows: Callable[[Sequence[Any]], list[Row]]  # Builds the rows of some of the items.

    def first(self, number: int) -> list[Row]:
        return self.rows(self.items[:number])

    def table(self, items: Sequence[Any]) -> Table:
        return Table(self.name, "", self.columns, self.rows(items))

    def file(self, stem: str) -> HttpResponse:
        return build_download(csv_text(self.table(self.items)), f"{stem}-{self.name}.csv")


def texts_of(dataset: Dataset, ids: Iterable[str]) -> dict[str, Document]:
    """A document that is not in the corpus gets no sections."""
    texts = {id: Document(id) for id in ids}
    members = dataset.corpus.members.select_related("document")
    if len(texts) <= _MOST_IDS_IN_A_QUERY:
        members = members.filter(document__source_id__in=[id for id in texts if "\0" not in id])
    found = (member.document for member in members.iterator(_MOST_IDS_IN_A_QUERY))
    return texts | {each.source_id: document_of(each) for each in found if each.source_id in texts}


def given_in(dataset: Dataset, id: str) -> list[Mention]:
    """What the systems were handed with the text: the proteins of an events task."""
    if not dataset.task.task_kind.needs_given:
        return []
    markup = Markup.objects.filter(annotation_set=dataset.gold_id, document__source_id=id).first()
    return [each for each in document_of(markup.document, markup).mentions if each.given] if markup else []


def item_row(item: Item, document: Document, kind: str) -> Row:
    section, start, end = span_of(item, kind) or (None, None, None)
    excerpt = excerpt_of(document, item, kind)
    return {
        "document": document.id,
        "text": item.text,
        "type": item.type,
        "class": item.written_type,
        "section": section,
        "start": start,
        "end": end,
        "detail": item.detail,
        "excerpt": excerpt,
        "context": str(excerpt),
    }


def finding_row(finding: Finding, document: Document, kind: str) -> Row:
    other, predicted = finding.other, finding.predicted
    return item_row(finding.item, document, kind) | {
        "verdict": finding.verdict.value,
        "near_miss": finding.near,
        "other_text": other.detail or other.text if other else "",
        "other_class": other.written_type if other else "",
        "confidence": predicted.confidence if predicted else None,
        "line": predicted.line if predicted else "",
    }


def errors_listing(report: Report, errors: Sequence[tuple[int, Finding]]) -> Listing:
    outlines, kind = report.analysis.outlines, report.analysis.summary.kind

    def rows(some: Sequence[tuple[int, Finding]]) -> list[Row]:
        texts = texts_of(report.dataset, (outlines[position].id for position, _ in some))
        return [finding_row(finding, texts[outlines[position].id], kind) for position, finding in some]

    return Listing("errors", columns.FINDINGS, errors, rows)


def terms_listing(report: Report, terms: Sequence[Term]) -> Listing:
    analysis = report.analysis

    def row(term: Term, document: Document) -> Row:
        example = next(each for each in analysis.errors_in(term.documents[0]) if each.term == term.key)
        return finding_row(example, document, analysis.summary.kind) | {
            "class": term.written_type,
            "count": term.count,
            "documents": len(term.documents),
            "near_misses": term.near,
            "right": term.right,
        }

    def rows(some: Sequence[Term]) -> list[Row]:
        ids = [analysis.outlines[term.documents[0]].id for term in some]
        texts = texts_of(report.dataset, ids)
        return [row(term, texts[id]) for term, id in zip(some, ids, strict=True)]

    return Listing("terms", columns.TERMS, terms, rows)


def outline_row(outline: Outline, document: Document) -> Row:
    counts = {name: getattr(outline, name) for name in ("tp", "fp", "fn", "answered", "counted")}
    return {"document": outline.id, "title": opening_of(document), **counts, "near_misses": outline.near}


def documents_listing(report: Report, outlines: Sequence[Outline]) -> Listing:
    def rows(some: Sequence[Outline]) -> list[Row]:
        texts = texts_of(report.dataset, (outline.id for outline in some))
        return [outline_row(outline, texts[outline.id]) for outline in some]

    return Listing("documents", columns.DOCUMENTS, outlines, rows)


def changes_listing(report: Report, changes: Sequence[Change]) -> Listing:
    def rows(some: Sequence[Change]) -> list[Row]:
        texts, kind = texts_of(report.dataset, (each.document for each in some)), report.analysis.summary.kind
        return [item_row(each.finding.item, texts[each.document], kind) | {"effect": each.effect} for each in some]

    return Listing("changes", columns.CHANGES, changes, rows)
