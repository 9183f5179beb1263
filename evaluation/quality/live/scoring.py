"""Storing an entry's scores. Only the parts whose outcomes or gold have changed are scored again."""

import hashlib
import logging
import time
import zlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
import numpy as np
from django.db import Error as DatabaseError
from django.db import transaction
from django.utils import timezone
from msgspec import Struct

from challenges.long_jobs import Lease
from challenges.models import Phase
from evaluation.quality.live import walking
from evaluation.quality.live.marking import Item, Marked, Marker
from evaluation.quality.live.models import LiveScore, LiveScoringJob, Trail
from evaluation.quality.live.parts import DATASET, WHOLE, Part, Syllabus
from evaluation.quality.reports.packing import Packed, pack_report
from evaluation.quality.reports.storing import store_report
from evaluation.scoring.measures import measure_of
from evaluation.scoring.reports import score_data
from evaluation.scoring.results import Counts, Score
from servers.models import Entry

logger = logging.getLogger(__name__)
# A challenge's servers together take about this share of one core, however large its corpora are.
DUTY = 0.05
LEAST_REST, LEAST_REST_AFTER_A_JOB = 5, 30
RETRY_AFTER = timedelta(minutes=5)
FOREVER = walking.EVER.replace(year=9000)


class Headline(Struct):
    measure: str
    value: float | None  # None while no document that was sent has any gold
    precision: float | None
    recall: float | None
    f1: float | None
    types: list[str]
    counts: dict[str, tuple[int, int, int]]  # by entity type: true positives, false positives, false negatives
    documents: int
    answered: int
    size: int
    # Of a version: the documents that the one before it also had, and how much higher the measure is on those.
    shared: int = 0
    change: float | None = None
    types_vary: bool = False  # between the versions that were asked


def _value(score: Score, measure: str) -> float | None:
    if not any(document.counts.gold for document in score.documents):
        return None
    if not any(document.answered for document in score.documents):
        return 0.0  # ACT takes silence for the label false, which has a fair accuracy
    return float(measure_of(score, measure)(np.ones((1, len(score.documents))))[0])


class _Marks:
    """Parts often hold the same outcomes, as when there is one phase, one dataset or one version."""

    def __init__(self) -> None:
        self._known: dict[str, Marked] = {}

    def of(self, marker: Marker, items: Sequence[Item]) -> Marked:
        if (key := marker.fingerprint(items)) not in self._known:
            self._known[key] = marker.mark(items)
        return self._known[key]

    def headline(self, part: Part) -> Headline:
        marker, items = part.marker, part.items
        score = self.of(marker, items).score
        value = _value(score, marker.measure)
        scores = Counts.total(document.counts for document in score.documents).scores()
        precision, recall, f1 = (None if value is None else scores[name] for name in ("precision", "recall", "f1"))
        counts = {name: (row["tp"], row["fp"], row["fn"]) for name, row in score.figures.get("types", {}).items()}
        headline = Headline(
            marker.measure,
            value,
            precision,
            recall,
            f1,
            types=marker.types_in(items),
            counts=counts,
            documents=len(items),
            answered=sum(item.first.answered for item in items),
            size=part.size,
            types_vary=len({marker.types[item.first.version] for item in items}) > 1,
        )
        if shared := {item.first.document for item in items} & {item.first.document for item in part.earlier}:
            sides = ([item for item in side if item.first.document in shared] for side in (part.earlier, items))
            before, after = (_value(self.of(marker, side).score, marker.measure) for side in sides)
            headline.shared, headline.change = len(shared), None if before is None or after is None else after - before
        return headline

    def figures(self, part: Part) -> dict[str, Any]:
        coverage = {"sent": len(part.items), "answered": sum(item.first.answered for item in part.items)}
        about = {"task": part.marker.task.slug, "coverage": coverage | {"documents": part.size}}
        return score_data(self.of(part.marker, part.items).score) | about


def _fingerprint(part: Part) -> str:
    sides = [part.marker.fingerprint(side) for side in (part.items, part.earlier)]
    return hashlib.sha256(msgspec.json.encode([sides, part.size, part.sources, part.precedence])).hexdigest()


def _identity(part: Part) -> dict[str, Any]:
    return {"phase_id": part.phase, "task_id": part.marker.task.pk, "kind": part.marker.kind, "part": part.name}


