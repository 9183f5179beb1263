"""A run as one reader may see it. Pages, the API and mail all show this, and never the rows."""

from typing import Any

import msgspec
from django.db.models import QuerySet

from common.long_jobs import State
from documents.blinding import NEW_SCORE_PLACES
from documents.models import Dataset
from evaluation.runs.access import Sight
from evaluation.runs.freshness import is_current
from evaluation.runs.models import Ranking, Result, Run
from evaluation.runs.standings import Standings
from evaluation.runs.uploads import Purpose, purpose_of
from textmining.analysis.headline import label_of

NOT_SCORED = "The run is stored, but could not be scored. The organizers see why, and can have it scored again."


def listed(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Latest first. No list is ordered or filtered by score, which would give a hidden one away."""
    return runs.select_related("job", "result").defer("result__figures").order_by("-pk")


def stored_standings(ranking: Ranking | None) -> Standings | None:
    return msgspec.convert(ranking.table, Standings) if ranking and ranking.table else None


class Describer:
    def __init__(self, sight: Sight) -> None:
        self.sight = sight
        self._tables: dict[int, Standings | None] = {}

    def brief(self, run: Run) -> dict[str, Any]:
        job, result = run.job, getattr(run, "result", None)
        is_shown = self.sight.score(run)
        score = _score(result, is_rounded=self.sight.is_rounded(run)) if result and is_shown else None
        return {
            "id": run.pk,
            "name": run.name,
            "task": run.dataset.task.slug,
            "corpus": run.dataset.slug,
            "purpose": purpose_of(run),
            "source": run.source,
            "team": run.team.name if run.team else None,
            "origin": run.origin or None,
            "submitted_at": run.submitted_at,
            "withdrawn_at": run.withdrawn_at,
            **{name: getattr(job, name) for name in ("state", "attempts", "stage", "done", "total")},
            "error": None if job.state != State.FAILED else job.error if self.sight.details(run) else NOT_SCORED,
            "score_hidden": not is_shown,
            "score": score,
            "place": self._place(run, result, score) if result and score else None,
        }

    def whole(self, run: Run) -> dict[str, Any]:
        result = getattr(run, "result", None)
        is_theirs = run.source != Run.Source.IMPORTED or self.sight.organizes(run)
        return self.brief(run) | {
            "files": run.files if is_theirs else None,
            "read": run.summary if is_theirs else None,
            # A replaced gold may have been one that nobody was meant to see.
            "figures": result.figures if result and is_current(result) and self.sight.details(run) else None,
        }

    def _table(self, dataset: Dataset) -> Standings | None:
        if dataset.pk not in self._tables:
            self._tables[dataset.pk] = stored_standings(Ranking.objects.filter(dataset=dataset).first())
        return self._tables[dataset.pk]

    def _place(self, run: Run, result: Result, score: dict[str, Any]) -> dict[str, Any] | None:
        """Only against a table that was made by the same gold and options."""
        if run.withdrawn_at or not (run.dataset.task.results_published or self.sight.sees_all_scores(run)):
            return None
        if not (table := self._table(run.dataset)) or not table.rows or table.basis != result.basis:
            return None
        if purpose_of(run) != Purpose.FINAL:
            return {"official": False, **table.place_of(score["value"], score["sd"] or 0)._asdict()}
        row = next((row for row in table.rows if row.run == run.pk), None)
        return {"official": True, "rank": row.rank, "among": len(table.rows), "within": row.within} if row else None


def _score(result: Result, *, is_rounded: bool) -> dict[str, Any]:
    # The number of documents that count depends on which of them have gold, so it is left out.
    figures = {name: result.estimate[name] for name in ("measure", "value", "sd", "interval")}
    figures["measures"] = result.headline
    if is_rounded:
        value = round(figures["value"], NEW_SCORE_PLACES)
        figures |= {"value": value, "sd": None, "interval": None, "measures": {figures["measure"]: value}}
    return {
        **figures,
        "places": NEW_SCORE_PLACES if is_rounded else None,
        "label": label_of(result.run.dataset.task.kind, result.estimate["measure"]),
        "gold_version": result.gold_version,
        "current": is_current(result),
        "scored_at": result.scored_at,
    }
