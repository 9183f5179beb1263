"""Writes annotations, and updates the counts that keep pages fast in a project of any size.

with writing_to(workspace):  # This is a transaction that holds the workspace's lock.
    ...  # Read, compare revisions and check the rules here, where nothing else can write.
    write(workspace, [Change(position, add=[...], remove=[...])])
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F

from common.chunks import chunks
from common.long_jobs import Lease
from curation import jobs
from curation.annotations.rules import SectionSpan, fold_case, is_whole_words
from curation.annotations.term_index import build_term_key
from curation.models import Annotation, ClassCount, DocumentState, Effort, LexiconEntry, Origin, Rejection, Workspace

_ROWS_AT_ONCE = 150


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
    place: SectionSpan,
    class_id: int,
    fields: dict[str, str] | None = None,
    origin: str = Origin.MANUAL,
) -> Annotation:
    """Build an unsaved annotation. The span is not checked here: the project's rules do that."""
    section, start, end = place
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
    growth = Counter(each.entity_class_id for each in added)
    growth.subtract(each.entity_class_id for each in removed)
    for class_id, more in growth.items():
        if more and not workspace.class_counts.filter(entity_class=class_id).update(count=F("count") + more):
            ClassCount.objects.create(workspace=workspace, entity_class_id=class_id, count=more)


def _get_lexicon_identity(each: Annotation | LexiconEntry) -> tuple[str, bool, int, str]:
    return each.term, each.fragment, each.entity_class_id, json.dumps(each.fields, sort_keys=True)


def _update_lexicon(workspace: Workspace, added: Iterable[Annotation], removed: Iterable[Annotation]) -> None:
    growth = Counter(_get_lexicon_identity(each) for each in added if each.origin == Origin.MANUAL)
    growth.subtract(_get_lexicon_identity(each) for each in removed if each.origin == Origin.MANUAL)
    keys = {meaning: build_term_key(meaning[0], fragment=meaning[1]) for meaning, more in growth.items() if more}
    known = {
        _get_lexicon_identity(entry): entry
        for some in chunks(sorted(set(keys.values())))
        for entry in workspace.lexicon.filter(key__in=some)
    }
    fresh, by_count = [], dict[int, list[int]]()
    for meaning, key in keys.items():
        term, fragment, class_id, fields = meaning
        if entry := known.get(meaning):
            by_count.setdefault(entry.count + growth[meaning], []).append(entry.pk)
        else:
            columns = {"key": key, "term": term, "fragment": fragment, "fields": json.loads(fields)}
            fresh.append(LexiconEntry(workspace=workspace, entity_class_id=class_id, count=growth[meaning], **columns))
    LexiconEntry.objects.bulk_create(fresh)
    for count, ids in by_count.items():
        for some in chunks(ids):
            if count:
                LexiconEntry.objects.filter(pk__in=some).update(count=count)
            else:
                LexiconEntry.objects.filter(pk__in=some).delete()


def _update_rejections(workspace: Workspace, changes: Sequence[DocumentChange]) -> None:
    lifted = {(change.position, place) for change in changes for place in change.unreject}
    for positions in chunks(sorted({position for position, _ in lifted})):
        rows = workspace.rejections.filter(position__in=positions)
        for ids in chunks([row.pk for row in rows if (row.position, row.place) in lifted]):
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
        for some in chunks([change.position for change in changes])
        for position, revision, done, effort in workspace.document_states.filter(position__in=some).values_list(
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
        if rows >= _ROWS_AT_ONCE:
            flush()
            rows = 0
    if pending:
        flush()
