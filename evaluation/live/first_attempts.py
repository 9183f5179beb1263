"""Finds the first outcome of each document at each server, by reading its requests in planned order.

A request is read only once, unless a period is voided or a corpus gets gold.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from enum import Enum, auto
from itertools import takewhile
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from common.chunks import chunks
from documents.models import CorpusMember, Document
from evaluation.live.models import FirstOutcome, ScoringCursor, VoidDocument
from scheduler.locks import breathe
from scheduler.models import Gap, Outcome, Request
from textmining.measurement.limits import LONGEST_OPEN

EVER = datetime(1970, 1, 1, tzinfo=UTC)
REQUESTS_AT_ONCE, DOCUMENTS_AT_ONCE = 2000, 900
Place = tuple[datetime, int]


class Step(Enum):
    MORE = auto()
    END = auto()  # There are no more requests, or the next one is still open.
    OVERTAKEN = auto()  # Another worker has moved the cursor.


class Walked(NamedTuple):
    planned_at: datetime
    pk: int
    outcome: str
    phase: int
    version: int
    provider: str
    documents: list[str]


class First(NamedTuple):
    """A document's first request at one version of a server. The fields make these sort in planned order."""

    planned_at: datetime
    request: int
    phase: int
    version: int
    document: int
    answered: bool


def window_requests() -> QuerySet[Request]:
    """Leave out the requests of queues, which are scored as runs."""
    return Request.objects.filter(purpose=Request.Purpose.WINDOW, occurrence__isnull=False)


def requests_after_trail() -> QuerySet[Request]:
    """Return the requests after an entry's cursor, as a subquery for a query of entries."""
    return window_requests().filter(
        Q(planned_at__gt=OuterRef("scoring_cursor__planned_at")) | Q(pk__gt=OuterRef("scoring_cursor__request")),
        entry=OuterRef("pk"),
        planned_at__gte=OuterRef("scoring_cursor__planned_at"),
    )


def requests_after(entry_id: int, place: Place, until: datetime) -> list[Walked]:
    """Read one batch. It has fewer requests if they have many documents each."""
    at, id = place
    following = window_requests().filter(entry=entry_id, planned_at__gte=at, planned_at__lt=until)
    columns = ("planned_at", "pk", "outcome", "occurrence__phase", "version", "provider", "documents")
    rows = following.exclude(planned_at=at, pk__lte=id).order_by("planned_at", "pk").values_list(*columns)
    batch, documents = [], 0
    for row in map(Walked._make, rows[:REQUESTS_AT_ONCE]):
        batch.append(row)
        if (documents := documents + len(row.documents)) >= REQUESTS_AT_ONCE:
            break
    return batch


def firsts_among(requests: Sequence[Walked], corpora: Collection[int]) -> list[First]:
    """Return the first request, void ones aside, of each document in these corpora. No canary is in a corpus."""
    counting = [each for each in requests if each.outcome not in ("", Outcome.VOID)]
    ids, found = document_ids(counting, corpora), dict[tuple[int, int, int], First]()
    for each in counting:
        for document in filter(None, (ids.get((each.provider, served)) for served in each.documents)):
            first = First(
                each.planned_at, each.pk, each.phase, each.version, document, each.outcome == Outcome.ANSWERED
            )
            found.setdefault(key_of(first), first)
    return list(found.values())


def key_of(first: First) -> tuple[int, int, int]:
    return first.phase, first.version, first.document


def document_ids(requests: Sequence[Walked], corpora: Collection[int]) -> dict[tuple[str, str], int]:
    """Return the ids of the requests' documents that are in these corpora, by provider and served id."""
    wanted, found = defaultdict(set), dict[tuple[str, str], int]()
    for request in requests:
        wanted[request.provider].update(request.documents)
    has_gold = Exists(CorpusMember.objects.filter(document=OuterRef("pk"), corpus__in=corpora))
    for provider, served_ids in wanted.items():
        for chunk in chunks(served_ids):
            documents = Document.objects.filter(has_gold, provider=provider, served_id__in=chunk)
            found |= {(provider, served): id for served, id in documents.values_list("served_id", "pk")}
    return found


def states_of(periods: Iterable[Gap]) -> dict[str, bool]:
    return {str(period.pk): period.withdrawn_at is not None for period in periods}


def outdated_from(cursor: ScoringCursor, corpora: Collection[int], periods: Sequence[Gap]) -> datetime | None:
    """Return the time from which the stored first outcomes may be wrong, or None if all are right."""
    if not set(corpora) <= set(cursor.corpora):
        return EVER
    states = states_of(periods)
    changed = [period.starts_at for period in periods if cursor.periods.get(str(period.pk)) != states[str(period.pk)]]
    return max(min(changed), EVER + LONGEST_OPEN) - LONGEST_OPEN if changed else None


