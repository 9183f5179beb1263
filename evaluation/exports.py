"""The tables behind the figures, as CSV."""

import csv
from collections.abc import Callable, Iterator, Sequence
from typing import TextIO

from django.db.models import CharField, QuerySet, Value
from django.db.models.functions import Coalesce, Concat

from evaluation.performance.metrics import Scope, history
from evaluation.performance.reliability import length_of
from evaluation.tables import csv_cell
from scheduler.models import Incident, Request
from servers.models import Entry

Rows = Iterator[Sequence[object]]
_ROWS_PER_QUERY = 5000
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
}


def _requests(entries: QuerySet[Entry], scope: Scope) -> Rows:
    yield list(_REQUEST_COLUMNS)
    since, until = scope.period
    settled = Request.objects.filter(entry__in=entries, purpose__in=Request.MEASURED).exclude(outcome="")
    settled = settled.filter(planned_at__gte=since, planned_at__lt=until)
    if scope.phase:
        settled = settled.filter(occurrence__phase=scope.phase)
    queue = Concat(Value("queue:"), "occurrence__queue__dataset__slug", output_field=CharField())
    settled = settled.annotate(sender=Coalesce("occurrence__window__slug", queue, output_field=CharField()))
    fields = list(dict.fromkeys(_REQUEST_COLUMNS.values()))
    for stored in settled.order_by("planned_at", "pk").values(*fields).iterator(_ROWS_PER_QUERY):
        row = {column: stored[field] for column, field in _REQUEST_COLUMNS.items()}
        yield list(
            (row | {"documents": len(stored["documents"]), "document_ids": " ".join(stored["documents"])}).values()
        )


def _incidents(entries: QuerySet[Entry], scope: Scope) -> Rows:
    yield [
        "server",
        "cause",
        "label",
        "fault",
        "source",
        "provider",
        "first_at",
        "last_at",
        "count",
        "request",
        "detail",
    ]
    since, until = scope.period_in_phase
    during = Incident.objects.filter(entry__in=entries, last_at__gte=since, first_at__lt=until)
    for each in during.select_related("entry__server").order_by("first_at", "pk").iterator():
        what = [each.cause, each.explained.label, "platform" if each.ours else "server", each.source, each.provider]
        yield [each.entry.server.name, *what, each.first_at, each.last_at, each.count, each.sample_id, each.detail]


def _outages(entries: QuerySet[Entry], scope: Scope) -> Rows:
    yield ["server", "started_at", "ended_at", "duration", "cause"]
    names = dict(entries.order_by("server__name").values_list("pk", "server__name"))
    observed, outages = history(list(names))
    for id, name in names.items():
        for outage in outages[id]:
            if length_of(outage, observed[id], scope.period_in_phase):
                ended_at = outage.ends_at if outage.closed else None
                yield [name, outage.starts_at, ended_at, length_of(outage, observed[id]), outage.cause]


TABLES: dict[str, Callable[[QuerySet[Entry], Scope], Rows]] = {
    "requests": _requests,
    "incidents": _incidents,
    "outages": _outages,
}


def write_csv(table: str, entries: QuerySet[Entry], scope: Scope, out: TextIO) -> None:
    csv.writer(out, lineterminator="\n").writerows(map(csv_cell, row) for row in TABLES[table](entries, scope))
