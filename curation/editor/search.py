"""Finding annotations, documents and occurrences within one workspace."""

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
_ENOUGH = 50  # suggestions in one reply, and then the rest of their document's
_FEW_TERMS = 1000  # looking for each in a text is quicker than working out its suggestions


def places_of(term: str, texts: Sequence[str], *, within_words: bool) -> list[Place]:
    return [
        Place(section, *span)
        for section, text in enumerate(texts)
        for span in occurrences(text, term, whole_words=not within_words)
    ]


def search(workspace: Workspace, scheme: Scheme, *, origin: str = "", **sought: Any) -> QuerySet[Annotation]:
    found = workspace.annotations.order_by("position", "section", "start", "-end", "pk")
    return _matching(found.filter(origin=origin) if origin else found, scheme, **sought)


def search_suggestions(
    workspace: Workspace, scheme: Scheme, *, after: int, **sought: Any
) -> tuple[list[Annotation], int]:
    """Those that a moment's looking finds after a document, and the number of the last that it looked at."""
    rows = _matching(workspace.lexicon.all(), scheme, **sought).values_list("term", "entity_class", "fields")
    senses = {(term, class_id, frozenset(fields.items())) for term, class_id, fields in rows}
    if not (senses and has_suggestions(workspace)):
        return [], scheme.project.size
    terms, found = {term for term, *_ in senses}, list[Annotation]()
    for document in _for_a_moment(scheme.project, after):
        after, folded = document.position + 1, fold(" ".join(document.texts))
        if len(terms) > _FEW_TERMS or any(term in folded for term in terms):
            labelled = workspace.annotations.filter(position=document.position)
            for each in suggestions_for(workspace, document.position, document.texts, labelled):
                each.position = document.position
                if (each.term, each.entity_class_id, frozenset(each.fields.items())) in senses:
                    found.append(each)
        if len(found) >= _ENOUGH:
            break
    return found, after


def _matching(found: QuerySet[M], scheme: Scheme, text: str = "", exactly: bool = False, type: str = "") -> QuerySet[M]:
    """Those whose text holds `text` (or is just that), or that have it as the value of a field."""
    if type:
        found = found.filter(entity_class=scheme.class_id(type))
    if not text:
        return found
    if exactly:
        return found.filter(term=fold(text))
    matching = Q(term__contains=fold(text))
    # The keys are numbers, which a JSON lookup would take for indexes. SQLite holds the values escaped.
    for escaped in (True, False):
        matching |= Q(written__icontains=": " + json.dumps(text, ensure_ascii=escaped))
    return found.alias(written=Cast("fields", TextField())).filter(matching)


def _for_a_moment(project: Project, after: int) -> Iterator[ProjectDocument]:
    """The documents after one, for as long as a request should take."""
    until = time.monotonic() + _SEEK_SECONDS
    for document in chain.from_iterable(batches(project, _SEEK_BATCH, after)):
        yield document
        if time.monotonic() > until:
            return


def in_context(annotations: Sequence[Annotation], scheme: Scheme) -> list[dict[str, Any]]:
    positions = {each.position for each in annotations}
    documents = scheme.project.documents.filter(position__in=positions).select_related("document")
    by_position = {each.position: each for each in documents}
    hits = []
    for each in annotations:
        document = by_position[each.position]
        text = document.texts[each.section]
        before, after = text[max(0, each.start - _CONTEXT) : each.start], text[each.end : each.end + _CONTEXT]
        context = {
            "before": "…" * (each.start > _CONTEXT) + before,
            "after": after + "…" * (each.end + _CONTEXT < len(text)),
        }
        hits.append(scheme.shown(each) | context | {"number": each.position + 1, "document": document.name})
    return hits


def numbers_named(project: Project, name: str) -> list[int]:
    """The document with that number, then the one with that id: PMIDs make both possible."""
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
    """The number of the next document that is not done, going round from the last to the first."""
    project = workspace.round.project
    if workspace.documents_done >= project.size:
        return None
    done = workspace.document_states.filter(position=OuterRef("position"), done=True)
    unfinished = project.documents.filter(~Exists(done)).order_by("position").values_list("position", flat=True)
    for stretch in (unfinished.filter(position__gte=after), unfinished.filter(position__lt=after)):
        if (position := stretch.first()) is not None:
            return position + 1
    return None


def next_undecided(workspace: Workspace, after: int) -> tuple[int | None, int]:
    """The next document with a suggestion, an untaken proposal or an open dispute, and how far the search got."""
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
    """Most people work in order, so as many documents as are done need no looking at."""
    if not workspace.document_states.filter(position=workspace.documents_done, done=True).exists():
        return workspace.documents_done % max(1, workspace.round.project.size) + 1
    return next_unfinished(workspace, workspace.documents_done) or 1
