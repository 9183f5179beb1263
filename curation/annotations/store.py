"""Reads and writes annotations, and updates the counts that keep pages fast in a project of any size.

with lock_workspace(workspace):  # This is a transaction that holds the workspace's lock.
    ...  # Read, compare revisions and check the rules here, where nothing else can write.
    write_changes(workspace, [DocumentChange(position, add=[...], remove=[...])])
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet, TextField
from django.db.models.functions import Cast

from common.chunks import chunks
from common.long_jobs import Lease
from curation import jobs
from curation.annotations.rules import AnnotationKey, SectionSpan, build_term_key, fold_case, is_whole_words
from curation.models import (
    Annotation,
    ClassCount,
    DocumentSpan,
    DocumentState,
    Effort,
    LexiconEntry,
    Origin,
    Project,
    ProjectDocument,
    Rejection,
    Workspace,
)

S = TypeVar("S", bound=DocumentSpan)
_ROWS_PER_TRANSACTION = 150


def read_batches(project: Project, size: int = 200, start: int = 0) -> Iterator[list[ProjectDocument]]:
    for first in range(start, project.size, size):
        documents = project.documents.filter(position__gte=first, position__lt=first + size)
        yield list(documents.select_related("document").order_by("position"))


def group_by_position(rows: QuerySet[S], batch: Sequence[ProjectDocument]) -> defaultdict[int, list[S]]:
    """Return the rows that belong to a batch's documents, by document position and in reading order."""
    found = defaultdict(list)
    within = rows.filter(position__range=(batch[0].position, batch[-1].position))
    for row in within.order_by("position", "section", "start", "-end", "pk"):
        found[row.position].append(row)
    return found


class AnnotationRow(msgspec.Struct, gc=False):
    """An annotation that is only read. A full text has thousands, which load several times quicker than models."""

    pk: int
    section: int
    start: int
    end: int
    text: str
    entity_class_id: int
    origin: str
    fields: dict[str, str]

    @property
    def span(self) -> SectionSpan:
        return SectionSpan(self.section, self.start, self.end)

    @property
    def key(self) -> AnnotationKey:
        return self.span, self.entity_class_id


def read_annotations(workspace: Workspace, position: int) -> list[AnnotationRow]:
    columns = AnnotationRow.__struct_fields__[:-1]
    rows = workspace.annotations.filter(position=position).values_list(*columns, Cast("fields", TextField()))
    return [AnnotationRow(*row[:-1], msgspec.json.decode(row[-1])) for row in rows]  # type: ignore[call-arg]


class WorkspaceFrozen(ValidationError):
    def __init__(self) -> None:
        super().__init__("This round is not open, so its annotations cannot change.")


@dataclass
class DocumentChange:
    """A change to one document. To edit an annotation, remove its row and add another."""

    position: int
    add: Sequence[Annotation] = ()  # unsaved rows
    remove: Sequence[Annotation] = ()  # as read under the lock
    reject: Sequence[SectionSpan] = ()  # spans in which nothing is to be suggested again
    unreject: Sequence[SectionSpan] = ()
    done: bool | None = None
    save: str = ""  # the client's token, which is stored as `DocumentState.last_save`
    effort: Effort = Effort.NONE  # the annotator's effort; NONE for a change made by a job


def build_annotation(
    texts: Sequence[str],
    span: SectionSpan,
    class_id: int,
    fields: dict[str, str] | None = None,
    origin: str = Origin.MANUAL,
) -> Annotation:
    """Build an unsaved annotation. The span is not checked here: the project's rules do that."""
    section, start, end = span
    text = texts[section] if 0 <= section < len(texts) and 0 <= start < end else ""
    return Annotation(
        section=section,
        start=start,
        end=end,
        text=text[start:end],
        term=fold_case(text[start:end]),
        fragment=not is_whole_words(text, start, end),
        entity_class_id=class_id,
        fields={key: value for key, value in (fields or {}).items() if value},
        origin=origin,
    )


@contextmanager
def lock_workspace(workspace: Workspace) -> Iterator[None]:
    """Lock a writable workspace, or raise `WorkspaceFrozen`. Closing a round waits for this lock too."""
    with transaction.atomic():
        if not Workspace.objects.filter(pk=workspace.pk, writable=True).update(revision=F("revision") + 1):
            raise WorkspaceFrozen
        yield


def write_changes(workspace: Workspace, changes: Sequence[DocumentChange]) -> dict[int, DocumentState]:
    """Store one change for each document, without checking the rules. The caller must hold the workspace's lock."""
    added = [each for change in changes for each in change.add]
    removed = [each for change in changes for each in change.remove]
    for change in changes:
        for annotation in change.add:
            annotation.workspace_id, annotation.position = workspace.pk, change.position
    for ids in chunks([each.pk for each in removed]):
        if workspace.annotations.filter(pk__in=ids).delete()[0] != len(ids):
            raise ValueError("An annotation to remove is not in the workspace.")
    Annotation.objects.bulk_create(added)
    _update_class_counts(workspace, added, removed)
    _update_lexicon(workspace, added, removed)
    _update_rejections(workspace, changes)
    return _update_document_states(workspace, changes)


