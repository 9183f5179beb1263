"""What an operation, or undoing it, makes of one document's annotations."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeGuard

from curation.annotations.rules import Place, fold, overlap
from curation.annotations.store import annotation_at
from curation.editor.changes import edited
from curation.editor.schema import Scheme
from curation.editor.search import places_of
from curation.models import Annotation, Operation, Origin

_UNLABELLED = 0  # as a class: text that could be suggested, which has no row


class Swap(NamedTuple):
    before: Annotation | None
    after: Annotation | None


def is_stored(annotation: Annotation | None) -> TypeGuard[Annotation]:
    return annotation is not None and annotation.entity_class_id != _UNLABELLED


def dismissing(
    operation: Operation, texts: Sequence[str], rows: Sequence[Annotation], rejected: Sequence[Place]
) -> Iterator[Swap]:
    """Every unlabelled occurrence is deleted as a suggestion would be."""
    for place in places_of(operation.term, texts, within_words=operation.within_words):
        if place not in rejected and not any(overlap(place, row.place) for row in rows):
            yield Swap(annotation_at(texts, place, _UNLABELLED), None)


def wanted_by(operation: Operation, texts: Sequence[str], rows: Sequence[Annotation], scheme: Scheme) -> Iterator[Swap]:
    class_id = operation.entity_class_id or 0
    if operation.kind == Operation.Kind.ANNOTATE:
        made = {row.place for row in rows if row.entity_class_id == class_id}
        fields = _surviving(operation.fields, scheme)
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
    records: Sequence[Sequence[Any]], texts: Sequence[str], rows: Sequence[Annotation], scheme: Scheme
) -> Iterator[Swap]:
    """Passes over an annotation that has been changed since, and one whose class is gone."""
    standing = {(row.place, row.entity_class_id): row for row in rows}
    for record in records:
        before, after = (_revived(each, texts, scheme) for each in record)
        row = standing.get((after.place, after.entity_class_id)) if after else None
        if after and not (row and _surviving(row.fields, scheme) == after.fields):
            continue
        if not is_stored(before) or before.entity_class_id in scheme.classes:
            yield Swap(row, before)


def allowed(swaps: Sequence[Swap], texts: Sequence[str], rows: Sequence[Annotation], scheme: Scheme) -> list[Swap]:
    standing, kept = list(rows), []
    for swap in swaps:
        others = [row for row in standing if row is not swap.before]
        if not (is_stored(swap.after) and scheme.project.rules.objection(texts, swap.after, others)):
            standing = [*others, swap.after] if swap.after else others
            kept.append(swap)
    return kept


def recorded(swap: Swap) -> list[Any]:
    return [each and [*each.place, each.entity_class_id, each.fields, each.origin] for each in swap]


def _revived(record: Sequence[Any] | None, texts: Sequence[str], scheme: Scheme) -> Annotation | None:
    if record is None:
        return None
    section, start, end, class_id, fields, origin = record
    return annotation_at(texts, Place(section, start, end), class_id, _surviving(fields, scheme), origin)


def _surviving(fields: dict[str, str], scheme: Scheme) -> dict[str, str]:
    return {key: value for key, value in fields.items() if key in scheme.fields}
