"""Computes how an operation on all documents, or undoing it, changes the annotations of one document."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeGuard

from curation.annotations.rules import Place, fold, overlap
from curation.annotations.store import annotation_at
from curation.editor.changes import edited
from curation.editor.schema import Scheme
from curation.editor.search import places_of
from curation.models import Annotation, Operation, Origin

_UNLABELLED = 0  # This class id marks text that could be suggested, which has no row.


class Swap(NamedTuple):
    """One annotation before and after an operation. None means that it does not exist."""

    before: Annotation | None
    after: Annotation | None


def is_stored(annotation: Annotation | None) -> TypeGuard[Annotation]:
    return annotation is not None and annotation.entity_class_id != _UNLABELLED


def dismissing(
    operation: Operation, texts: Sequence[str], rows: Sequence[Annotation], rejected: Sequence[Place]
) -> Iterator[Swap]:
    """Treat every unannotated occurrence of the term as a suggestion to delete."""
    for place in places_of(operation.term, texts, within_words=operation.within_words):
        if place not in rejected and not any(overlap(place, row.place) for row in rows):
            yield Swap(annotation_at(texts, place, _UNLABELLED), None)


def wanted_by(operation: Operation, texts: Sequence[str], rows: Sequence[Annotation], schema: Scheme) -> Iterator[Swap]:
    class_id = operation.entity_class_id or 0
    if operation.kind == Operation.Kind.ANNOTATE:
        made = {row.place for row in rows if row.entity_class_id == class_id}
        fields = _surviving(operation.fields, schema)
        for place in places_of(operation.term, texts, within_words=operation.within_words):
            if place not in made:
                yield Swap(None, annotation_at(texts, place, class_id, fields, Origin.SEMI_AUTOMATIC))
        return
    term = fold(operation.term)
    for row in rows:
        if row.term != term or operation.only_class_id not in (None, row.entity_class_id):
            continue
        if operation.kind == Operation.Kind.DELETE:
            yield Swap(row, None)
        elif row.entity_class_id != class_id:
            yield Swap(row, annotation_at(texts, row.place, class_id, row.fields, edited(row.origin)))


def reversing(
    records: Sequence[Sequence[Any]], texts: Sequence[str], rows: Sequence[Annotation], schema: Scheme
) -> Iterator[Swap]:
    """Reverse the recorded diffs, except where the annotation has changed since or its class was deleted."""
    existing = {(row.place, row.entity_class_id): row for row in rows}
    for record in records:
        before, after = (_revived(each, texts, schema) for each in record)
        row = existing.get((after.place, after.entity_class_id)) if after else None
        if after and not (row and _surviving(row.fields, schema) == after.fields):
            continue
        if not is_stored(before) or before.entity_class_id in schema.classes:
            yield Swap(row, before)


def allowed(diffs: Sequence[Swap], texts: Sequence[str], rows: Sequence[Annotation], schema: Scheme) -> list[Swap]:
    existing, kept = list(rows), []
    for diff in diffs:
        others = [row for row in existing if row is not diff.before]
        if not (is_stored(diff.after) and schema.project.rules.find_violation(texts, diff.after, others)):
            existing = [*others, diff.after] if diff.after else others
            kept.append(diff)
    return kept


def recorded(diff: Swap) -> list[Any]:
    return [each and [*each.place, each.entity_class_id, each.fields, each.origin] for each in diff]


def _revived(record: Sequence[Any] | None, texts: Sequence[str], schema: Scheme) -> Annotation | None:
    if record is None:
        return None
    section, start, end, class_id, fields, origin = record
    return annotation_at(texts, Place(section, start, end), class_id, _surviving(fields, schema), origin)


def _surviving(fields: dict[str, str], schema: Scheme) -> dict[str, str]:
    return {key: value for key, value in fields.items() if key in schema.fields}
