"""Storing an entry's scores. Only the parts whose outcomes or gold have changed are scored again."""

import hashlib
import logging
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db import Error as DatabaseError
from django.db import transaction
from django.utils import timezone
from msgspec import Struct

from challenges.models import Phase
from common.long_jobs import Lease
from evaluation.live import first_attempts
from evaluation.live.first_attempts import First
from evaluation.live.models import LiveScore, LiveScoringJob, ScoringCursor
from evaluation.live.parts import DATASET, PROVIDER, WHOLE, Part, Syllabus
from evaluation.live.scorer import Item, Marked, Marker
from evaluation.live.shared_documents import Choice, choose_documents, main_figures, pack_documents
from evaluation.reports.storing import store_report
from servers.models import Entry
from textmining.analysis.packed_report import Packed, pack_report
from textmining.scoring.json_output import score_data

logger = logging.getLogger(__name__)
# A challenge's servers together take about this share of one core, however large its corpora are.
DUTY = 0.05
LEAST_REST, LEAST_REST_AFTER_A_JOB = 5, 30
RETRY_AFTER = timedelta(minutes=5)
FOREVER = first_attempts.EVER.replace(year=9000)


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
        counts = {name: (row["tp"], row["fp"], row["fn"]) for name, row in score.figures.get("types", {}).items()}
        figures = main_figures(score, marker.measure)
        headline = Headline(
            marker.measure,
            value=figures["value"],
            precision=figures["precision"],
            recall=figures["recall"],
            f1=figures["f1"],
            types=marker.types_in(items),
            counts=counts,
            documents=len(items),
            answered=sum(item.first.answered for item in items),
            size=part.size,
            types_vary=marker.types_vary(items),
        )
        if shared := {item.first.document for item in items} & {item.first.document for item in part.earlier}:
            sides = ([item for item in side if item.first.document in shared] for side in (part.earlier, items))
            before, after = (main_figures(self.of(marker, side).score, marker.measure)["value"] for side in sides)
            headline.shared, headline.change = len(shared), None if before is None or after is None else after - before
        return headline


def _fingerprint(part: Part) -> str:
    sides = [part.marker.fingerprint(side) for side in (part.items, part.earlier)]
    return hashlib.sha256(msgspec.json.encode([sides, part.size, part.sources, part.precedence])).hexdigest()


def _identity(part: Part) -> dict[str, Any]:
    return {"phase_id": part.phase, "task_id": part.marker.task.pk, "kind": part.marker.kind, "part": part.name}


def score_entry(cursor: ScoringCursor, syllabus: Syllabus, least_rest: float = LEAST_REST) -> None:
    began, entry, marks = time.thread_time(), cursor.entry, _Marks()
    stored = entry.live_scores.values_list("phase", "task", "kind", "part", "fingerprint", "pk")
    known = {tuple(row): pk for *row, pk in stored}
    kept, fresh, reported, reports = [], [], set(), list[tuple[Packed, Part]]()
    for part in syllabus.parts(entry, first_attempts.stored_firsts(entry.pk)):
        identity, fingerprint = _identity(part), _fingerprint(part)
        if has_report := part.name.startswith(DATASET) and part.marker.kind == part.marker.task.kind:
            reported.update(part.sources)
        if pk := known.get((*identity.values(), fingerprint)):
            kept.append(pk)
            continue
        marked = marks.of(part.marker, part.items)
        figures = zlib.compress(msgspec.json.encode(score_data(marked.score))) if part.name == WHOLE else b""
        about = {"precedence": part.precedence, "sources": part.sources, "fingerprint": fingerprint}
        result = {"headline": msgspec.to_builtins(marks.headline(part)), "figures": figures}
        if part.name == WHOLE or part.name.startswith(PROVIDER):
            result["documents"] = pack_documents(marked.score, part.marker.measure, marked.keys)
        fresh.append(LiveScore(entry=entry, scored_at=timezone.now(), **identity, **about, **result))
        if has_report:
            reports.append((pack_report(marked.score, marked.gold, marked.predictions), part))
    rest = max((time.thread_time() - began) * entry.challenge.entries.count() / DUTY, least_rest)
    with transaction.atomic():
        if not note_scored(cursor, syllabus.basis, rest):
            return
        entry.live_scores.exclude(pk__in=kept).delete()
        LiveScore.objects.bulk_create(fresh)
        listed = entry.reports.values_list("pk", "phase", "dataset")
        entry.reports.filter(pk__in=[pk for pk, *source in listed if tuple(source) not in reported]).delete()
        for packed, part in reports:
            store_report(packed, part.items[0].dataset, entry=entry, phase=Phase(pk=part.phase))