def _update_class_counts(workspace: Workspace, added: Iterable[Annotation], removed: Iterable[Annotation]) -> None:
    differences = Counter(each.entity_class_id for each in added)
    differences.subtract(each.entity_class_id for each in removed)
    for class_id, difference in differences.items():
        stored = workspace.class_counts.filter(entity_class=class_id)
        if difference and not stored.update(count=F("count") + difference):
            ClassCount.objects.create(workspace=workspace, entity_class_id=class_id, count=difference)


def _get_lexicon_identity(each: Annotation | LexiconEntry) -> tuple[str, bool, int, str]:
    return each.term, each.fragment, each.entity_class_id, json.dumps(each.fields, sort_keys=True)


def _update_lexicon(workspace: Workspace, added: Iterable[Annotation], removed: Iterable[Annotation]) -> None:
    differences = Counter(_get_lexicon_identity(each) for each in added if each.origin == Origin.MANUAL)
    differences.subtract(_get_lexicon_identity(each) for each in removed if each.origin == Origin.MANUAL)
    keys = {
        identity: build_term_key(identity[0], fragment=identity[1])
        for identity, difference in differences.items()
        if difference
    }
    known = {
        _get_lexicon_identity(entry): entry
        for chunk in chunks(sorted(set(keys.values())))
        for entry in workspace.lexicon.filter(key__in=chunk)
    }
    new_entries, by_count = [], dict[int, list[int]]()
    for identity, key in keys.items():
        term, fragment, class_id, fields = identity
        if entry := known.get(identity):
            by_count.setdefault(entry.count + differences[identity], []).append(entry.pk)
        else:
            columns = {"key": key, "term": term, "fragment": fragment, "fields": json.loads(fields)}
            new_entries.append(
                LexiconEntry(workspace=workspace, entity_class_id=class_id, count=differences[identity], **columns)
            )
    LexiconEntry.objects.bulk_create(new_entries)
    for count, ids in by_count.items():
        for chunk in chunks(ids):
            if count:
                LexiconEntry.objects.filter(pk__in=chunk).update(count=count)
            else:
                LexiconEntry.objects.filter(pk__in=chunk).delete()


def _update_rejections(workspace: Workspace, changes: Sequence[DocumentChange]) -> None:
    withdrawn = {(change.position, span) for change in changes for span in change.unreject}
    for positions in chunks(sorted({position for position, _ in withdrawn})):
        rows = workspace.rejections.filter(position__in=positions)
        for ids in chunks([row.pk for row in rows if (row.position, row.span) in withdrawn]):
            Rejection.objects.filter(pk__in=ids).delete()
    rejections = [
        Rejection(workspace=workspace, position=change.position, section=section, start=start, end=end)
        for change in changes
        for section, start, end in change.reject
    ]
    Rejection.objects.bulk_create(rejections, ignore_conflicts=True)


def _update_document_states(workspace: Workspace, changes: Sequence[DocumentChange]) -> dict[int, DocumentState]:
    before = {
        position: (revision, done, effort)
        for chunk in chunks([change.position for change in changes])
        for position, revision, done, effort in workspace.document_states.filter(position__in=chunk).values_list(
            "position", "revision", "done", "effort"
        )
    }
    states, newly_done = {}, 0
    for change in changes:
        revision, was_done, effort = before.get(change.position, (0, False, Effort.NONE))
        done = was_done if change.done is None else change.done
        newly_done += done - was_done
        states[change.position] = DocumentState(
            workspace=workspace,
            position=change.position,
            revision=revision + 1,
            done=done,
            effort=max(effort, change.effort),
            last_save=change.save,
        )
    DocumentState.objects.bulk_create(
        states.values(),
        update_conflicts=True,
        unique_fields=["workspace", "position"],
        update_fields=["revision", "done", "effort", "last_save"],
    )
    if newly_done:
        Workspace.objects.filter(pk=workspace.pk).update(documents_done=F("documents_done") + newly_done)
    return states


def write_in_batches(workspace: Workspace, changes: Iterable[DocumentChange], lease: Lease) -> None:
    """Write a job's changes in short transactions. No document is split between two, so the job can resume."""
    pending: list[DocumentChange] = []
    rows = 0

    def flush() -> None:
        with jobs.job_transaction(lease):
            Workspace.objects.filter(pk=workspace.pk).update(revision=F("revision") + 1)
            write_changes(workspace, pending)
        pending.clear()

    for change in changes:
        pending.append(change)
        rows += 1 + len(change.add) + len(change.reject)
        if rows >= _ROWS_PER_TRANSACTION:
            flush()
            rows = 0
    if pending:
        flush()
