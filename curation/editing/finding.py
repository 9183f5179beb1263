"""Finding annotations, documents and occurrences within one workspace."""

import json
import time
from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from curation.editing.scheme import Scheme
from curation.models import Annotation, Project, Workspace
from curation.proposals import proposals_for
from curation.rules import Place, fold, occurrences
from curation.suggestions import suggestions_for

_CONTEXT = 40
_SEEK_SECONDS, _SEEK_DOCUMENTS = 0.3, 200


def places_of(term: str, texts: Sequence[str], *, within_words: bool) -> list[Place]:
    return [
        Place(section, *span)
        for section, text in enumerate(texts)
        for span in occurrences(text, term, whole_words=not within_words)
    ]


def search(
    workspace: Workspace, scheme: Scheme, *, text: str = "", exactly: bool = False, type: str = "", origin: str = ""
) -> QuerySet[Annotation]:
    """Those whose text holds `text` (or is just that), or that have it as the value of a field."""
    found = workspace.annotations.order_by("position", "section", "start", "-end", "pk")
    if type:
        found = found.filter(entity_class=scheme.class_id(type))
    if origin:
        found = found.filter(origin=origin)
    if not text:
        return found
    if exactly:
        return found.filter(term=fold(text))
    matching = Q(term__contains=fold(text))
    # The keys are numbers, which a JSON lookup would take for indexes. SQLite holds the values escaped.
    for escaped in (True, False):
        matching |= Q(written__icontains=": " + json.dumps(text, ensure_ascii=escaped))
    return found.alias(written=Cast("fields", TextField())).filter(matching)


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
    done = workspace.sheets.filter(position=OuterRef("position"), done=True)
    unfinished = project.documents.filter(~Exists(done)).order_by("position").values_list("position", flat=True)
    for stretch in (unfinished.filter(position__gte=after), unfinished.filter(position__lt=after)):
        if (position := stretch.first()) is not None:
            return position + 1
    return None


def next_undecided(workspace: Workspace, after: int) -> tuple[int | None, int]:
    """The next document with a suggestion or an untaken proposal, and how far a moment's looking got."""
    until, number = time.monotonic() + _SEEK_SECONDS, after
    later = workspace.round.project.documents.filter(position__gte=after).order_by("position")
    for document in later.select_related("document")[:_SEEK_DOCUMENTS]:
        number = document.position + 1
        rows = list(workspace.annotations.filter(position=document.position))
        proposed = [each for _, theirs in proposals_for(workspace, document.position) for each in theirs]
        untaken = _kinds(proposed) - _kinds(rows)
        if untaken or suggestions_for(workspace, document.position, document.texts, rows):
            return number, number
        if time.monotonic() > until:
            break
    return None, number


def _kinds(annotations: Sequence[Annotation]) -> set[tuple[Place, int]]:
    return {(each.place, each.entity_class_id) for each in annotations}


def where_to_begin(workspace: Workspace) -> int:
    """Most people work in order, so as many documents as are done need no looking at."""
    if not workspace.sheets.filter(position=workspace.documents_done, done=True).exists():
        return workspace.documents_done % max(1, workspace.round.project.size) + 1
    return next_unfinished(workspace, workspace.documents_done) or 1
