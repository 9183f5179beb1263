"""The sweep. It walks in short instalments and scores what is small; what is large goes to a process of its own."""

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
from evaluation.live.parts import Syllabus, basis_of, datasets_with_gold
from evaluation.live.resends import resend_void_documents
from evaluation.live.score_store import LEAST_REST, RETRY_AFTER, score_or_log
from scheduler.models import Gap, Outcome, Watch
from servers.models import Entry
from textmining.measurement.limits import MAX_LATENESS

SECONDS_PER_SWEEP = 1.0
MOST_SCORED_IN_A_SWEEP = 500  # first outcomes of one entry
LARGE = Runner(LiveScoringJob, "evaluation.live.score_store.score_awaiting")


def follow_quality(seconds: float = SECONDS_PER_SWEEP, *, resting: bool = True) -> None:
    """Without gold it makes one query; with gold and no new outcome, four."""
    gold: dict[int, list[Dataset]] = defaultdict(list)
    for dataset in datasets_with_gold():
        gold[dataset.task.challenge_id].append(dataset)
    if not gold or (watermark := Watch.watermark()) is None:
        return
    # The planner may still add a request this far back.
    until = watermark - MAX_LATENESS
    # Before the entries: a period is declared together with its recounts, so those are then seen too, or over.
    periods = list(Gap.objects.filter(challenge__in=gold).order_by("pk"))
    syllabuses: dict[int, Syllabus] = {}
    awaiting, now = False, timezone.now()
    entries = list(_entries(gold, until))
    # Before any scoring, which may take a while.
    for entry in entries:
        if getattr(entry, "has_void", False) and not entry.scoring_cursor.catching_up:
            resend_void_documents(entry.scoring_cursor)
    stop_at = time.monotonic() + seconds
    for entry in entries:
        datasets, challenge = gold[entry.challenge_id], entry.challenge_id
        cursor = getattr(entry, "scoring_cursor", None) or _new_trail(entry)
        own, corpora = (
            [each for each in periods if each.challenge_id == challenge],
            {each.corpus_id for each in datasets},
        )
        is_outdated = cursor.catching_up or first_attempts.outdated_from(cursor, corpora, own) is not None
        is_urgent = is_outdated or cursor.scored_basis != basis_of(datasets)
        has_news = bool(getattr(entry, "next_outcome", "")) or cursor.revision != cursor.scored_revision
        has_rested = not resting or cursor.rests_until is None or cursor.rests_until <= now
        is_held = (
            getattr(entry, "is_recounting", False) or cursor.awaits_job or (cursor.retry_at and now < cursor.retry_at)
        )
        if (is_urgent or (has_news and has_rested)) and not is_held and time.monotonic() < stop_at:
            syllabuses[challenge] = syllabuses.get(challenge) or Syllabus(challenge)
            # Once walked it is scored, whatever the time: or a busy machine would only ever walk.
            if _walk(cursor, corpora, own, until, stop_at):
                _score(cursor, syllabuses[challenge])
        awaiting |= cursor.awaits_job
    if awaiting:
        _order_job()
    if resting and (awaiting or LARGE.has_children):
        LARGE.tend()


def _entries(challenges: Iterable[int], until: datetime) -> QuerySet[Entry]:
    """Those that have waited longest come first."""
    following = first_attempts.requests_after_trail().filter(planned_at__lt=until)
    void_documents = VoidDocument.objects.filter(entry=OuterRef("pk"), phase__in=Phase.unclosed(timezone.now()))
    recounts = Entry.objects.filter(pk=OuterRef("pk"), recounts__gap__isnull=False)
    entries = Entry.objects.filter(challenge__in=challenges, approved_at__isnull=False).select_related("scoring_cursor")
    return entries.annotate(
        next_outcome=Subquery(following.order_by("planned_at", "pk").values("outcome")[:1]),
        is_recounting=Exists(recounts),
        has_void=Exists(void_documents) | Exists(first_attempts.requests_after_trail().filter(outcome=Outcome.VOID)),
    ).order_by(F("scoring_cursor__rests_until").asc(nulls_first=True), "pk")


def _new_trail(entry: Entry) -> ScoringCursor:
    return ScoringCursor.objects.get_or_create({"planned_at": first_attempts.EVER}, entry=entry)[0]


def _walk(cursor: ScoringCursor, corpora: set[int], periods: list[Gap], until: datetime, stop_at: float) -> bool:
    """Returns whether it has got as far as it can."""
    while (since := first_attempts.outdated_from(cursor, corpora, periods)) is not None:
        if not first_attempts.rewind(cursor, since, corpora, periods) or time.monotonic() > stop_at:
            return False
    while (step := first_attempts.advance(cursor, until)) is first_attempts.Step.MORE:
        if time.monotonic() > stop_at:
            return False
    return step is first_attempts.Step.END


def _score(cursor: ScoringCursor, syllabus: Syllabus) -> None:
    unmoved = ScoringCursor.objects.filter(pk=cursor.pk, steps=cursor.steps)
    if (cursor.scored_revision, cursor.scored_basis, cursor.catching_up) == (cursor.revision, syllabus.basis, False):
        unmoved.update(rests_until=timezone.now() + timedelta(seconds=LEAST_REST))
    elif cursor.entry.first_outcomes.all()[MOST_SCORED_IN_A_SWEEP:].exists():
        cursor.awaits_job = bool(unmoved.update(awaits_job=True))
    else:
        score_or_log(cursor, syllabus)


def _order_job() -> None:
    """After a job that failed for good, as for want of memory, the next waits a while."""
    recent = Q(state=State.FAILED, finished_at__gt=timezone.now() - RETRY_AFTER)
    if not LiveScoringJob.objects.filter(recent | Q(state__in=LiveScoringJob.UNFINISHED)).exists():
        LiveScoringJob.objects.exclude(state__in=LiveScoringJob.UNFINISHED).delete()
        LiveScoringJob.objects.create()


def work_off() -> None:
    """All that is due, in this process."""
    follow_quality(timedelta.max.total_seconds(), resting=False)
    LARGE.run_waiting()


def order_rescoring(entries: Iterable[Entry]) -> None:
    """From the first request on."""
    ScoringCursor.objects.filter(entry__in=entries).update(corpora=[], steps=F("steps") + 1)
    LiveScore.objects.filter(entry__in=entries).update(fingerprint="")
