"""Annotates, reclassifies, deletes or dismisses a term in all of a workspace's documents.

An operation is counted, then applied, and may be undone and applied again. Each stage handles the documents in
batches, so no request or lock lasts long. The client calls `advance` until the stage ends. If the client leaves, a
periodic job finishes the stage.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone

from curation.annotations.rules import SectionSpan, fold_case, spans_overlap
from curation.annotations.store import DocumentChange, WorkspaceFrozen, lock_workspace, write_changes
from curation.editor import diffs
from curation.editor.schema import ProjectSchema
from curation.editor.search import find_term
from curation.models import Annotation, Effort, Operation, OperationStep, Workspace
from scheduler.locks import yield_write_lock

Kind, State = Operation.Kind, Operation.State
READ_AT_ONCE = 200  # So many documents are searched for the term before the lock is taken.
CHANGED_AT_ONCE = 40
REQUEST_SECONDS, SWEEP_SECONDS = 0.3, 0.1
ABANDONED_AFTER = timedelta(seconds=5)
PROPOSALS_KEPT = 10
_KINDS_THAT_SEARCH_TEXT = (Kind.ANNOTATE, Kind.DISMISS)  # The other kinds change only existing annotations.
_STATE_WHEN_FINISHED = {
    State.COUNTING.value: State.COUNTED,
    State.APPLYING.value: State.APPLIED,
    State.UNDOING.value: State.UNDONE,
}


def propose(
    workspace: Workspace,
    *,
    kind: str,
    term: str,
    type: str = "",
    only_type: str = "",
    fields: Mapping[str, str] | None = None,
    within_words: bool = False,
    by_id: bool = False,
) -> Operation:
    """Create an operation and start to count its changes. Nothing changes until it is applied."""
    if (kind in (Kind.DELETE, Kind.DISMISS)) == bool(type):
        raise ValidationError("Give `type` to annotate or reclassify. To delete one class only, give `only_type`.")
    if (only_type and kind in _KINDS_THAT_SEARCH_TEXT) or (fields and kind != Kind.ANNOTATE):
        raise ValidationError("`fields` is only for annotating, and `only_type` only for reclassifying or deleting.")
    with lock_workspace(workspace):
        schema = ProjectSchema(workspace.round.project_id, by_id=by_id)
        unused = workspace.operations.filter(state__in=Operation.PROPOSED).values_list("pk", flat=True)
        Operation.objects.filter(pk__in=list(unused[PROPOSALS_KEPT:])).delete()
        operation = workspace.operations.create(
            kind=kind,
            term=term,
            within_words=within_words,
            entity_class_id=schema.parse_class(type) if type else None,
            only_class_id=schema.parse_class(only_type) if only_type else None,
            fields=schema.parse_fields(fields or {}),
        )
    return advance(operation)


def apply(operation: Operation) -> Operation:
    return _begin(operation, State.APPLYING, after=(*Operation.PROPOSED, State.UNDONE))


def undo(operation: Operation) -> Operation:
    return _begin(operation, State.UNDOING, after=(State.APPLYING, State.APPLIED))


def _begin(operation: Operation, state: Operation.State, after: Sequence[str]) -> Operation:
    """Move the operation to `state` and advance it. A repeated call does not start it again."""
    with lock_workspace(operation.workspace):
        operation.refresh_from_db(fields=["state"])
        if operation.state in after:
            _update_operation(
                operation, Operation.objects.all(), state=state, position=0, annotations=0, documents=0, skipped=0
            )
        elif operation.state not in (state, _STATE_WHEN_FINISHED[state]):
            raise ValidationError(f"This operation is {operation.state}, so that cannot be done now.")
    return advance(operation)


def advance(operation: Operation, seconds: float | None = None) -> Operation:
    until = time.monotonic() + (REQUEST_SECONDS if seconds is None else seconds)
    operation.refresh_from_db(fields=["state", "position", "annotations", "documents", "skipped"])
    while operation.state in _STATE_WHEN_FINISHED:
        try:
            _process_batch(operation)
        except WorkspaceFrozen:
            _update_operation(operation, Operation.objects.filter(state__in=Operation.WRITING), state=State.STOPPED)
            break
        if time.monotonic() >= until:
            break
        if operation.state in Operation.WRITING:
            yield_write_lock()
    return operation


def finish_abandoned_operations() -> None:
    """Advance an operation that its client has left. `advanced_at` is put back, so the next run continues it."""
    left = Operation.objects.filter(state__in=Operation.WRITING, advanced_at__lt=timezone.now() - ABANDONED_AFTER)
    if operation := left.order_by("?").first():  # A random one, so that none waits for a longer one.
        advance(operation, SWEEP_SECONDS)
        Operation.objects.filter(pk=operation.pk).update(advanced_at=operation.advanced_at)


def _update_operation(operation: Operation, among: QuerySet[Operation], **values: Any) -> bool:
    moved = among.filter(pk=operation.pk).update(advanced_at=timezone.now(), **values)
    operation.refresh_from_db(fields=list(values))
    return bool(moved)


def _process_batch(operation: Operation) -> None:
    workspace, state = operation.workspace, operation.state
    unmoved = Operation.objects.filter(state=state, position=operation.position)
    texts, reached = _read_next_documents(operation)
    with nullcontext() if state == State.COUNTING else lock_workspace(workspace):
        schema = ProjectSchema(workspace.round.project_id)
        planned, skipped = _plan_batch(operation, texts, schema)
        claimed = _update_operation(
            operation,
            unmoved,
            state=state if reached < schema.project.size else _STATE_WHEN_FINISHED[state],
            position=reached,
            annotations=operation.annotations + sum(map(len, planned.values())),
            documents=operation.documents + len(planned),
            skipped=operation.skipped + skipped,
        )
        if claimed and state != State.COUNTING:
            _store(operation, planned, reached, undoing=state == State.UNDOING)


def _read_next_documents(operation: Operation) -> tuple[dict[int, list[str]], int]:
    """Return the texts of the next documents that the operation may change, and the position after them."""
    workspace, first = operation.workspace, operation.position
    project = workspace.round.project
    limit = READ_AT_ONCE if operation.state == State.COUNTING else CHANGED_AT_ONCE
    documents = project.documents.order_by("position").values_list("position", "document__sections")
    searching = operation.kind in _KINDS_THAT_SEARCH_TEXT and operation.state != State.UNDOING
    if searching:
        reached = min(first + READ_AT_ONCE, project.size)
        documents = documents.filter(position__gte=first, position__lt=reached)
    else:
        rows: QuerySet[Any] = workspace.annotations.filter(term=fold_case(operation.term))
        if operation.state == State.UNDOING:
            rows = operation.steps.all()
        later = rows.filter(position__gte=first).order_by("position").values_list("position", flat=True)
        positions = list(later.distinct()[:limit])
        reached = positions[-1] + 1 if len(positions) == limit else project.size
        documents = documents.filter(position__in=positions)
    found = {}
    for position, sections in documents:
        texts = [each["text"] for each in sections]
        if not searching or find_term(operation.term, texts, within_words=operation.within_words):
            found[position] = texts
            if len(found) == limit:
                return found, position + 1
    return found, reached


def _plan_batch(
    operation: Operation, texts: Mapping[int, list[str]], schema: ProjectSchema
) -> tuple[dict[int, list[diffs.Diff]], int]:
    rows = _load_overlapping(operation, texts)
    undoing = operation.state == State.UNDOING
    steps = dict(operation.steps.filter(position__in=list(texts)).values_list("position", "swaps")) if undoing else {}
    rejected = defaultdict(list)
    if operation.kind == Kind.DISMISS:
        for each in operation.workspace.rejections.filter(position__in=list(texts)):
            rejected[each.position].append(each.place)
    planned, skipped = {}, 0
    for position, its_texts in texts.items():
        document = (its_texts, rows[position], schema)
        if undoing:
            wanted = list(diffs.plan_undo(steps.get(position, ()), *document))
        elif operation.kind == Kind.DISMISS:
            wanted = list(diffs.plan_dismissal(operation, its_texts, rows[position], rejected[position]))
        else:
            wanted = list(diffs.plan_operation(operation, *document))
        if kept := diffs.filter_allowed(wanted, *document):
            planned[position] = kept
        skipped += len(steps.get(position, wanted)) - len(kept)
    return planned, skipped


def _load_overlapping(operation: Operation, texts: Mapping[int, list[str]]) -> dict[int, list[Annotation]]:
    """Load only the annotations that overlap the term. The others cannot matter, and are slow to load."""
    places = {position: find_term(operation.term, each, within_words=True) for position, each in texts.items()}
    spans = operation.workspace.annotations.filter(position__in=list(texts))
    ids = [
        pk
        for pk, position, *span in spans.values_list("pk", "position", *SectionSpan._fields)
        if any(spans_overlap(SectionSpan(*span), each) for each in places[position])
    ]
    rows = defaultdict(list)
    for row in Annotation.objects.in_bulk(ids).values():
        rows[row.position].append(row)
    return rows


def _store(operation: Operation, planned: Mapping[int, list[diffs.Diff]], reached: int, *, undoing: bool) -> None:
    changes = [
        DocumentChange(
            position,
            add=[after for _, after in made if diffs.is_stored(after)],
            remove=[before for before, _ in made if diffs.is_stored(before)],
            reject=[before.place for before, after in made if before and not after and not undoing],
            unreject=[after.place for before, after in made if after and not before and undoing],
            effort=Effort.SWEPT,
        )
        for position, made in planned.items()
    ]
    write_changes(operation.workspace, changes)
    if undoing:
        operation.steps.filter(position__lt=reached).delete()
    else:
        OperationStep.objects.bulk_create(
            OperationStep(operation=operation, position=position, swaps=[diffs.serialize_diff(each) for each in made])
            for position, made in planned.items()
        )


def describe(operation: Operation) -> str:
    term = f"“{operation.term}”" + (f" ({operation.only_class.name})" if operation.only_class else "")
    if operation.kind == Kind.DISMISS:
        return f"Stop suggesting {term}"
    if operation.entity_class is None:
        return f"Delete {term}"
    if operation.kind == Kind.RECLASSIFY:
        return f"Change {term} to {operation.entity_class.name}"
    return ", ".join([f"Annotate {term} as {operation.entity_class.name}", *operation.fields.values()])
