"""Computes how an operation on all documents, or undoing it, changes the annotations of one document."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeGuard

from curation.annotations.rules import SectionSpan, fold_case, spans_overlap
from curation.annotations.store import build_annotation
from curation.editor.changes import get_origin_after_edit
from curation.editor.schema import ProjectSchema
from curation.editor.search import find_term
from curation.models import Annotation, Operation, Origin

_UNLABELLED = 0  # This class id marks text that could be suggested, which has no row.


class Diff(NamedTuple):
    """One annotation before and after an operation. None means that it does not exist."""

    before: Annotation | None
    after: Annotation | None


def is_stored(annotation: Annotation | None) -> TypeGuard[Annotation]:
    return annotation is not None and annotation.entity_class_id != _UNLABELLED


def plan_dismissal(
    operation: Operation, texts: Sequence[str], rows: Sequence[Annotation], rejected: Sequence[SectionSpan]
) -> Iterator[Diff]:
    """Treat every unannotated occurrence of the term as a suggestion to delete."""
    for place in find_term(operation.term, texts, within_words=operation.within_words):
        if place not in rejected and not any(spans_overlap(place, row.place) for row in rows):
            yield Diff(build_annotation(texts, place, _UNLABELLED), None)


def plan_operation(
    operation: Operation, texts: Sequence[str], rows: Sequence[Annotation], schema: ProjectSchema
) -> Iterator[Diff]:
    class_id = operation.entity_class_id or 0
    if operation.kind == Operation.Kind.ANNOTATE:
        made = {row.place for row in rows if row.entity_class_id == class_id}
        fields = _drop_deleted_fields(operation.fields, schema)
        for place in find_term(operation.term, texts, within_words=operation.within_words):
            if place not in made:
                yield Diff(None, build_annotation(texts, place, class_id, fields, Origin.SEMI_AUTOMATIC))
        return
    term = fold_case(operation.term)
    for row in rows:
        if row.term != term or operation.only_class_id not in (None, row.entity_class_id):
            continue
        if operation.kind == Operation.Kind.DELETE:
            yield Diff(row, None)
        elif row.entity_class_id != class_id:
            yield Diff(row, build_annotation(texts, row.place, class_id, row.fields, get_origin_after_edit(row.origin)))


def plan_undo(
    records: Sequence[Sequence[Any]], texts: Sequence[str], rows: Sequence[Annotation], schema: ProjectSchema
) -> Iterator[Diff]:
    """Reverse the recorded diffs, except where the annotation has changed since or its class was deleted."""
    existing = {(row.place, row.entity_class_id): row for row in rows}
    for record in records:
        before, after = (_restore_annotation(each, texts, schema) for each in record)
        row = existing.get((after.place, after.entity_class_id)) if after else None
        if after and not (row and _drop_deleted_fields(row.fields, schema) == after.fields):
            continue
        if not is_stored(before) or before.entity_class_id in schema.classes:
            yield Diff(row, before)


def filter_allowed(
    diffs: Sequence[Diff], texts: Sequence[str], rows: Sequence[Annotation], schema: ProjectSchema
) -> list[Diff]:
    existing, kept = list(rows), []
    for diff in diffs:
        others = [row for row in existing if row is not diff.before]
        if not (is_stored(diff.after) and schema.project.rules.find_violation(texts, diff.after, others)):
            existing = [*others, diff.after] if diff.after else others
            kept.append(diff)
    return kept


def serialize_diff(diff: Diff) -> list[Any]:
    return [each and [*each.place, each.entity_class_id, each.fields, each.origin] for each in diff]


def _restore_annotation(record: Sequence[Any] | None, texts: Sequence[str], schema: ProjectSchema) -> Annotation | None:
    if record is None:
        return None
    section, start, end, class_id, fields, origin = record
    return build_annotation(
        texts, SectionSpan(section, start, end), class_id, _drop_deleted_fields(fields, schema), origin
    )


def _drop_deleted_fields(fields: dict[str, str], schema: ProjectSchema) -> dict[str, str]:
    return {key: value for key, value in fields.items() if key in schema.fields}
