"""A job's writes to a workspace that its annotator cannot write to, in transactions of a bounded size."""

from collections.abc import Iterable

from django.db.models import F

from common.long_jobs import Lease
from curation import jobs
from curation.annotations.store import Change, write
from curation.models import Workspace

_ROWS_AT_ONCE = 150


def fill(workspace: Workspace, changes: Iterable[Change], lease: Lease) -> None:
    """A document's change is whole or absent, so another attempt can tell where to carry on."""
    pending: list[Change] = []
    rows = 0

    def flush() -> None:
        with jobs.instalment(lease):
            Workspace.objects.filter(pk=workspace.pk).update(revision=F("revision") + 1)
            write(workspace, pending)
        pending.clear()

    for change in changes:
        pending.append(change)
        rows += 1 + len(change.add) + len(change.reject)
        if rows >= _ROWS_AT_ONCE:
            flush()
            rows = 0
    if pending:
        flush()
