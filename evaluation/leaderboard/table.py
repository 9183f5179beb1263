"""Builds the leaderboard of a phase's servers, as one reader may see it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.db.models import Q
from django.utils import timezone

from common.form_errors import require_choice
from common.latex import write_latex
from common.tables import Column, Row, Table
from evaluation.access import ResultsReader
from evaluation.leaderboard.columns import METRIC_COLUMNS, get_columns
from evaluation.live.access import VisibleScore
from evaluation.live.standings import awaits_scoring, is_unfinished, rescore_on_shared_documents
from evaluation.performance.declared_periods import is_recounting
from evaluation.performance.metrics import Metrics, Scope, Selection, read_metrics
from scheduler.models import Occurrence
from servers.models import Entry, ServerVersion
from textmining.measurement.ranks import ServerResult, rank_in_groups, rank_servers
from textmining.measurement.totals import OUTCOMES

SPEED = get_columns(
    "speed_rank charged_time answered_share art median p95 p99 mtdv mtsa mad verified_share days_observed"
)
RELIABILITY = get_columns("reliability_rank answered_share requests availability outages mtbf mttr days_observed")
QUALITY = get_columns("quality_rank score precision recall f1 coverage")
_QUALITY_COLUMNS = [*QUALITY, *get_columns("scored_documents scored_on measure quality_unranked")]
_INTERVAL_COLUMNS = get_columns("score_low score_high")
EXPORTED = [
    *get_columns("name team protocol unranked caching"),
    *dict.fromkeys([*SPEED, *RELIABILITY]),
    *get_columns([*OUTCOMES, "documents", "annotations"]),
    *_QUALITY_COLUMNS,
    *get_columns("provisional tokens_per_document baseline"),
    *_INTERVAL_COLUMNS,
]
QUALITY_PERIOD = {"quality_period": "whole phase"}


@dataclass
class Leaderboard:
    reader: ResultsReader
    selection: Selection
    metrics: list[Metrics]
    rows: list[dict[str, Any]]
    blind: bool
    recounting: bool
    provisional: bool
    scored: list[dict[str, Any]]  # One row for each score of each server. `rows` has only a server's main score.
    quality_blind: bool

    def heading(self) -> dict[str, Any]:
        challenge = self.reader.challenge
        state = {"minimum_recall": challenge.minimum_recall, "blind": self.blind, "recounting": self.recounting}
        state |= {"quality_blind": self.quality_blind, "provisional": self.provisional}
        state["outages_blind"] = bool(self.selection.scope.hidden)
        return {"challenge": challenge.slug, **self.selection.fields(), **QUALITY_PERIOD, **state}

    def table(self) -> Table:
        return Table("leaderboard", "Leaderboard", EXPORTED, self.rows)

    def caption(self) -> str:
        """Describe the selection, for a table or chart that is downloaded."""
        parts = [f"{self.reader.challenge.name}.", f"{self.selection}."]
        if self.scored and (self.selection.scope.since or self.selection.scope.until):
            parts.append("Quality covers the whole phase.")
        if self.provisional:
            parts.append("Provisional: these figures may still change.")
        return " ".join(parts)

    def latex(self) -> str:
        """Write speed, reliability and quality as separate tables, since one table would not fit on a page."""
        has_several_protocols = len({row["protocol"] for row in self.rows}) > 1
        protocol = "protocol" if has_several_protocols else ""
        speed = get_columns(f"speed_rank name {protocol} charged_time answered_share art median mtdv mtsa mad")
        reliability = get_columns("reliability_rank name answered_share availability outages mtbf mttr days_observed")
        quality = get_columns("quality_rank name scored_on measure score precision recall f1 coverage")

        def write(title: str, columns: list[Column], rows: list[dict[str, Any]], ranked_by: str) -> str:
            note = "Ranks are hidden until the results are published." if self.blind else f"Ranked by {ranked_by}."
            unranked = " ".join(f"{row['name']} is unranked: {row['unranked']}" for row in rows if row["unranked"])
            columns = [columns[0]._replace(label="Rank"), *columns[1:]]
            return write_latex(Table(title.lower(), title, columns, rows, f"{note} {unranked}"), self.caption())

        by_speed = "penalised time: the mean response time, in which a failure counts as the deadline"
        by_quality = "score, on the documents that the ranked servers share"
        reliable_first = sort_rows(self.rows, "reliability_rank")
        tables = [write("Speed", speed, self.rows, by_speed)]
        tables.append(write("Reliability", reliability, reliable_first, "the share of requests answered"))
        if self.scored:
            tables.append(write("Quality", quality, sort_rows(self.scored, "quality_rank"), by_quality))
        return "\n".join(tables)


def build_leaderboard(reader: ResultsReader, selection: Selection, sort: str = "") -> Leaderboard:
    """Until the phase is published, a team gets only its own servers, without ranks, which would reveal its rivals."""
    scope = replace(selection.scope, hidden=reader.find_hidden_periods(selection.scope.phase))
    selection, blind = replace(selection, scope=scope), not reader.sees_rivals(scope.phase)
    entries = list(reader.get_ranked_entries(scope.phase))
    score_reader, ids = reader.quality(), [entry.pk for entry in entries]
    own_scores = score_reader.read_for_entries(ids, scope.phase, selection.provider)
    metrics = read_metrics(entries, scope, ["times"])
    rows = rows_of_phase = _build_ranked_rows(reader, selection, metrics, own_scores)
    if scope.since or scope.until:  # The period must not change which servers share their documents.
        whole = replace(selection, scope=replace(scope, since=None, until=None))
        rows_of_phase = _build_ranked_rows(reader, whole, read_metrics(entries, whole.scope, ["times"]), own_scores)
    recounting = is_recounting(reader.challenge) or (any(own_scores.values()) and score_reader.is_behind(ids))
    is_lagging = recounting or awaits_scoring(reader.challenge, scope.phase, ids)
    unranked = {row["id"]: row["unranked"] for row in rows_of_phase}
    scores = rescore_on_shared_documents(own_scores, unranked, is_lagging=is_lagging)
    hidden_ranks = {"speed_rank": None, "reliability_rank": None} if blind else {}
    rows = [row | hidden_ranks | next(iter(scores[row["id"]]), {}) for row in rows]
    scored = [
        row | score | {"suffix": at, "unranked": score["quality_unranked"]}
        for row in rows
        for at, score in enumerate(scores[row["id"]])
    ]
    _rank_quality([] if blind else scored, rows)
    provisional = is_lagging or is_unfinished(reader.challenge, scope.phase, ids)
    rows = sort_rows([row | {"provisional": provisional} for row in rows], sort)
    return Leaderboard(
        reader, selection, metrics, rows, blind, recounting, provisional, scored, score_reader.hides_some
    )


def _build_ranked_rows(
    reader: ResultsReader,
    selection: Selection,
    metrics: Sequence[Metrics],
    scores: Mapping[int, Sequence[VisibleScore]],
) -> list[dict[str, Any]]:
    """Rank speed and reliability. The minimum recall applies to all the documents that a server was sent."""
    versions = find_versions_at([each.entry for each in metrics], selection.scope.period_in_phase.ends_at)
    rows, results = [], []
    for each in metrics:
        row = _build_row(each, versions[each.entry.server_id], selection.provider)
        # If the reader may see no score, the minimum applies to the verified share, which does not depend on gold.
        recall = next((score.headline["recall"] for score in scores[each.entry.pk]), None)
        values: dict[str, Any] = row | {"recall": recall, "withdrawn": _missed_load(each.entry, selection.scope)}
        rows.append(row)
        results.append(ServerResult(**{name: values[name] for name in ServerResult._fields}))
    ranks = rank_servers(results, reader.challenge.minimum_recall)
    return [row | own._asdict() for row, own in zip(rows, ranks, strict=True)]


def _missed_load(entry: Entry, scope: Scope) -> bool:
    """Return whether windows went on after the entry was withdrawn. Leaving early must not improve a rank."""
    if entry.withdrawn_at is None or entry.withdrawn_at >= scope.period.ends_at:
        return False
    until = min(timezone.now(), scope.period.ends_at)
    of_phase = Q(phase=scope.phase) if scope.phase else Q(phase__challenge=entry.challenge_id)
    return Occurrence.objects.filter(of_phase, queue=None, opens_at__lt=until, ends_at__gt=entry.withdrawn_at).exists()


def _rank_quality(scored: Sequence[dict[str, Any]], rows: Iterable[dict[str, Any]]) -> None:
    scores = [None if row["unranked"] or row["score"] is None else (row["scored_on"], row["score"]) for row in scored]
    main = {row["id"]: row for row in rows}
    for row, rank in zip(scored, rank_in_groups(scores), strict=True):
        row["quality_rank"] = rank
        if not row["suffix"]:
            main[row["id"]]["quality_rank"] = rank


def _build_row(metrics: Metrics, version: ServerVersion, provider: str) -> dict[str, Any]:
    totals = metrics.get_totals(provider)
    return {
        **metrics.figures,
        **(totals.figures() if provider else {}),
        "id": metrics.entry.pk,
        "protocol": version.protocol,
        "baseline": metrics.entry.baseline,
        "verified_share": totals.verified_share,
        **dict.fromkeys(column.key for column in (*_QUALITY_COLUMNS, *_INTERVAL_COLUMNS)),
        "days_observed": metrics.reliability.observed / 86_400,
    }


def find_versions_at(entries: Iterable[Entry], until: datetime) -> dict[int, ServerVersion]:
    """Return each server's last version from before `until`, or else its first version."""
    found: dict[int, ServerVersion] = {}
    for version in ServerVersion.objects.filter(server__in=[entry.server_id for entry in entries]).order_by("pk"):
        if version.created_at < until or version.server_id not in found:
            found[version.server_id] = version
    return found