def note_scored(cursor: ScoringCursor, basis: str, rest: float) -> bool:
    """Unless another process has scored it since it was read."""
    unscored = ScoringCursor.objects.filter(
        pk=cursor.pk, scored_revision=cursor.scored_revision, scored_basis=cursor.scored_basis
    )
    resting = {"rests_until": timezone.now() + timedelta(seconds=rest), "awaits_job": False}
    if noted := bool(unscored.update(scored_revision=cursor.revision, scored_basis=basis, **resting)):
        # A rewind in the meantime has raised the revision.
        ScoringCursor.objects.filter(pk=cursor.pk, revision=cursor.revision).update(catching_up=False)
    return noted


def score_awaiting(job: LiveScoringJob, lease: Lease) -> None:
    syllabuses: dict[int, Syllabus] = {}
    ids = list(
        ScoringCursor.objects.filter(awaits_job=True).order_by("entry__challenge", "pk").values_list("pk", flat=True)
    )
    for done, id in enumerate(ids):
        lease.progress("Scoring", done, len(ids))
        # Read only now: a rewind takes the flag down, since its outcomes are then incomplete.
        if cursor := ScoringCursor.objects.filter(pk=id, awaits_job=True).select_related("entry__challenge").first():
            if (challenge := cursor.entry.challenge_id) not in syllabuses:
                syllabuses = {challenge: Syllabus(challenge)}
            score_or_log(cursor, syllabuses[challenge], LEAST_REST_AFTER_A_JOB)


def score_or_log(cursor: ScoringCursor, syllabus: Syllabus, least_rest: float = LEAST_REST) -> None:
    """One server's unreadable answer must not stop everybody's scores. Its own stay as they were, marked as behind."""
    try:
        score_entry(cursor, syllabus, least_rest)
    except DatabaseError:
        raise
    except Exception:
        logger.exception("The quality of entry %s could not be scored.", cursor.pk)
        ScoringCursor.objects.filter(pk=cursor.pk).update(awaits_job=False, retry_at=timezone.now() + RETRY_AFTER)


def quality_now(
    entries: Iterable[Entry], syllabus: Syllabus, phase: Phase | None, since: datetime | None, until: datetime | None
) -> dict[int, list[dict[str, Any]]]:
    """By entry, its whole scores with every outcome settled so far, the main one first.

    As on the leaderboard, servers that are ranked together are scored on the documents that they share.
    """
    groups: dict[object, list[tuple[Entry, Part]]] = defaultdict(list)
    for entry in entries:
        for part in syllabus.parts(entry, _firsts_now(entry, syllabus, since, until)):
            if part.name == WHOLE and part.phase == (phase.pk if phase else None):
                marker, types = part.marker, tuple(part.marker.types_in(part.items))
                groups[marker.task.pk, marker.kind, types, marker.types_vary(part.items)].append((entry, part))
    found: dict[int, dict[int, dict[str, Any]]] = defaultdict(dict)
    for group in groups.values():
        choices = choose_documents([{item.key for item in part.items} for _, part in group])
        while group:  # emptied as we go, so that only one server's answers are in memory
            entry, part = group.pop()
            found[entry.pk][part.precedence] = _figures_on(entry, part, choices.pop())
    return {id: [scores[precedence] for precedence in sorted(scores)] for id, scores in found.items()}


def _firsts_now(entry: Entry, syllabus: Syllabus, since: datetime | None, until: datetime | None) -> list[First]:
    """In a period, the first outcomes within it."""
    cursor = None if since or until else ScoringCursor.objects.filter(entry=entry).first()
    place, firsts = (since or first_attempts.EVER, 0), []
    if cursor:
        outdated = first_attempts.outdated_from(cursor, syllabus.corpora, list(entry.challenge.declared_gaps.all()))
        place = min((cursor.planned_at, cursor.request), (outdated or FOREVER, 0))
        firsts = [first for first in first_attempts.stored_firsts(entry.pk) if first[:2] <= place]
    if syllabus.corpora:
        firsts = first_attempts.firsts_from(entry.pk, firsts, place, until or FOREVER, syllabus.corpora)
    return firsts


def _figures_on(entry: Entry, part: Part, choice: Choice) -> dict[str, Any]:
    chosen = part._replace(items=[item for item in part.items if item.key in choice.documents])
    if stored := entry.live_scores.filter(**_identity(chosen), fingerprint=_fingerprint(chosen)).first():
        figures: dict[str, Any] = msgspec.json.decode(zlib.decompress(stored.figures))
    else:
        figures = score_data(part.marker.mark(chosen.items).score)
    coverage = {
        "documents": part.size,
        "sent": len(part.items),
        "answered": sum(item.first.answered for item in part.items),
        "scored": len(chosen.items),
    }
    return figures | {"task": part.marker.task.slug, "coverage": coverage, "unranked": choice.unranked}
