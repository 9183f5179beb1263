"""Searches a workspace for annotations, suggestions, documents and occurrences of a term."""

import json
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from curation.annotations.rules import SectionSpan, find_occurrences, fold_case
from curation.annotations.suggestions import find_suggestions, has_suggestions
from curation.batches import read_batches
from curation.editor.schema import ProjectSchema
from curation.models import Annotation, LexiconEntry, Project, ProjectDocument, Workspace
from curation.rounds.disputes import find_disputes
from curation.rounds.votes import filter_proposers, load_ballots

M = TypeVar("M", Annotation, LexiconEntry)
_CONTEXT = 40
_SEEK_SECONDS, _SEEK_BATCH = 0.3, 100
_SUGGESTIONS_PER_REPLY = 50  # A reply ends with the document in which so many suggestions are reached.
_FEW_TERMS = 1000  # Up to so many terms, searching for each is quicker than computing suggestions.


def find_term(term: str, texts: Sequence[str], *, within_words: bool) -> list[SectionSpan]:
    return [
        SectionSpan(section, *span)
        for section, text in enumerate(texts)
        for span in find_occurrences(text, term, whole_words=not within_words)
    ]


def search(workspace: Workspace, schema: ProjectSchema, *, origin: str = "", **sought: Any) -> QuerySet[Annotation]:
    found = workspace.annotations.order_by("position", "section", "start", "-end", "pk")
    return _filter_matches(found.filter(origin=origin) if origin else found, schema, **sought)


def search_suggestions(
    workspace: Workspace, schema: ProjectSchema, *, after: int, **sought: Any
) -> tuple[list[Annotation], int]:
    """Search the documents after a number for a short time. Return the hits and the last number searched."""
    rows = _filter_matches(workspace.lexicon.all(), schema, **sought).values_list("term", "entity_class", "fields")
    entries = {(term, class_id, frozenset(fields.items())) for term, class_id, fields in rows}
    if not (entries and has_suggestions(workspace)):
        return [], schema.project.size
    terms, found = {term for term, *_ in entries}, list[Annotation]()
    for document in _read_until_time_limit(schema.project, after):
        after, folded = document.position + 1, fold_case(" ".join(document.texts))
        if len(terms) > _FEW_TERMS or any(term in folded for term in terms):
            labelled = workspace.annotations.filter(position=document.position)
            for each in find_suggestions(workspace, document.position, document.texts, labelled):
                each.position = document.position
                if (each.term, each.entity_class_id, frozenset(each.fields.items())) in entries:
                    found.append(each)
        if len(found) >= _SUGGESTIONS_PER_REPLY:
            break
    return found, after


def _filter_matches(
    found: QuerySet[M], schema: ProjectSchema, text: str = "", exactly: bool = False, type: str = ""
) -> QuerySet[M]:
    """Keep the rows whose text contains `text` (or equals it), or that have it as the value of a field."""
    if type:
        found = found.filter(entity_class=schema.parse_class(type))
    if not text:
        return found
    if exactly:
        return found.filter(term=fold_case(text))
    matching = Q(term__contains=fold_case(text))
    # A JSON lookup would take the numeric keys for indexes, so match the JSON text. SQLite stores it escaped.
    for escaped in (True, False):
        matching |= Q(written__icontains=": " + json.dumps(text, ensure_ascii=escaped))
    return found.alias(written=Cast("fields", TextField())).filter(matching)


def _read_until_time_limit(project: Project, after: int) -> Iterator[ProjectDocument]:
    """Yield the documents after a number, until the request has taken long enough."""
    until = time.monotonic() + _SEEK_SECONDS
    for document in chain.from_iterable(read_batches(project, _SEEK_BATCH, after)):
        yield document
        if time.monotonic() > until:
            return


def add_context(annotations: Sequence[Annotation], schema: ProjectSchema) -> list[dict[str, Any]]:
    positions = {each.position for each in annotations}
    documents = schema.project.documents.filter(position__in=positions).select_related("document")
    by_position = {each.position: each for each in documents}
    hits = []
    for each in annotations:
        document = by_position[each.position]
        text = document.texts[each.section]
        start, end = each.start - _CONTEXT, each.end + _CONTEXT
        context = {
            "before": "…" + text[start : each.start] if start > 0 else text[: each.start],
            "after": text[each.end : end] + "…" if end < len(text) else text[each.end :],
        }
        hits.append(schema.serialize(each) | context | {"number": each.position + 1, "document": document.name})
    return hits


def find_document_numbers(project: Project, name: str) -> list[int]:
    """Return the document with that number, then the one with that id. A PMID can be either."""
    numbers = []
    digits = name.replace(",", "")
    if digits.isdecimal() and len(digits) < 10 and 1 <= int(digits) <= project.size:
        numbers.append(int(digits))
    positions = project.documents.values_list("position", flat=True)
    named = list(positions.filter(name=name)) or ([] if numbers else list(positions.filter(name__iexact=name)))
    if named and min(named) + 1 not in numbers:
        numbers.append(min(named) + 1)
    if not numbers:
        raise ValidationError(f"No document has the id {name!r}, and their numbers run from 1 to {project.size:,}.")
    return numbers


def find_next_unfinished(workspace: Workspace, after: int) -> int | None:
    """Return the number of the next document that is not done, wrapping from the last to the first."""
    project = workspace.round.project
    if workspace.documents_done >= project.size:
        return None
    done = workspace.document_states.filter(position=OuterRef("position"), done=True)
    unfinished = project.documents.filter(~Exists(done)).order_by("position").values_list("position", flat=True)
    for candidates in (unfinished.filter(position__gte=after), unfinished.filter(position__lt=after)):
        if (position := candidates.first()) is not None:
            return position + 1
    return None


def find_next_undecided(workspace: Workspace, after: int) -> tuple[int | None, int]:
    """Return the next document with a suggestion, proposal or dispute left, and the last number searched."""
    number = after
    for document in _read_until_time_limit(workspace.round.project, after):
        number = document.position + 1
        rows = list(workspace.annotations.filter(position=document.position))
        ballots = load_ballots(workspace, document.position)
        untaken = _get_keys([each for x in filter_proposers(ballots) for each in x.annotations]) - _get_keys(rows)
        undecided = untaken or find_disputes(workspace, document, rows, ballots)
        if undecided or find_suggestions(workspace, document.position, document.texts, rows):
            return number, number
    return None, number


def _get_keys(annotations: Sequence[Annotation]) -> set[tuple[SectionSpan, int]]:
    return {(each.place, each.entity_class_id) for each in annotations}


def find_starting_document(workspace: Workspace) -> int:
    """Return the number of the document to open first. Most people work in order, so skip as many as are done."""
    if not workspace.document_states.filter(position=workspace.documents_done, done=True).exists():
        return workspace.documents_done % max(1, workspace.round.project.size) + 1
    return find_next_unfinished(workspace, workspace.documents_done) or 1