def rewind(cursor: ScoringCursor, since: datetime, corpora: Collection[int], periods: Sequence[Gap]) -> bool:
    """Move the cursor back, and delete one batch of later outcomes. Return False if another worker moved it first."""
    outdated = FirstOutcome.objects.filter(entry=cursor.entry_id, planned_at__gte=since)
    ids = list(outdated.values_list("pk", flat=True)[:DOCUMENTS_AT_ONCE])
    values: dict[str, object] = {}
    if since <= cursor.planned_at:
        values = {"planned_at": since, "request": 0, "revision": cursor.revision + 1}
        values |= {"catching_up": True, "awaits_job": False}
    if len(ids) < DOCUMENTS_AT_ONCE:
        values |= {"corpora": sorted(corpora), "periods": states_of(periods)}
    with transaction.atomic():
        if moved := _move(cursor, values):
            FirstOutcome.objects.filter(pk__in=ids).delete()
    breathe()
    return moved


def advance(cursor: ScoringCursor, until: datetime) -> Step:
    """Store the first outcomes of one batch of requests. Stop at the first request that is still open."""
    requests = requests_after(cursor.entry_id, (cursor.planned_at, cursor.request), until)
    settled = list(takewhile(lambda request: request.outcome, requests))
    if not settled:
        return Step.END
    found = firsts_among(settled, cursor.corpora)
    stored = FirstOutcome.objects.filter(entry=cursor.entry_id).values_list("phase", "version", "document")
    documents = {first.document for first in found}
    known = {key for chunk in chunks(documents) for key in stored.filter(document__in=chunk)}
    rows = [_row(cursor, first) for first in found if key_of(first) not in known]
    void = _void_documents(cursor, settled)
    place = {"planned_at": settled[-1].planned_at, "request": settled[-1].pk}
    with transaction.atomic():
        if moved := _move(cursor, place | {"revision": cursor.revision + bool(rows)}):
            FirstOutcome.objects.bulk_create(rows)
            VoidDocument.objects.bulk_create(void, ignore_conflicts=True)
            counted = stored.filter(phase=OuterRef("phase"), document=OuterRef("document"))
            VoidDocument.objects.filter(Exists(counted), entry=cursor.entry_id).delete()
    breathe()
    is_full = max(len(settled), sum(len(each.documents) for each in settled)) >= REQUESTS_AT_ONCE
    if not moved:
        return Step.OVERTAKEN
    return Step.MORE if is_full else Step.END


def _void_documents(cursor: ScoringCursor, requests: Sequence[Walked]) -> list[VoidDocument]:
    void = [request for request in requests if request.outcome == Outcome.VOID]
    ids = document_ids(void, cursor.corpora)
    return [
        VoidDocument(entry_id=cursor.entry_id, phase_id=request.phase, document_id=ids[request.provider, served])
        for request in void
        for served in request.documents
        if (request.provider, served) in ids
    ]


def _row(cursor: ScoringCursor, first: First) -> FirstOutcome:
    keys = {"phase_id": first.phase, "version_id": first.version, "document_id": first.document}
    facts = {"request": first.request, "planned_at": first.planned_at, "answered": first.answered}
    return FirstOutcome(entry_id=cursor.entry_id, revision=cursor.revision + 1, **keys, **facts)


def _move(cursor: ScoringCursor, values: dict[str, object]) -> bool:
    """Update the cursor. Return False if another worker did so first."""
    if not ScoringCursor.objects.filter(pk=cursor.pk, steps=cursor.steps).update(steps=F("steps") + 1, **values):
        return False
    for name, value in (values | {"steps": cursor.steps + 1}).items():
        setattr(cursor, name, value)
    return True


def stored_firsts(entry_id: int) -> list[First]:
    return sorted(map(First._make, FirstOutcome.objects.filter(entry=entry_id).values_list(*First._fields)))


def firsts_from(
    entry_id: int, known: Iterable[First], place: Place, until: datetime, corpora: Collection[int]
) -> list[First]:
    """Return the known first attempts and those after `place`, without storing any. Open requests are skipped."""
    found = {key_of(first): first for first in known}
    while requests := requests_after(entry_id, place, until):
        for first in firsts_among(requests, corpora):
            found.setdefault(key_of(first), first)
        place = requests[-1].planned_at, requests[-1].pk
    return sorted(found.values())
