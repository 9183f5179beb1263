"""Turns a dataset's stored ranking into tables, a chart and files, with the teams' current names."""

from functools import cached_property
from typing import Any

from django.db.models import Q
from django.http import Http404, HttpResponse, QueryDict

from common.downloads import build_download
from common.form_errors import require_choice
from common.latex import write_latex
from common.long_jobs import State
from common.tables import Column, Table, format_value, write_csv_file
from documents.models import Dataset
from evaluation.leaderboard.columns import places
from evaluation.leaderboard.downloads import write_json
from evaluation.runs.models import Ranking, RankingJob, Run, ScoringJob
from evaluation.runs.standings import build_ranking_stamp, hash_result_inputs, load_standings
from evaluation.runs.submissions import get_final_runs
from evaluation.scoring_setup import get_task_measure
from textmining.analysis.summary import get_measure_label
from textmining.charts.chart import Chart
from textmining.charts.rows import Interval, build_interval_chart
from textmining.scoring.options import FEW_DOCUMENTS

_SPREAD = [
    Column("sd", "SD", float, places, "The standard deviation of the measure over bootstrap samples of the documents."),
    Column("low", "95 % from", float, places, "The lower end of the middle 95 % of those samples."),
    Column("high", "To", float, places, "The upper end of the middle 95 % of those samples."),
]
_GROUP = (
    "Runs of one group are too close to tell apart: a group is its best run and those within two of that run's "
    "standard deviations. A paired test may still separate them."
)
_VERSION = Column("gold_version", "Gold", int, definition="The version of the gold that every figure was scored by.")
_UNPRINTED = {"ranking": ("run", "runs", "low", "high"), "imported": ("low", "high")}
PAIRS = [
    Column("better", "Team"),
    Column("worse", "Against"),
    Column("difference", "Difference", float, places),
    *_SPREAD[1:],
    Column(
        "p_value",
        "p",
        float,
        places,
        "The p-value of a two-sided paired bootstrap test. It is not corrected for the number of pairs.",
    ),
    Column("significant", "Significant", bool, format_value, "Whether p is below 0.05."),
    _VERSION,
]


def build_ranking_columns(label: str, others: list[Column]) -> list[Column]:
    return [
        Column("rank", "Rank", int, definition="Equal scores share a rank."),
        Column("team", "Team"),
        Column("value", label, float, places, "The measure that ranks."),
        *_SPREAD,
        Column("group", "Group", int, definition=_GROUP),
        Column(
            "within",
            "Within 2 SD",
            definition="The ranks of the runs that are within two standard deviations of this one.",
        ),
        *others,
        Column("run", "Run"),
        Column("runs", "Runs", int, definition="The team's final runs, of which this one ranks."),
        _VERSION,
    ]


def build_imported_columns(label: str, others: list[Column]) -> list[Column]:
    return [
        Column("run", "Run"),
        Column("origin", "Origin"),
        Column("rank", "Would rank", int, definition="Its place among the teams, had it taken part."),
        Column("value", label, float, places),
        *_SPREAD,
        *others,
        _VERSION,
    ]


def format_rank_range(ranks: tuple[int, int]) -> str:
    return " to ".join(map(str, dict.fromkeys(ranks)))


