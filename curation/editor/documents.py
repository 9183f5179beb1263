"""Loads one document for the editor, and saves a change to it, at the same cost in a project of any size."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404
from django.shortcuts import get_object_or_404

from challenges.models import User
from curation.access import workspaces_owned_by, workspaces_visible_to
from curation.annotations.rules import AnnotationKey, SectionSpan, spans_overlap
from curation.annotations.store import (
    AnnotationRow,
    DocumentChange,
    build_annotation,
    lock_workspace,
    read_annotations,
    write_changes,
)
from curation.annotations.suggestions import find_suggestions
from curation.models import Annotation, DocumentState, Effort, Origin, Project, ProjectDocument, Round, Workspace
from curation.rounds.adjudication import AnnotatorBallot, describe_voters, filter_proposers, find_disputes, load_ballots

_NOT_OPEN = {
    Round.State.PREPARING.value: "This round is still being prepared.",
    Round.State.DISCARDING.value: "This round is being discarded.",
    Round.State.CLOSING.value: "This round is closing, so its annotations are frozen.",
    Round.State.CLOSED.value: "This round is closed, so its annotations are frozen.",
}


class ProjectSchema:
    """Translates between a project's classes and fields and the names or ids by which a client refers to them."""

    def __init__(self, project_id: int, *, by_id: bool = False) -> None:
        """If this is loaded under a workspace's lock, it stays valid until the lock is released."""
        self.project = Project.objects.defer("guidelines").get(pk=project_id)
        self.class_names = dict(self.project.classes.values_list("pk", "name"))
        self.field_names = {str(pk): name for pk, name in self.project.extra_fields.values_list("pk", "name")}
        self.by_id = by_id
        # These map each stored key to the one that the client uses.
        self.classes = {pk: str(pk) for pk in self.class_names} if by_id else self.class_names
        self.fields = {key: key for key in self.field_names} if by_id else self.field_names

    def parse_class(self, given: str) -> int:
        for pk, each in self.classes.items():
            if each == given:
                return pk
        raise self._unknown("class", given, self.classes.values())

    def parse_fields(self, given: Mapping[str, str]) -> dict[str, str]:
        keys = {each: key for key, each in self.fields.items()}
        if unknown := sorted(given.keys() - keys.keys()):
            raise self._unknown("field", unknown[0], keys)
        return {keys[each]: value for each, value in given.items() if value}

    def _unknown(self, noun: str, given: str, known: Iterable[str]) -> ValidationError:
        if self.by_id:
            return ValidationError(f"The project no longer has that {noun}.")
        return ValidationError(f"This project has no {noun} {given!r}. It has {', '.join(known) or 'none'}.")

    def serialize(self, annotation: Annotation | AnnotationRow) -> dict[str, Any]:
        return {
            "section": annotation.section,
            "start": annotation.start,
            "end": annotation.end,
            "text": annotation.text,
            "type": self.classes[annotation.entity_class_id],
            "fields": {name: annotation.fields[key] for key, name in self.fields.items() if key in annotation.fields},
            "origin": str(annotation.origin),
            "suggested": annotation.pk is None,
        }


def get_workspace_or_404(user: User, workspace_id: int) -> Workspace:
    visible = workspaces_visible_to(user).select_related("round__project", "annotator")
    return get_object_or_404(visible.defer("round__project__guidelines"), pk=workspace_id)


def get_document_or_404(workspace: Workspace, number: int) -> ProjectDocument:
    """Documents are numbered from 1."""
    project = workspace.round.project
    if not 1 <= number <= project.size:
        raise Http404
    return project.documents.select_related("document").get(position=number - 1)


def is_owner(user: User, workspace: Workspace) -> bool:
    return workspaces_owned_by(user).filter(pk=workspace.pk).exists()


def get_read_only_reason(user: User, workspace: Workspace) -> str:
    if not workspace.writable:
        return _NOT_OPEN.get(workspace.round.state, "These annotations are frozen.")
    return "" if is_owner(user, workspace) else f"This is the work of {workspace.name}. Only they can change it."


def get_progress(workspace: Workspace, schema: ProjectSchema) -> dict[str, Any]:
    counts = dict(workspace.class_counts.values_list("entity_class", "count"))
    return {
        "documents": schema.project.size,
        "done": Workspace.objects.values_list("documents_done", flat=True).get(pk=workspace.pk),
        "counts": {name: counts.get(pk, 0) for pk, name in schema.classes.items()},
    }


def build_document_data(
    user: User, workspace: Workspace, document: ProjectDocument, *, by_id: bool = False
) -> dict[str, Any]:
    position = document.position
    while True:
        # A save between the two reads would pair one revision with another's annotations.
        state = get_document_state(workspace, position)
        stored = read_annotations(workspace, position)
        if get_document_state(workspace, position).revision == state.revision:
            break
    ballots = load_ballots(workspace, position)
    disputed = find_disputes(workspace.round, document, stored, ballots)
    suggestions = find_suggestions(workspace, position, document.texts, stored)
    annotations: list[Annotation | AnnotationRow] = [*stored, *suggestions]
    annotations.sort(key=lambda each: (each.section, each.start, -each.end, each.entity_class_id))
    proposed = filter_proposers(ballots)
    schema = ProjectSchema(workspace.round.project_id, by_id=by_id)
    return {
        "number": position + 1,
        "id": document.name,
        "sections": [{"kind": each["kind"], "text": each["text"]} for each in document.document.sections],
        "revision": state.revision,
        "done": state.done,
        "read_only": get_read_only_reason(user, workspace),
        "annotations": [schema.serialize(each) for each in annotations],
        "annotators": [each.name for each in proposed],
        "turnout": describe_voters(ballots) if workspace.round.is_vote else "",
        "proposals": _merge_proposals(proposed, disputed, schema),
        "names": {"classes": {str(pk): name for pk, name in schema.class_names.items()}, "fields": schema.field_names},
        "progress": get_progress(workspace, schema),
    }