def score_entry(trail: Trail, syllabus: Syllabus, least_rest: float = LEAST_REST) -> None:
    began, entry, marks = time.thread_time(), trail.entry, _Marks()
    stored = entry.live_scores.values_list("phase", "task", "kind", "part", "fingerprint", "pk")
    known = {tuple(row): pk for *row, pk in stored}
    kept, fresh, reported, reports = [], [], set(), list[tuple[Packed, Part]]()
    for part in syllabus.parts(entry, walking.stored_firsts(entry.pk)):
        identity, fingerprint = _identity(part), _fingerprint(part)
        if has_report := part.name.startswith(DATASET) and part.marker.kind == part.marker.task.kind:
            reported.update(part.sources)
        if pk := known.get((*identity.values(), fingerprint)):
            kept.append(pk)
            continue
        figures = zlib.compress(msgspec.json.encode(marks.figures(part))) if part.name == WHOLE else b""
        about = {"precedence": part.precedence, "sources": part.sources, "fingerprint": fingerprint}
        result = {"headline": msgspec.to_builtins(marks.headline(part)), "figures": figures}
        fresh.append(LiveScore(entry=entry, scored_at=timezone.now(), **identity, **about, **result))
        if has_report:
            reports.append((pack_report(*marks.of(part.marker, part.items)), part))
    rest = max((time.thread_time() - began) * entry.challenge.entries.count() / DUTY, least_rest)
    with transaction.atomic():
        if not note_scored(trail, syllabus.basis, rest):
            return
        entry.live_scores.exclude(pk__in=kept).delete()
        LiveScore.objects.bulk_create(fresh)
        listed = entry.reports.values_list("pk", "phase", "dataset")
        entry.reports.filter(pk__in=[pk for pk, *source in listed if tuple(source) not in reported]).delete()
        for packed, part in reports:
            store_report(packed, part.items[0].dataset, entry=entry, phase=Phase(pk=part.phase))


def note_scored(trail: Trail, basis: str, rest: float) -> bool:
    """Unless another process has scored it since it was read."""
    unscored = Trail.objects.filter(pk=trail.pk, scored_revision=trail.scored_revision, scored_basis=trail.scored_basis)
    resting = {"rests_until": timezone.now() + timedelta(seconds=rest), "awaits_job": False}
    if noted := bool(unscored.update(scored_revision=trail.revision, scored_basis=basis, **resting)):
        # A rewind in the meantime has raised the revision.
        Trail.objects.filter(pk=trail.pk, revision=trail.revision).update(catching_up=False)
    return noted


def score_awaiting(job: LiveScoringJob, lease: Lease) -> None:
    syllabuses: dict[int, Syllabus] = {}
    ids = list(Trail.objects.filter(awaits_job=True).order_by("entry__challenge", "pk").values_list("pk", flat=True))
    for done, id in enumerate(ids):
        lease.progress("Scoring", done, len(ids))
        # Read only now: a rewind takes the flag down, since its outcomes are then incomplete.
        if trail := Trail.objects.filter(pk=id, awaits_job=True).select_related("entry__challenge").first():
            if (challenge := trail.entry.challenge_id) not in syllabuses:
                syllabuses = {challenge: Syllabus(challenge)}
            score_or_log(trail, syllabuses[challenge], LEAST_REST_AFTER_A_JOB)


def score_or_log(trail: Trail, syllabus: Syllabus, least_rest: float = LEAST_REST) -> None:
    """One server's unreadable answer must not stop everybody's scores. Its own stay as they were, marked as behind."""
    try:
        score_entry(trail, syllabus, least_rest)
    except DatabaseError:
        raise
    except Exception:
        logger.exception("The quality of entry %s could not be scored.", trail.pk)
        Trail.objects.filter(pk=trail.pk).update(awaits_job=False, retry_at=timezone.now() + RETRY_AFTER)


def quality_now(
    entry: Entry, syllabus: Syllabus, phase: Phase | None, since: datetime | None, until: datetime | None
) -> list[dict[str, Any]]:
    """Its whole scores, the main one first, with every outcome settled so far. In a period, of the firsts in it."""
    trail = None if since or until else Trail.objects.filter(entry=entry).first()
    place, firsts = (since or walking.EVER, 0), []
    if trail:
        outdated = walking.outdated_from(trail, syllabus.corpora, list(entry.challenge.declared_gaps.all()))
        place = min((trail.planned_at, trail.request), (outdated or FOREVER, 0))
        firsts = [first for first in walking.stored_firsts(entry.pk) if first[:2] <= place]
    if syllabus.corpora:
        firsts = walking.firsts_from(entry.pk, firsts, place, until or FOREVER, syllabus.corpora)
    found, marks = [], _Marks()
    for part in syllabus.parts(entry, firsts):
        if part.name == WHOLE and part.phase == (phase.pk if phase else None):
            row = entry.live_scores.filter(**_identity(part), fingerprint=_fingerprint(part)).first()
            found.append(msgspec.json.decode(zlib.decompress(row.figures)) if row else marks.figures(part))
    return found
