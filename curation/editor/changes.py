"""Validates and saves one change that the editor makes to a document. All of it is stored, or none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

from curation.annotations.rules import SectionSpan, spans_overlap
from curation.annotations.store import DocumentChange, build_annotation, lock_workspace, write_changes
from curation.editor.documents import get_document_state
from curation.editor.schema import ProjectSchema
from curation.models import Annotation, Effort, Origin, ProjectDocument, Workspace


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
    def place(self) -> SectionSpan:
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
    """Raises `StaleRevision`, `Frozen`, or a ValidationError that says which rule is broken."""
    with lock_workspace(workspace):
        state = get_document_state(workspace, document.position)
        if token and token == state.last_save:
            return
        if revision != state.revision:
            raise StaleRevision(state.revision)
        schema, texts = ProjectSchema(workspace.round.project_id, by_id=by_id), document.texts
        existing = {
            (row.place, row.entity_class_id): row for row in workspace.annotations.filter(position=state.position)
        }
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


def _build_submitted(given: SubmittedAnnotation, schema: ProjectSchema, texts: Sequence[str]) -> Annotation:
    annotation = build_annotation(texts, given.place, schema.parse_class(given.type), schema.parse_fields(given.fields))
    if given.text is not None and given.text != annotation.text:
        covered = f"These offsets cover {annotation.text[:100]!r}, not {given.text[:100]!r}."
        raise ValidationError(f"{covered} They count code points from the start of the section.")
    return annotation


def _pop_annotation(
    existing: dict[tuple[SectionSpan, int], Annotation],
    given: SubmittedAnnotation,
    schema: ProjectSchema,
    texts: Sequence[str],
) -> Annotation:
    if given.suggested:
        suggestion = _build_submitted(given, schema, texts)
        suggestion.origin = Origin.AUTOMATIC
        if suggestion.text and len(suggestion.text) == given.end - given.start:
            return suggestion
    elif row := existing.pop((given.place, schema.parse_class(given.type)), None):
        return row
    name = schema.class_names[schema.parse_class(given.type)]
    raise ValidationError(f"Section {given.section} has no {name} at {given.start}–{given.end} to remove.")


def _choose_origin(new: Annotation, removed: Iterable[Annotation]) -> str:
    old = next((each for each in removed if spans_overlap(each.place, new.place)), None)
    if old is None:
        return Origin.MANUAL
    unchanged = (old.place, old.entity_class_id, old.fields) == (new.place, new.entity_class_id, new.fields)
    return old.origin if unchanged else get_origin_after_edit(old.origin)


def get_origin_after_edit(origin: str) -> str:
    return Origin.SEMI_AUTOMATIC if origin == Origin.AUTOMATIC else origin


def _find_uncovered_spans(
    annotations: Iterable[SubmittedAnnotation], by: Sequence[SubmittedAnnotation]
) -> list[SectionSpan]:
    return [
        each.place
        for each in annotations
        if not any(other.section == each.section and other.start <= each.start <= each.end <= other.end for other in by)
    ]
