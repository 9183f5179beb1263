"""Decides how much of a live score a reader may see, by the rules in `documents.blinding`."""

from collections import Counter
from datetime import date, datetime
from enum import IntEnum
from functools import cache, cached_property
from typing import Any

from django.db.models import Exists, Max, OuterRef
from django.utils import timezone

from challenges.models import Challenge, Phase, User
from documents import blinding
from documents.models import CorpusMember, Dataset
from evaluation.live.models import FirstOutcome, LiveScore
from evaluation.live.parts import VERSION
from servers.models import ServerVersion


class ScoreVisibility(IntEnum):
    NOTHING = 0
    ROUNDED = 1
    ALL = 2


def round_headline(headline: dict[str, Any]) -> dict[str, Any]:
    """Round the task's measure, and drop every other value that depends on the gold."""
    value = headline["value"] and round(headline["value"], blinding.NEW_SCORE_PLACES)
    return headline | dict.fromkeys(("precision", "recall", "f1", "change")) | {"value": value, "counts": {}}


class LiveScorePermissions:
    """What one reader may see in one challenge. Each dataset is checked once, however many scores it has."""

    def __init__(self, challenge: Challenge, user: User | None, organizes: bool) -> None:
        self._challenge = challenge
        is_operator = organizes and user is None
        self._is_hidden = cache(lambda dataset: not is_operator and blinding.is_hidden_from(user, dataset))
        self._why_no_new_score = cache(blinding.explain_no_new_score)
        self._rationed_versions = cache(_find_rationed_versions)
        self._late_entries = cache(self._find_late_entries)

    def decide(
        self, entry_id: int, phase_id: int, dataset: Dataset, part: str, *, is_complete: bool
    ) -> ScoreVisibility:
        """On a hidden gold, publishing a phase shows the score that each server has then. Any other score is new."""
        if not self._is_hidden(dataset):
            return ScoreVisibility.ALL
        phase, task = self._published.get(phase_id), dataset.task
        # While teams compete with files on a task, a live score would tell them how those fare.
        if phase is None or (task.published and not task.results_published):
            return ScoreVisibility.NOTHING
        is_running = phase.ends_at is None or timezone.now() < phase.ends_at
        # A score that still grows would give the result of each document away.
        if is_running and not is_complete:
            return ScoreVisibility.NOTHING
        is_version = part.startswith(VERSION)
        if not is_version and entry_id not in self._late_entries(phase, dataset):
            return ScoreVisibility.ALL
        if self._why_no_new_score(dataset) or (is_version and part not in self._rationed_versions(task.pk)):
            return ScoreVisibility.NOTHING
        return ScoreVisibility.ROUNDED

    def _find_late_entries(self, phase: Phase, dataset: Dataset) -> set[int]:
        """Return the entries that were first sent a document of this dataset after the phase was published."""
        if (published_at := self._published_at.get(phase.slug)) is None:
            return set()
        outcomes = FirstOutcome.objects.filter(entry__challenge=self._challenge, phase=phase)
        documents = CorpusMember.objects.filter(corpus=dataset.corpus_id).values("document")
        earlier = FirstOutcome.objects.filter(
            entry=OuterRef("entry"), document=OuterRef("document"), phase=phase, planned_at__lte=published_at
        )
        late = outcomes.filter(~Exists(earlier), document__in=documents, planned_at__gt=published_at)
        return set(late.values_list("entry", flat=True).distinct())

    @cached_property
    def _published(self) -> dict[int, Phase]:
        return self._challenge.phases.filter(published=True).in_bulk()

    @cached_property
    def _published_at(self) -> dict[str, datetime]:
        events = self._challenge.audit_events.filter(kind="phase", action="published")
        return dict(events.values_list("subject").annotate(Max("at")))


def _find_rationed_versions(task_id: int) -> set[str]:
    """Return the names of the versions' parts that are within the daily limits for a team and for all teams."""
    parts = LiveScore.objects.filter(task=task_id, part__startswith=VERSION).values_list("part", flat=True)
    versions = ServerVersion.objects.filter(pk__in={int(part.removeprefix(VERSION)) for part in parts})
    of_team, of_all, rationed = Counter[tuple[date, int]](), Counter[date](), set()
    for id, team, created_at in versions.order_by("pk").values_list("pk", "server__team", "created_at"):
        day = created_at.date()
        if (
            of_team[day, team] < blinding.NEW_SCORES_OF_ACCOUNT.times
            and of_all[day] < blinding.NEW_SCORES_OF_DATASET.times
        ):
            of_team[day, team] += 1
            of_all[day] += 1
            rationed.add(f"{VERSION}{id}")
    return rationed