def sort_rows(rows: Iterable[dict[str, Any]], sort: str, among: Sequence[Column] = EXPORTED) -> list[dict[str, Any]]:
    """Sort the best first, or the worst first after a `-`. Unranked servers come last, and so do missing values."""
    key, direction = sort.removeprefix("-") or "speed_rank", -1 if sort.startswith("-") else 1
    require_choice("sort", key, ["name", *(column.key for column in among if column.best)])
    by_name = sorted(rows, key=lambda row: row["name"].casefold(), reverse=sort == "-name")

    def sort_key(row: Row) -> tuple[object, ...]:
        value = None if key == "name" else _get_sort_value(row, key)
        group = ""
        if key == "speed_rank":
            group = row["protocol"]
        elif key == "quality_rank":
            group = row["scored_on"] or "~"  # The tilde sorts after every task's slug.
        return bool(row["unranked"]), group, value is None, direction * (value or 0)

    return sorted(by_name, key=sort_key)


def _get_sort_value(row: Row, key: str) -> float | None:
    if key in ("mtbf", "mttr") and row["observed"] and not row["outages"]:
        return -math.inf  # The value is null because the server never failed, which is the best result.
    if row[key] is None or (key == "outages" and not row["observed"]):
        return None
    return float(row[key] if METRIC_COLUMNS[key].best == "lowest" else -row[key])
