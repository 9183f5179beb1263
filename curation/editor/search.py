"""Searches a workspace for annotations, suggestions, documents and occurrences of a term."""

import json
import time
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from curation.annotations.rules import Place, fold, occurrences
from curation.annotations.suggestions import has_suggestions, suggestions_for
from curation.batches import batches
from curation.editor.schema import Scheme
from curation.models import Annotation, LexiconEntry, Project, ProjectDocument, Workspace
from curation.rounds.disputes import disputes_in
from curation.rounds.votes import ballots_for, proposing

M = TypeVar("M", Annotation, LexiconEntry)
_CONTEXT = 40
_SEEK_SECONDS, _SEEK_BATCH = 0.3, 100
_ENOUGH = 50  # A reply ends with the document in which so many suggestions are reached.
_FEW_TERMS = 1000  # Up to so many terms, searching for each is quicker than computing suggestions.


def places_of(term: str, texts: Sequence[str], *, within_words: bool) -> list[Place]:
    return [
        Place(section, *span)
        for section, text in enumerate(texts)
        for span in occurrences(text, term, whole_words=not within_words)
    ]


def search(workspace: Workspace, schema: Scheme, *, origin: str = "", **sought: Any) -> QuerySet[Annotation]:
    found = workspace.annotations.order_by("position", "section", "start", "-end", "pk")
    return _matching(found.filter(origin=origin) if origin else found, schema, **sought)


def search_suggestions(
    workspace: Workspace, schema: Scheme, *, after: int, **sought: Any
) -> tuple[list[Annotation], int]:
    """Search the documents after a number for a short time. Return the hits and the last number searched."""
    rows = _matching(workspace.lexicon.all(), schema, **sought).values_list("term", "entity_class", "fields")
    entries = {(term, class_id, frozenset(fields.items())) for term, class_id, fields in rows}
    if not (entries and has_suggestions(workspace)):
        return [], schema.project.size
    terms, found = {term for term, *_ in entries}, list[Annotation]()
    for document in _for_a_moment(schema.project, after):
        after, folded = document.position + 1, fold(" ".join(document.texts))
        if len(terms) > _FEW_TERMS or any(term in folded for term in terms):
            labelled = workspace.annotations.filter(position=document.position)
            for each in suggestions_for(workspace, document.position, document.texts, labelled):
                each.position = document.position
                if (each.term, each.entity_class_id, frozenset(each.fields.items())) in entries:
                    found.append(each)
        if len(found) >= _ENOUGH:
            break
    return found, after


def _matching(found: QuerySet[M], schema: Scheme, text: str = "", exactly: bool = False, type: str = "") -> QuerySet[M]:
    """Keep the rows whose text contains `text` (or equals it), or that have it as the value of a field."""
    if type:
        found = found.filter(entity_class=schema.parse_class(type))
    if not text:
        return found
    if exactly:
        return found.filter(term=fold(text))
    matching = Q(term__contains=fold(text))
    # A JSON lookup would take the numeric keys for indexes, so match the JSON text. SQLite stores it escaped.
    for escaped in (True, False):
        matching |= Q(written__icontains=": " + json.dumps(text, ensure_ascii=escaped))
    return found.alias(written=Cast("fields", TextField())).filter(matching)


def _for_a_moment(project: Project, after: int) -> Iterator[ProjectDocument]:
    """Yield the documents after a number, until the request has taken long enough."""
    until = time.monotonic() + _SEEK_SECONDS
    for document in chain.from_iterable(batches(project, _SEEK_BATCH, after)):
        yield document
        if time.monotonic() > until:
            return


def in_context(annotations: Sequence[Annotation], schema: Scheme) -> list[dict[str, Any]]:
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


def numbers_named(project: Project, name: str) -> list[int]:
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


def next_unfinished(workspace: Workspace, after: int) -> int | None:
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


def next_undecided(workspace: Workspace, after: int) -> tuple[int | None, int]:
    """Return the next document with a suggestion, proposal or dispute left, and the last number searched."""
    number = after
    for document in _for_a_moment(workspace.round.project, after):
        number = document.position + 1
        rows = list(workspace.annotations.filter(position=document.position))
        ballots = ballots_for(workspace, document.position)
        untaken = _kinds([each for x in proposing(ballots) for each in x.annotations]) - _kinds(rows)
        undecided = untaken or disputes_in(workspace, document, rows, ballots)
        if undecided or suggestions_for(workspace, document.position, document.texts, rows):
            return number, number
    return None, number


def _kinds(annotations: Sequence[Annotation]) -> set[tuple[Place, int]]:
    return {(each.place, each.entity_class_id) for each in annotations}


def where_to_begin(workspace: Workspace) -> int:
    """Return the number of the document to open first. Most people work in order, so skip as many as are done."""
    if not workspace.document_states.filter(position=workspace.documents_done, done=True).exists():
        return workspace.documents_done % max(1, workspace.round.project.size) + 1
    return next_unfinished(workspace, workspace.documents_done) or 1
