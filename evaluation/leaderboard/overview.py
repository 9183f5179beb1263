"""Tables and charts about a whole challenge, for the organizers' overview paper."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import accumulate
from typing import Any

from common.tables import Column, Table, format_value
from common.templatetags.figures import count, format_figure
from evaluation.access import ResultsReader
from evaluation.dashboard.charts import REQUESTS_CHART, draw_charts, draw_requests_over_time
from evaluation.leaderboard import server_directory
from evaluation.leaderboard.columns import get_columns
from evaluation.leaderboard.table import find_versions_at
from evaluation.performance.declared_periods import is_recounting
from evaluation.performance.metrics import Metrics, Selection, count_requests, read_metrics
from servers.models import ServerVersion
from textmining.charts.chart import Chart
from textmining.charts.rows import build_bar_chart
from textmining.measurement.totals import OUTCOMES, Totals
from textmining.providers import PROVIDERS
from textmining.scoring.results import ratio

MAX_BARS = 16
_METADATA = (
    *("language", "method", "licence", "machine", "operating_system", "distributed", "links_identifiers"),
    *("country", "protocol", "formats"),
)


def _count_column(key: str, label: str, definition: str) -> Column:
    return Column(key, label, int, count, definition)


def _format_median(value: float | None) -> str:
    return format_value(None) if value is None else f"{value:,g}"


COLUMNS = {
    "participation": [
        Column("of", "Count of"),
        _count_column(
            "registered", "Registered", "Teams that asked to join or were invited; servers that were entered."
        ),
        _count_column("approved", "Approved", "Those that the organizers let in."),
        _count_column("active", "Active", "Servers that answered a request in this phase and period; teams with one."),
    ],
    "providers": [
        *get_columns("provider requests answered_share"),
        get_columns("median")[0]._replace(label="Median time"),
        Column(
            "mean_characters",
            "Mean characters",
            float,
            format_figure,
            "Mean length of answered documents.",
            "characters",
        ),
        Column("mean_bytes", "Mean bytes", float, format_figure, "The same, in UTF-8.", "bytes"),
        Column(
            "median_annotations",
            "Median annotations",
            float,
            _format_median,
            "Over every document in every answered request.",
            "annotations a document",
        ),
        *get_columns("mad"),
    ],
    "outcomes": get_columns(["provider", *OUTCOMES, "documents", "annotations"]),
    "requests": [
        Column("month", "Month"),
        *get_columns("provider"),
        Column("pattern", "Pattern"),
        *get_columns("requests"),
    ],
    "types": [
        Column("type", "Entity type"),
        _count_column("declared_by", "Declared by", "Servers that declared it at any time in this phase and period."),
        _count_column("returned_by", "Returned by", "Servers that returned an annotation of it."),
        _count_column("undeclared_by", "Undeclared", "Servers that returned it without having declared it."),
        *get_columns("annotations"),
    ],
    "metadata": [
        Column("field", "Field"),
        Column("value", "Value"),
        _count_column("servers", "Servers", "Approved servers."),
    ],
}


def find_median(counts: Mapping[int, int]) -> float | None:
    """Return the median of values that are given with their frequencies."""
    values = sorted(counts)
    running_totals = list(accumulate(counts[value] for value in values))
    if not (total := sum(counts.values())):
        return None
    lower, upper = (values[bisect_right(running_totals, index)] for index in ((total - 1) // 2, total // 2))
    return (lower + upper) / 2


@dataclass
class Overview:
    reader: ResultsReader
    selection: Selection

    @cached_property
    def metrics(self) -> list[Metrics]:
        scope = self.selection.scope
        return read_metrics(self.reader.get_ranked_entries(scope.phase), scope, ["times", "yields"])

    def heading(self) -> dict[str, Any]:
        challenge = self.reader.challenge
        return {"challenge": challenge.slug, **self.selection.fields(), "recounting": is_recounting(challenge)}

    @cached_property
    def tables(self) -> dict[str, Table]:
        providers, monthly = self._sum_by_provider(), self._list_request_counts()
        contents = {
            "participation": ("Registered and active", self._count_participants(), ""),
            "providers": ("Response time and documents by document source", providers, ""),
            "outcomes": ("Requests by outcome", providers, ""),
            "requests": ("Requests by month, document source and pattern", monthly, "Months are in UTC."),
            "types": ("Entity types declared and returned", self._count_types(), ""),
            "metadata": ("Servers by metadata", self._count_metadata(), "As the teams describe them now."),
        }
        return {name: Table(name, title, COLUMNS[name], rows, note) for name, (title, rows, note) in contents.items()}

    def _count_participants(self) -> list[dict[str, Any]]:
        challenge = self.reader.challenge
        active = [each.entry for each in self.metrics if each.overall.outcomes.get("answered")]
        teams = {entry.server.team_id for entry in active}
        rows = []
        for name, stored, used in (("Teams", challenge.participations, teams), ("Servers", challenge.entries, active)):
            approved = stored.exclude(approved_at=None).count()
            rows.append({"of": name, "registered": stored.count(), "approved": approved, "active": len(used)})
        return rows

    def _sum_by_provider(self) -> list[dict[str, Any]]:
        sums = {
            label: Totals.of(each.by_provider[name] for each in self.metrics if name in each.by_provider)
            for name, label in PROVIDERS.items()
        }
        rows = []
        for label, totals in (sums | {"All": Totals.of(sums.values())}).items():
            lengths = {
                "mean_characters": ratio(totals.characters, totals.examined, default=None),
                "median_annotations": find_median(totals.yields),
            }
            if totals.examined < totals.documents:
                lengths = dict.fromkeys(lengths)
            if totals.requests or label == "All":
                size = ratio(totals.size, totals.documents, default=None)
                rows.append({"provider": label, **totals.figures(), "mean_bytes": size, **lengths})
        return rows

    @cached_property
    def _counts(self) -> dict[tuple[datetime, str, str], int]:
        return count_requests([each.entry.pk for each in self.metrics], self.selection.scope, "month")

    def _list_request_counts(self) -> list[dict[str, Any]]:
        return [
            {"month": f"{month:%Y-%m}", "provider": PROVIDERS[provider], "pattern": pattern, "requests": requests}
            for (month, provider, pattern), requests in sorted(self._counts.items())
        ]

    def _find_declared_types(self) -> dict[int, set[str]]:
        """Return the entity types that each server declared at any time in the period."""
        entries, (since, until) = [each.entry for each in self.metrics], self.selection.scope.period_in_phase
        declared = {id: set(version.mapped_types) for id, version in find_versions_at(entries, since).items()}
        made = ServerVersion.objects.filter(server__in=declared, created_at__gte=since, created_at__lt=until)
        for version in made:
            declared[version.server_id].update(version.mapped_types)
        return declared

    def _count_types(self) -> list[dict[str, Any]]:
        declared, counts = self._find_declared_types(), defaultdict[str, Counter[str]](Counter)
        for each in self.metrics:
            own, returned = declared[each.entry.server_id], each.overall.types
            for name in own | returned.keys():
                counts[name].update(
                    declared_by=name in own,
                    returned_by=name in returned,
                    undeclared_by=name not in own,
                    annotations=returned.get(name, 0),
                )
        rows: list[dict[str, Any]] = [
            {"type": name} | {key: int(value) for key, value in counted.items()} for name, counted in counts.items()
        ]
        return sorted(rows, key=lambda row: (-row["declared_by"], -row["annotations"], row["type"]))

    def _count_metadata(self) -> list[dict[str, Any]]:
        servers = server_directory.build_directory(each.entry for each in self.metrics).rows
        labels, rows = {column.key: column.label for column in server_directory.DETAILS}, []
        for field in _METADATA:
            # Teams type these, so "python" and "Python " are one value, under its commonest spelling.
            spellings = defaultdict[str, Counter[str]](Counter)
            for server in servers:
                for value in server[field] if isinstance(server[field], list) else [server[field]]:
                    spelling = "not stated" if value is None else " ".join(format_value(value).split())
                    spellings[spelling.casefold()][spelling] += 1
            counts = sorted((-each.total(), each.most_common(1)[0][0]) for each in spellings.values())
            rows += [{"field": labels[field], "value": value, "servers": -negated} for negated, value in counts]
        return rows

    @cached_property
    def charts(self) -> list[Chart]:
        rows = {name: table.rows for name, table in self.tables.items()}
        providers, stages = rows["providers"][:-1], ("registered", "approved", "active")
        drawn = [
            *draw_charts(self.metrics, self.selection, [REQUESTS_CHART]),
            draw_requests_over_time(self._counts, "month", "provider"),
            draw_requests_over_time(self._counts, "month", "pattern"),
            self._draw_bars("median-time", "Median response time by document source", "providers", providers, "median"),
            self._draw_bars("length", "Mean document length, in characters", "providers", providers, "mean_characters"),
            self._draw_bars(
                "annotations", "Median annotations a document", "providers", providers, "median_annotations"
            ),
            self._draw_bars("participation", "Registered and active", "participation", rows["participation"], *stages),
            self._draw_bars("types", "Servers by entity type", "types", rows["types"], "declared_by", "returned_by"),
            *draw_charts(self.metrics, self.selection, ("response-time-distribution", "response-times", "outages")),
        ]
        for column in (each for each in server_directory.DETAILS if each.key in _METADATA):
            values = [row for row in rows["metadata"] if row["field"] == column.label]
            if any(row["value"] != "not stated" for row in values):
                name, title = f"servers-by-{column.key.replace('_', '-')}", f"Servers: {column.label.lower()}"
                drawn.append(self._draw_bars(name, title, "metadata", values, "servers", across="value"))
        return [chart for chart in drawn if chart]

    def _draw_bars(
        self, name: str, title: str, table: str, rows: Sequence[Mapping[str, Any]], *keys: str, across: str = ""
    ) -> Chart | None:
        columns = {column.key: column for column in COLUMNS[table]}
        category = columns[across] if across else COLUMNS[table][0]
        if not (known := [row for row in rows if all(row[key] is not None for key in keys)]):
            return None
        note = f"The first {MAX_BARS} of {len(known)}; the table has them all." if len(known) > MAX_BARS else ""
        series = {columns[key].label: [row[key] for row in known[:MAX_BARS]] for key in keys}
        names = [row[category.key] for row in known[:MAX_BARS]]
        return build_bar_chart(name, title, names, series, across=category.label, show=columns[keys[0]].show, note=note)