class RankingTable:
    """A dataset's ranking, which is the same for every reader who may see it."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.task = dataset, dataset.task
        ranking = Ranking.objects.filter(dataset=dataset).first()
        self.standings = table = load_standings(ranking)
        self.measure = table.measure if table else get_task_measure(self.task)
        self.label = get_measure_label(self.task.kind, self.measure)
        self.basis = table.basis if table else hash_result_inputs(dataset)
        self.gold_version = table.gold_version if table else dataset.gold_version
        self.outdated = self.basis != hash_result_inputs(dataset)
        self.updating = bool(ranking and ranking.finished != build_ranking_stamp(dataset, ranking.revision))
        self._others = [Column(each.name, each.label, float, places) for each in self.task.task_kind.ranking_measures]
        self._others += [Column(each.key, each.name, float, places) for each in self.task.list_extra_measures()]

    @cached_property
    def job(self) -> RankingJob | None:
        jobs = self.dataset.ranking_jobs.order_by("-pk")
        return jobs.filter(state=State.RUNNING).first() or jobs.first()

    @cached_property
    def left_out(self) -> list[Run]:
        """The final runs that are not in the ranking, because they have not been scored."""
        considered = self.standings.considered if self.standings else []
        runs = get_final_runs(self.dataset).exclude(pk__in=considered)
        return list(runs.select_related("team", "job").order_by("pk"))

    @cached_property
    def has_failures(self) -> bool:
        failed = ScoringJob.objects.filter(run__dataset=self.dataset, run__withdrawn_at=None, state=State.FAILED)
        return bool(self.job and self.job.state == State.FAILED) or failed.exists()

    @cached_property
    def has_few_documents(self) -> bool:
        return self.dataset.corpus.size < FEW_DOCUMENTS

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        stored = self.standings.rows if self.standings else []
        runs = Run.objects.select_related("team").in_bulk([row.run for row in stored])
        return [
            {"id": row.run, "team": team.name if (team := runs[row.run].team) else "", "run": runs[row.run].name}
            | {"rank": row.rank, "group": row.group, "within": format_rank_range(row.within), "runs": row.runs}
            | self._build_score_cells(row.value, row.sd, row.interval, row.headline)
            for row in stored
        ]

    @cached_property
    def imported(self) -> list[dict[str, Any]]:
        """The imported runs, best first. A run that was scored with another gold than the ranking is left out."""
        comparable = Q(source=Run.Source.IMPORTED, withdrawn_at=None, result__basis=self.basis)
        rows = []
        runs = self.dataset.runs.filter(comparable).select_related("result").defer("result__figures")
        for run in runs.order_by("pk"):
            value, sd, interval = (run.result.estimate[name] for name in ("value", "sd", "interval"))
            rank = self.standings.rank_outside_run(value, sd).rank if self.standings and self.rows else None
            named = {"id": run.pk, "run": run.name, "origin": run.origin, "rank": rank}
            rows.append(named | self._build_score_cells(value, sd, interval, run.result.headline))
        return sorted(rows, key=lambda row: -row["value"])

    def _build_score_cells(self, value: float, sd: float, interval: Any, headline: dict[str, Any]) -> dict[str, Any]:
        spread = {"value": value, "sd": sd, "low": interval[0], "high": interval[1]}
        return spread | {each.key: headline.get(each.key) for each in self._others} | {_VERSION.key: self.gold_version}

    @cached_property
    def tables(self) -> dict[str, Table]:
        teams = {row["id"]: row["team"] for row in self.rows}
        pairs = [
            {"better": teams[each.better], "worse": teams[each.worse], "difference": each.difference}
            | {"low": each.interval[0], "high": each.interval[1], "p_value": each.p_value}
            | {"significant": each.p_value < 0.05, _VERSION.key: self.gold_version}
            for each in (self.standings.differences if self.standings else [])
        ]
        note, columns = self.method(), (self.label, self._others)
        title = f"Each team's {self.task.ranked_run} run"
        tables = [
            Table("ranking", title, build_ranking_columns(*columns), self.rows, f"{note} {_GROUP}"),
            Table("pairs", f"Paired tests of {self.label}", PAIRS, pairs, note),
            Table(
                "imported",
                "Baselines: runs imported for comparison",
                build_imported_columns(*columns),
                self.imported,
                note,
            ),
        ]
        return {table.name: table for table in tables}

    def simplify(self, name: str) -> Table:
        """Return a table without the repeated measure and without the gold's version, which its note gives."""
        table = self.tables[name]
        return table._replace(columns=[each for each in table.columns if each.key not in (self.measure, _VERSION.key)])

    def narrow_for_print(self, name: str) -> Table:
        """Return a table that is narrow enough for a paper."""
        table = self.simplify(name)
        return table._replace(columns=[each for each in table.columns if each.key not in _UNPRINTED.get(name, ())])

    def method(self) -> str:
        sampling = f"; {table.samples:,} bootstrap samples, seed {table.seed}" if (table := self.standings) else ""
        return f"Gold version {self.gold_version}{sampling}."

    def about(self) -> str:
        warning = " The gold or the rules have changed since." if self.outdated else ""
        if missing := len(self.left_out):
            warning += f" Final runs not scored yet: {missing}."
        return f"{self.task.challenge.name}, {self.task.title}, {self.dataset.slug}.{warning}"

    def data(self) -> dict[str, Any]:
        return {
            **{"challenge": self.task.challenge.slug, "task": self.task.slug, "corpus": self.dataset.slug},
            **{"published": self.task.results_published, "measure": self.measure, "gold_version": self.gold_version},
            **{name: getattr(self.standings, name, None) for name in ("made_at", "samples", "seed")},
            **{"outdated": self.outdated, "updating": self.updating, "left_out": len(self.left_out)},
            **{name: table.records() for name, table in self.tables.items()},
        }

    def chart(self) -> Chart | None:
        points = [_build_interval(f"{row['rank']}. {row['team']}", row, row["group"]) for row in self.rows]
        points += [_build_interval(f"{row['run']} ({row['origin']})", row, None) for row in self.imported]
        if not points:
            return None
        return build_interval_chart(
            "ranking",
            f"{self.label} and its deviation",
            sorted(points, key=lambda each: -each.value),
            across="Team",
            show=places,
            note=f"Runs of one group share a band. {self.method()}",
        )


def _build_interval(name: str, row: dict[str, Any], group: int | None) -> Interval:
    return Interval(name, row["value"], row["sd"], row["low"], row["high"], group)


def download_ranking(ranking: RankingTable, query: QueryDict) -> HttpResponse | None:
    """Return None if the query asks for no file."""
    stem = f"{ranking.task.challenge.slug}-{ranking.dataset.slug}-gold-{ranking.gold_version}"
    if name := query.get("chart"):
        if not (chart := ranking.chart()) or chart.name != name:
            raise Http404
        return build_download(chart.file(ranking.about()), f"{stem}-{name}.svg")
    if not (format := query.get("format")):
        return None
    require_choice("format", format, ("csv", "json", "tex"))
    name = require_choice("table", query.get("table") or "ranking", ranking.tables)
    if format == "json":
        return build_download(write_json(ranking.data()), f"{stem}-ranking.{format}")
    if format == "csv":
        return build_download(write_csv_file(ranking.tables[name]), f"{stem}-{name}.csv")
    return build_download(write_latex(ranking.narrow_for_print(name), ranking.about()), f"{stem}-{name}.tex")
