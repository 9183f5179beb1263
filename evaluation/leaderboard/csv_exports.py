"""Exports the requests, incidents and outages of a challenge as CSV."""

import csv
import heapq
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, TextIO

from django.db.models import CharField, QuerySet, Value
from django.db.models.functions import Coalesce, Concat

from challenges.access import is_organizer_of
from challenges.models import User
from common import tables
from common.chunks import chunks
from common.tables import BOM, format_csv_cell
from evaluation.performance.metrics import Scope, list_outages
from scheduler.access import requests_visible_to
from scheduler.models import Incident, Request
from scheduler.probes.resends import was_attempted
from scheduler.runtime.worker_calls import stream_from_worker
from servers.models import Entry
from textmining.progress import track

Rows = Iterator[Sequence[object]]
_ROWS_AT_ONCE = 500
_INCIDENT_COLUMNS = "server cause label fault source provider first_at last_at count request detail"
_REQUEST_COLUMNS = {
    "id": "pk",
    "server": "entry__server__name",
    "window": "sender",
    **{name: name for name in ("provider", "planned_at", "sent_at", "received_at", "outcome", "reason")},
    "response_time": "response_time",
    "documents": "documents",
    "bytes": "size",
    "annotations": "annotations",
    "flagged": "flagged",
    "document_ids": "documents",
    "fetch_wait": "fetch_wait",
}


def _list_requests(entries: QuerySet[Entry], scope: Scope, user: User | None) -> Rows:
    yield list(_REQUEST_COLUMNS)
    since, until = scope.period
    visible = requests_visible_to(user) if user else Request.objects.all()
    final = visible.filter(purpose__in=Request.MEASURED, planned_at__lt=until).exclude(outcome="")
    if scope.phase:
        final = final.filter(occurrence__phase=scope.phase)
    queue = Concat(Value("queue:"), "occurrence__queue__dataset__slug", output_field=CharField())
    final = final.annotate(sender=Coalesce("occurrence__window__slug", queue, output_field=CharField()))
    rows = final.values_list("purpose", *dict.fromkeys(_REQUEST_COLUMNS.values()), named=True)
    challenges = {entry.challenge for entry in entries}
    sees_unsent = user is None or all(is_organizer_of(user, challenge) for challenge in challenges)
    by_entry = [_read_in_planned_order(rows.filter(entry=entry), since) for entry in entries]
    for stored in heapq.merge(*by_entry, key=attrgetter("planned_at", "pk")):
        row = {column: getattr(stored, field) for column, field in _REQUEST_COLUMNS.items()}
        ids = stored.documents if sees_unsent or was_attempted(stored) else []
        yield list((row | {"documents": len(stored.documents), "document_ids": " ".join(ids)}).values())


def _read_in_planned_order(rows: QuerySet[Request, Any], since: datetime) -> Iterator[Any]:
    """Read one entry's rows in batches along its index, so that no query stays open while a slow client reads."""
    rows, at, id = rows.order_by("planned_at", "pk"), since, 0
    while found := list(rows.filter(planned_at__gte=at).exclude(planned_at=at, pk__lte=id)[:_ROWS_AT_ONCE]):
        yield from found
        at, id = found[-1].planned_at, found[-1].pk


def _list_incidents(entries: QuerySet[Entry], scope: Scope, user: User | None) -> Rows:
    yield _INCIDENT_COLUMNS.split()
    since, until = scope.period_in_phase
    during = Incident.objects.filter(entry__in=entries, last_at__gte=since, first_at__lt=until)
    for ids in chunks(list(during.order_by("first_at", "pk").values_list("pk", flat=True)), _ROWS_AT_ONCE):
        for each in Incident.objects.filter(pk__in=ids).select_related("entry__server").order_by("first_at", "pk"):
            what = [each.cause, each.explained.label, "platform" if each.ours else "server", each.source, each.provider]
            yield [each.entry.server.name, *what, each.first_at, each.last_at, each.count, each.sample_id, each.detail]


def _list_outages(entries: QuerySet[Entry], scope: Scope, user: User | None) -> Rows:
    yield ["server", "started_at", "ended_at", "duration", "cause"]
    for row in list_outages(list(entries.select_related("server").order_by("server__name")), scope):
        yield [row["name"], row["started_at"], row["ended_at"], row["duration"], row["cause"]]


TABLES: dict[str, Callable[[QuerySet[Entry], Scope, User | None], Rows]] = {
    "requests": _list_requests,
    "incidents": _list_incidents,
    "outages": _list_outages,
}


def write_csv(table: str, entries: QuerySet[Entry], scope: Scope, out: TextIO) -> None:
    rows = track(TABLES[table](entries, scope, None), "Writing rows")
    csv.writer(out, lineterminator="\n").writerows(map(format_csv_cell, row) for row in rows)


@stream_from_worker
def stream_csv(table: str, entry_ids: list[int], scope: Scope, user: User) -> Iterator[str]:
    """Yield the CSV in pieces, with only what this user may see. The caller checks the entries."""
    yield BOM
    for batch in chunks(TABLES[table](Entry.objects.filter(pk__in=entry_ids), scope, user), _ROWS_AT_ONCE):
        yield tables.write_csv(batch)