def get_document_state(workspace: Workspace, position: int) -> DocumentState:
    return workspace.document_states.filter(position=position).first() or DocumentState(position=position)


def _merge_proposals(
    proposed: list[AnnotatorBallot], disputed: set[AnnotationKey], schema: ProjectSchema
) -> list[dict[str, Any]]:
    """Return one proposal for each span, class and set of fields. Those that more annotators made come first."""
    merged: dict[object, dict[str, Any]] = {}
    for ballot in proposed:
        for each in ballot.annotations:
            proposal = schema.serialize(each) | {"by": [], "disputed": each.key in disputed}
            merged.setdefault((each.key, frozenset(each.fields.items())), proposal)["by"].append(ballot.name)
    return sorted(merged.values(), key=lambda each: -len(each["by"]))


class StaleRevision(Exception):
    def __init__(self, revision: int) -> None:
        super().__init__(f"The document has changed, and is now at revision {revision}. Read it again first.")


@dataclass
class SubmittedAnnotation:
    """An annotation as a client sends it. Its span and class identify it within the document."""

    section: int
    start: int
    end: int
    type: str
    fields: Mapping[str, str] = field(default_factory=dict)
    text: str | None = None
    origin: str | None = None
    suggested: bool = False

    @property
    def span(self) -> SectionSpan:
        return SectionSpan(self.section, self.start, self.end)


def save_change(
    workspace: Workspace,
    document: ProjectDocument,
    *,
    revision: int,
    remove: Sequence[SubmittedAnnotation] = (),
    add: Sequence[SubmittedAnnotation] = (),
    done: bool | None = None,
    undoing: bool = False,
    token: str = "",
    by_id: bool = False,
) -> None:
    """Store all of the change or none of it. Raise `StaleRevision`, `WorkspaceFrozen`, or a `ValidationError`."""
    with lock_workspace(workspace):
        state = get_document_state(workspace, document.position)
        if token and token == state.last_save:
            return
        if revision != state.revision:
            raise StaleRevision(state.revision)
        schema, texts = ProjectSchema(workspace.round.project_id, by_id=by_id), document.texts
        existing = {row.key: row for row in _load_neighbours(workspace, state.position, [*remove, *add])}
        removed = [_pop_annotation(existing, each, schema, texts) for each in remove]
        added: list[Annotation] = []
        for given in add:
            if not given.suggested:  # A suggestion is not stored. It reappears once its text is unannotated.
                annotation = _build_submitted(given, schema, texts)
                annotation.origin = given.origin or _choose_origin(annotation, removed)
                if violation := schema.project.rules.find_violation(texts, annotation, [*existing.values(), *added]):
                    raise ValidationError(violation)
                added.append(annotation)
        stored = [row for row in removed if row.pk]
        change = DocumentChange(state.position, added, stored, done=done, save=token, effort=Effort.EDITED)
        # Text from which an annotation was removed is not suggested again, unless the removal is undone.
        if undoing:
            change.unreject = _find_uncovered_spans(add, by=remove)
        else:
            change.reject = _find_uncovered_spans(remove, by=add)
        write_changes(workspace, [change])


def _load_neighbours(workspace: Workspace, position: int, given: Sequence[SubmittedAnnotation]) -> Iterable[Annotation]:
    """Return the annotations that may overlap the given ones. No other can be removed, or break a rule with them."""
    if not given:
        return []
    return workspace.annotations.filter(
        position=position,
        section__in={each.section for each in given},
        start__lt=max(each.end for each in given),
        end__gt=min(each.start for each in given),
    )


def _build_submitted(given: SubmittedAnnotation, schema: ProjectSchema, texts: Sequence[str]) -> Annotation:
    annotation = build_annotation(texts, given.span, schema.parse_class(given.type), schema.parse_fields(given.fields))
    if given.text is not None and given.text != annotation.text:
        covered = f"These offsets cover {annotation.text[:100]!r}, not {given.text[:100]!r}."
        raise ValidationError(f"{covered} They count code points from the start of the section.")
    return annotation


def _pop_annotation(
    existing: dict[AnnotationKey, Annotation], given: SubmittedAnnotation, schema: ProjectSchema, texts: Sequence[str]
) -> Annotation:
    if given.suggested:
        suggestion = _build_submitted(given, schema, texts)
        suggestion.origin = Origin.AUTOMATIC
        if suggestion.text and len(suggestion.text) == given.end - given.start:
            return suggestion
    elif row := existing.pop((given.span, schema.parse_class(given.type)), None):
        return row
    name = schema.class_names[schema.parse_class(given.type)]
    raise ValidationError(f"Section {given.section} has no {name} at {given.start}–{given.end} to remove.")


def _choose_origin(new: Annotation, removed: Iterable[Annotation]) -> str:
    old = next((each for each in removed if spans_overlap(each.span, new.span)), None)
    if old is None:
        return Origin.MANUAL
    unchanged = old.key == new.key and old.fields == new.fields
    return old.origin if unchanged else get_origin_after_edit(old.origin)


def get_origin_after_edit(origin: str) -> str:
    return Origin.SEMI_AUTOMATIC if origin == Origin.AUTOMATIC else origin


def _find_uncovered_spans(
    annotations: Iterable[SubmittedAnnotation], by: Sequence[SubmittedAnnotation]
) -> list[SectionSpan]:
    return [
        each.span
        for each in annotations
        if not any(other.section == each.section and other.start <= each.start <= each.end <= other.end for other in by)
    ]
