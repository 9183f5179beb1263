"""The periodic job of live scoring. It reads new outcomes and scores them, and queues a long job for large entries."""

import time
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from challenges.models import Phase
from common.long_jobs import Runner, State
from documents.models import Dataset
from evaluation.live import first_attempts
from evaluation.live.models import LiveScore, LiveScoringJob, ScoringCursor, VoidDocument
from evaluation.live.parts import ScoringPlan, get_datasets_with_gold, hash_scoring_rules
from evaluation.live.resends import resend_void_documents
from evaluation.live.score_store import MIN_PAUSE, RETRY_AFTER, score_or_log
from scheduler.models import Gap, Outcome, Watermark
from servers.models import Entry
from textmining.measurement.limits import MAX_LATENESS

SECONDS_PER_RUN = 1.0
# Scoring 500 outcomes takes a third of a second, and starting a process takes over one. But scoring thousands here
# would hold up the other periodic jobs for seconds.
MAX_OUTCOMES_SCORED_INLINE = 500
RUNNER = Runner(LiveScoringJob, "evaluation.live.score_store.score_awaiting", at_once=1)


def update_live_scores(seconds: float = SECONDS_PER_RUN, *, throttle: bool = True) -> None:
    """Work for about this many seconds. With `throttle`, pause between an entry's scorings."""
    gold: dict[int, list[Dataset]] = defaultdict(list)
    for dataset in get_datasets_with_gold():
        gold[dataset.task.challenge_id].append(dataset)
    if not gold or (watermark := Watermark.read()) is None:
        return
    # The planner may still add a request this far back.
    until = watermark - MAX_LATENESS
    # Read these before the entries. A period is saved with its recounts, so we then see those too.
    periods = list(Gap.objects.filter(challenge__in=gold).order_by("pk"))
    plans: dict[int, ScoringPlan] = {}
    awaiting, now = False, timezone.now()
    entries = list(_get_entries(gold, until))
    # Do this before scoring, which may take a while.
    for entry in entries:
        if getattr(entry, "has_void", False) and not entry.scoring_cursor.catching_up:
            resend_void_documents(entry.scoring_cursor)
    stop_at = time.monotonic() + seconds
    for entry in entries:
        datasets, challenge = gold[entry.challenge_id], entry.challenge_id
        if (cursor := getattr(entry, "scoring_cursor", None)) is None:
            cursor, _ = ScoringCursor.objects.get_or_create({"planned_at": first_attempts.EVER}, entry=entry)
        own = [period for period in periods if period.challenge_id == challenge]
        corpora = {dataset.corpus_id for dataset in datasets}
        is_outdated = cursor.catching_up or first_attempts.find_outdated_since(cursor, corpora, own) is not None
        is_urgent = is_outdated or cursor.scored_basis != hash_scoring_rules(datasets)
        has_new_outcomes = bool(getattr(entry, "next_outcome", "")) or cursor.revision != cursor.scored_revision
        is_due = not throttle or cursor.rests_until is None or cursor.rests_until <= now
        must_wait = (
            getattr(entry, "is_recounting", False) or cursor.awaits_job or (cursor.retry_at and now < cursor.retry_at)
        )
        if (is_urgent or (has_new_outcomes and is_due)) and not must_wait and time.monotonic() < stop_at:
            plans[challenge] = plans.get(challenge) or ScoringPlan(challenge)
            # Score even when the time is up, or a busy machine would never get to scoring.
            if _read_new_outcomes(cursor, corpora, own, until, stop_at):
                _score(cursor, plans[challenge])
        awaiting |= cursor.awaits_job
    if awaiting:
        _queue_job()


def _get_entries(challenges: Iterable[int], until: datetime) -> QuerySet[Entry]:
    """Return the approved entries, those that have waited longest first."""
    following = first_attempts.get_unread_requests().filter(planned_at__lt=until)
    void_documents = VoidDocument.objects.filter(entry=OuterRef("pk"), phase__in=Phase.unclosed(timezone.now()))
    recounts = Entry.objects.filter(pk=OuterRef("pk"), recounts__gap__isnull=False)
    entries = Entry.objects.filter(challenge__in=challenges, approved_at__isnull=False).select_related("scoring_cursor")
    return entries.annotate(
        next_outcome=Subquery(following.order_by("planned_at", "pk").values("outcome")[:1]),
        is_recounting=Exists(recounts),
        has_void=Exists(void_documents) | Exists(first_attempts.get_unread_requests().filter(outcome=Outcome.VOID)),
    ).order_by(F("scoring_cursor__rests_until").asc(nulls_first=True), "pk")


def _read_new_outcomes(
    cursor: ScoringCursor, corpora: set[int], periods: list[Gap], until: datetime, stop_at: float
) -> bool:
    """Return whether the cursor has reached the last final request."""
    while (since := first_attempts.find_outdated_since(cursor, corpora, periods)) is not None:
        if not first_attempts.rewind(cursor, since, corpora, periods) or time.monotonic() > stop_at:
            return False
    while (step := first_attempts.advance(cursor, until)) is first_attempts.ScanProgress.MORE:
        if time.monotonic() > stop_at:
            return False
    return step is first_attempts.ScanProgress.END


def _score(cursor: ScoringCursor, plan: ScoringPlan) -> None:
    unchanged = ScoringCursor.objects.filter(pk=cursor.pk, steps=cursor.steps)
    if (cursor.scored_revision, cursor.scored_basis, cursor.catching_up) == (cursor.revision, plan.basis, False):
        unchanged.update(rests_until=timezone.now() + timedelta(seconds=MIN_PAUSE))
    elif cursor.entry.first_outcomes.all()[MAX_OUTCOMES_SCORED_INLINE:].exists():
        cursor.awaits_job = bool(unchanged.update(awaits_job=True))
    else:
        score_or_log(cursor, plan)


def _queue_job() -> None:
    """Queue a job unless one is pending. After a failed job, such as one that ran out of memory, wait a while."""
    recent = Q(state=State.FAILED, finished_at__gt=timezone.now() - RETRY_AFTER)
    if not LiveScoringJob.objects.filter(recent | Q(state__in=LiveScoringJob.UNFINISHED)).exists():
        LiveScoringJob.objects.exclude(state__in=LiveScoringJob.UNFINISHED).delete()
        LiveScoringJob.objects.create()


def run_pending() -> None:
    """Do all the scoring that is due, in this process."""
    update_live_scores(timedelta.max.total_seconds(), throttle=False)
    RUNNER.run_waiting()


def queue_rescoring(entries: Iterable[Entry]) -> None:
    """Make the periodic job read and score these entries again, from their first request."""
    ScoringCursor.objects.filter(entry__in=entries).update(corpora=[], steps=F("steps") + 1)
    LiveScore.objects.filter(entry__in=entries).update(fingerprint="")
