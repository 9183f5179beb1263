"""The stages of a recount that judge final requests again, after a period was declared or withdrawn."""

from collections import defaultdict
from datetime import datetime
from itertools import takewhile

import msgspec
from django.db.models import Prefetch, Q, QuerySet
from django.utils import timezone

from evaluation.models import Recount
from evaluation.performance.recount.batches import Step
from scheduler.models import Outcome, Request, Response, Watch
from scheduler.results.annotations import annotations_of
from scheduler.results.canaries import follow_requests
from scheduler.results.gaps import gaps_since
from scheduler.results.outcomes import Judgement, judge, read_pauses
from scheduler.results.sent_texts import texts_sent
from textmining.http.causes import DECLARED
from textmining.measurement.limits import LONGEST_OPEN

VOIDED_AT_ONCE = 400
# This batch is smaller, because each restored request needs its own update.
RESTORED_AT_ONCE = 50
_UNANSWERED = {"received_at": None, "response_time": None, "annotations": None, "flagged": None}


def fix_bounds(recount: Recount) -> Step:
    """Extend the period back to the requests that were open when it began, and end it no later than now."""
    since, until = recount.since, min(recount.until, timezone.now())
    if recount.gap:
        before = _measured(recount).filter(planned_at__range=(since - LONGEST_OPEN, since))
        still_open = Q(deadline_at__gte=since) | Q(exchange_ended_at__gte=since) | Q(outcome="")
        since = before.filter(still_open).values_list("planned_at", flat=True).first() or since

    def write() -> None:
        Recount.objects.filter(pk=recount.pk).update(since=since, until=until)

    return Step(write)


def rejudge(recount: Recount) -> Step | None:
    if recount.gap is None or (watermark := Watch.watermark()) is None:
        return Step()
    at, id = msgspec.convert(recount.bookmark, tuple[datetime, int]) if recount.bookmark else (recount.since, 0)
    waiting = _measured(recount).filter(planned_at__range=(at, recount.until)).exclude(planned_at=at, pk__lte=id)
    restoring = recount.gap.withdrawn_at is not None
    responses = Prefetch(
        "responses", Response.objects.all() if restoring else Response.objects.defer("compressed_body")
    )
    limit = RESTORED_AT_ONCE if restoring else VOIDED_AT_ONCE
    if not (requests := list(waiting.select_related("version").prefetch_related(responses)[:limit])):
        return Step()
    # Wait for an open request: a finalizer that started before the declaration may be about to save it.
    requests = list(takewhile(lambda request: request.outcome, requests))
    if not requests:
        return None
    read_pauses(requests)
    # Only declared periods matter here. A request that is void through our own fault stays void.
    gaps, changed = [gap for gap in gaps_since(at) if gap.challenge_id], {}
    for request in requests:
        if request.outcome != Outcome.VOID or request.reason in DECLARED:
            new = judge(request, list(request.responses.all()), gaps, (), max(watermark, timezone.now()))
            if new and (new.cause or "") != request.reason and DECLARED & {new.cause, request.reason}:
                changed[request] = new
    updates = _updates(changed)

    def write() -> None:
        for ids, conclusions in updates:
            Request.objects.filter(pk__in=ids).update(**conclusions)
        follow_requests([request.pk for request in changed])

    return Step(write, (requests[-1].planned_at, requests[-1].pk))


def _measured(recount: Recount) -> QuerySet[Request]:
    return recount.entry.requests.filter(purpose__in=Request.MEASURED).order_by("planned_at", "pk")


def _updates(changed: dict[Request, Judgement]) -> list[tuple[list[int], dict[str, object]]]:
    texts = texts_sent([request for request, new in changed.items() if new.answer])
    alike: dict[tuple[tuple[str, object], ...], list[int]] = defaultdict(list)
    for request, new in changed.items():
        conclusions: dict[str, object] = {"outcome": new.outcome, "reason": new.cause or "", **_UNANSWERED}
        if new.answer:
            annotations = annotations_of(request, new.answer, texts[request.pk])
            conclusions |= {"received_at": new.answer.received_at, "response_time": new.response_time}
            conclusions |= {"annotations": len(annotations), "flagged": sum(bool(each.doubt) for each in annotations)}
        alike[tuple(conclusions.items())].append(request.pk)
    return [(ids, dict(conclusions)) for conclusions, ids in alike.items()]
