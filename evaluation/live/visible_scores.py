"""Reads the stored live scores that one reader may see. Scores on blinded gold are hidden until they are published."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from challenges.models import Challenge, Phase, Task, User
from documents.models import Dataset
from evaluation.live.access import LiveScorePermissions, ScoreVisibility, round_headline
from evaluation.live.models import LiveScore, ScoringCursor
from evaluation.live.parts import PROVIDER, WHOLE, get_datasets_with_gold, hash_scoring_rules
from textmining.tasks import get_kind


@dataclass
class VisibleScore:
    """One stored score, rounded if the reader may not see all its digits."""

    entry_id: int
    phase_id: int | None
    task: Task
    kind: str
    part: str
    scored_at: datetime
    sources: list[list[int]]
    headline: dict[str, Any]
    is_rounded: bool = False

    def __post_init__(self) -> None:
        # Round here, so that a copy with other values is rounded too.
        if self.is_rounded:
            self.headline = round_headline(self.headline)

    @property
    def measure(self) -> str:
        return get_kind(self.kind).get_measure(self.headline["measure"]).get_phrase()

    @property
    def scope(self) -> str:
        """The task, kind and types that were scored. Only scores with the same scope can be compared."""
        kind = "" if self.kind == self.task.kind else f" by {self.kind}"
        # Otherwise a server that declared a type for one document would rank with those that always did.
        note = " (not all throughout)" if self.headline.get("types_vary") else ""
        types = ", ".join(self.headline["types"]) + note
        return ": ".join(filter(None, [f"{self.task.slug}{kind}", types]))

    def fields(self) -> dict[str, Any]:
        headline = self.headline
        return {
            "scored_on": self.scope,
            "measure": self.measure,
            "score": headline["value"],
            **{name: headline[name] for name in ("precision", "recall", "f1")},
            "coverage": headline["documents"] / headline["size"],
            "scored_documents": headline["documents"],
        }


class LiveScoreReader:
    """Reads the live scores that a reader may see. The caller must check that the reader may see the entries."""

    def __init__(self, challenge: Challenge, user: User | None, organizes: bool) -> None:
        self._challenge, self._access = challenge, LiveScorePermissions(challenge, user, organizes)
        self.hides_some = False  # True once a requested score was hidden.

    @cached_property
    def datasets(self) -> dict[int, Dataset]:
        return {dataset.pk: dataset for dataset in get_datasets_with_gold().filter(task__challenge=self._challenge)}

    def _shown(self, quality: VisibleScore) -> ScoreVisibility:
        is_complete = quality.headline["documents"] >= quality.headline["size"]
        return min(
            self._access.decide(quality.entry_id, phase, self.datasets[dataset], quality.part, is_complete=is_complete)
            for phase, dataset in quality.sources
        )

    def _visible(self, scores: QuerySet[LiveScore]) -> list[VisibleScore]:
        found, tasks = [], {dataset.task_id: dataset.task for dataset in self.datasets.values()}
        columns = ("entry", "phase", "task", "kind", "part", "scored_at", "sources", "headline")
        for entry, phase, task, *rest in scores.order_by("precedence", "pk").values_list(*columns) if tasks else ():
            sources = [(each, self.datasets.get(dataset)) for each, dataset in rest[3]]
            if task not in tasks or not all(dataset for _, dataset in sources):  # its gold is gone
                continue
            quality = VisibleScore(entry, phase, tasks[task], *rest)
            if (shown := self._shown(quality)) == ScoreVisibility.NOTHING:
                self.hides_some = True
            else:
                found.append(replace(quality, is_rounded=shown == ScoreVisibility.ROUNDED))
        return found

    def read_for_entries(
        self, entries: Collection[int], phase: Phase | None, provider: str = ""
    ) -> dict[int, list[VisibleScore]]:
        """Return each entry's scores, the main one first."""
        part = f"{PROVIDER}{provider}" if provider else WHOLE
        found: dict[int, list[VisibleScore]] = {id: [] for id in entries}
        for quality in self._visible(LiveScore.objects.filter(entry__in=entries, phase=phase, part=part)):
            found[quality.entry_id].append(quality)
        return found

    def read_all_parts(self, entry_id: int) -> list[VisibleScore]:
        """Return the entry's scores for every part of every phase."""
        return self._visible(LiveScore.objects.filter(entry=entry_id, phase__isnull=False))

    def is_behind(self, entries: Iterable[int]) -> bool:
        """Return whether a new gold or a voided period is not yet reflected in these entries' scores."""
        if not self.datasets:
            return False
        stale = Q(catching_up=True) | ~Q(scored_basis=hash_scoring_rules(self.datasets.values()))
        return ScoringCursor.objects.filter(stale, entry__in=entries, revision__gt=1).exists()
