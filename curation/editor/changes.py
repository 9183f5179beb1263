"""Validates and saves one change that the editor makes to a document. All of it is stored, or none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.core.exceptions import ValidationError

from curation.annotations.rules import Place, overlap
from curation.annotations.store import Change, annotation_at, write, writing_to
from curation.editor.documents import sheet_at
from curation.editor.schema import Scheme
from curation.models import Annotation, Effort, Origin, ProjectDocument, Workspace


class Stale(Exception):
    def __init__(self, revision: int) -> None:
        super().__init__(f"The document has changed, and is now at revision {revision}. Read it again first.")


@dataclass
class Given:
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
    def place(self) -> Place:
        return Place(self.section, self.start, self.end)


def save_change(
    workspace: Workspace,
    document: ProjectDocument,
    *,
    revision: int,
    remove: Sequence[Given] = (),
    add: Sequence[Given] = (),
    done: bool | None = None,
    undoing: bool = False,
    token: str = "",
    by_id: bool = False,
) -> None:
    """Raises `Stale`, `Frozen`, or a ValidationError that says which rule is broken."""
    with writing_to(workspace):
        state = sheet_at(workspace, document.position)
        if token and token == state.last_save:
            return
        if revision != state.revision:
            raise Stale(state.revision)
        schema, texts = Scheme(workspace.round.project_id, by_id=by_id), document.texts
        existing = {
            (row.place, row.entity_class_id): row for row in workspace.annotations.filter(position=state.position)
        }
        removed = [_taken_from(existing, each, schema, texts) for each in remove]
        added: list[Annotation] = []
        for given in add:
            if not given.suggested:  # A suggestion is not stored. It reappears once its text is unannotated.
                annotation = _built(given, schema, texts)
                annotation.origin = given.origin or _origin(annotation, removed)
                if violation := schema.project.rules.find_violation(texts, annotation, [*existing.values(), *added]):
                    raise ValidationError(violation)
                added.append(annotation)
        stored = [row for row in removed if row.pk]
        change = Change(state.position, added, stored, done=done, save=token, effort=Effort.EDITED)
        # Text from which an annotation was removed is not suggested again, unless the removal is undone.
        if undoing:
            change.unreject = _uncovered(add, by=remove)
        else:
            change.reject = _uncovered(remove, by=add)
        write(workspace, [change])


def _built(given: Given, schema: Scheme, texts: Sequence[str]) -> Annotation:
    annotation = annotation_at(texts, given.place, schema.parse_class(given.type), schema.parse_fields(given.fields))
    if given.text is not None and given.text != annotation.text:
        covered = f"These offsets cover {annotation.text[:100]!r}, not {given.text[:100]!r}."
        raise ValidationError(f"{covered} They count code points from the start of the section.")
    return annotation


def _taken_from(
    existing: dict[tuple[Place, int], Annotation], given: Given, schema: Scheme, texts: Sequence[str]
) -> Annotation:
    if given.suggested:
        suggestion = _built(given, schema, texts)
        suggestion.origin = Origin.AUTOMATIC
        if suggestion.text and len(suggestion.text) == given.end - given.start:
            return suggestion
    elif row := existing.pop((given.place, schema.parse_class(given.type)), None):
        return row
    name = schema.class_names[schema.parse_class(given.type)]
    raise ValidationError(f"Section {given.section} has no {name} at {given.start}–{given.end} to remove.")


def _origin(new: Annotation, removed: Iterable[Annotation]) -> str:
    old = next((each for each in removed if overlap(each.place, new.place)), None)
    if old is None:
        return Origin.MANUAL
    unchanged = (old.place, old.entity_class_id, old.fields) == (new.place, new.entity_class_id, new.fields)
    return old.origin if unchanged else edited(old.origin)


def edited(origin: str) -> str:
    return Origin.SEMI_AUTOMATIC if origin == Origin.AUTOMATIC else origin


def _uncovered(annotations: Iterable[Given], by: Sequence[Given]) -> list[Place]:
    return [
        each.place
        for each in annotations
        if not any(other.section == each.section and other.start <= each.start <= each.end <= other.end for other in by)
    ]
