"""Draws the charts of the dashboards and the leaderboard. A function returns None if its chart would be empty."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial

from django.core.exceptions import ValidationError
from django.utils.text import capfirst

from common.tables import Row
from common.templatetags.figures import format_duration, trim_zeros
from common.time_zones import shown_zone
from evaluation.dashboard.time_steps import (
    Step,
    count_requests_by_step,
    read_recent_activity,
    read_response_times_by_step,
)
from evaluation.leaderboard.table import Leaderboard
from evaluation.performance.metrics import (
    DAY,
    HOUR,
    STEPS,
    Metrics,
    Scope,
    Selection,
    count_requests,
    find_days_with_requests,
    list_step_starts,
    read_uptime_history,
    sum_over_time,
)
from servers.history import find_version_changes
from servers.models import Entry
from textmining.charts.chart import Chart
from textmining.charts.rows import Period, Spread, Track, build_spread_chart, build_timeline_chart
from textmining.charts.scales import format_number, format_time, time_scale
from textmining.charts.series import Mark, Point, build_column_chart, build_line_chart, build_scatter_chart
from textmining.http.causes import Cause
from textmining.measurement.histogram import Histogram
from textmining.measurement.reliability import TimeSpan, measure_outage
from textmining.measurement.totals import Totals
from textmining.providers import PROVIDERS

HOURLY_FOR = timedelta(days=7)
MAX_MARKS = 20
QUALITY_CHART = "quality-against-speed"
REQUESTS_CHART = "requests-over-time"
PERCENTILES = (5, 25, 50, 75, 95, 99)
_BIN_EDGES = [each * 10.0**power for power in range(-4, 4) for each in (1, 1.6, 2.5, 4, 6.3)]


def _format_duration(seconds: float) -> str:
    return trim_zeros(format_duration(seconds))


def _name_step(start: datetime, step: Step) -> str:
    if step.length < DAY:
        return format_time(start, shown_zone())
    return f"{start:%b %Y}" if step.name == "month" else f"{start.day} {start:%b %Y}"


def _describe_step(step: Step) -> str:
    if step.length < DAY:
        return f"Times are in {shown_zone()}."
    return "Weeks begin on Monday at 00:00 UTC." if step.name == "week" else f"{step.name.capitalize()}s are in UTC."


def _draw_counts(
    name: str, title: str, starts: Sequence[datetime], series: Mapping[str, Sequence[float]], step: Step, note: str
) -> Chart:
    """Draw a column of requests for each step."""
    labels = [_name_step(start, step) for start in starts]
    zone = shown_zone() if step.length < DAY else UTC
    ticks = None if step.name == "month" else time_scale(starts[0], starts[-1] + step.length, zone).ticks
    return build_column_chart(name, title, labels, series, across="From", unit="requests", note=note, ticks=ticks)


def _draw_requests(name: str, counts: Mapping[tuple[datetime, str], int], step: Step, by: str) -> Chart | None:
    """Draw counts of requests as columns, stacked by provider or by load pattern."""
    if not (used := {start for start, _ in counts}):
        return None
    if step.name in STEPS:
        starts = list(list_step_starts(used, step.name))
    else:
        starts = [min(used) + index * step.length for index in range((max(used) - min(used)) // step.length + 1)]
    # List every provider, so that each has the same colour on every chart.
    parts = PROVIDERS if by == "provider" else {part: part.capitalize() for part in sorted({n for _, n in counts})}
    series = {label: [counts.get((start, part), 0) for start in starts] for part, label in parts.items()}
    title = f"Requests per {step.name}, by {'document source' if by == 'provider' else by}"
    return _draw_counts(name, title, starts, series, step, f"Every outcome counts. {_describe_step(step)}")


def draw_requests_over_time(found: Mapping[tuple[datetime, str, str], int], step: str, by: str) -> Chart | None:
    counts = Counter[tuple[datetime, str]]()
    for (start, provider, pattern), requests in found.items():
        counts[start, provider if by == "provider" else pattern] += requests
    return _draw_requests(f"requests-by-{step}-and-{by}", counts, Step.named(step), by)


def _draw_requests_by_week(metrics: Sequence[Metrics], selection: Selection) -> Chart | None:
    counts = count_requests([each.entry.pk for each in metrics], selection.scope, "week")
    chosen = {key: requests for key, requests in counts.items() if selection.provider in ("", key[1])}
    return draw_requests_over_time(chosen, "week", "provider")


def _draw_requests_by_step(metrics: Sequence[Metrics], selection: Selection) -> Chart | None:
    step, counts = count_requests_by_step([each.entry.pk for each in metrics], selection.scope)
    chosen = {key: requests for key, requests in counts.items() if selection.provider in ("", key[1])}
    return _draw_requests(REQUESTS_CHART, chosen, step, "provider")


def draw_recent_activity(entry_ids: Collection[int]) -> list[Chart]:
    """Draw the load, the response time and the failures of the last minutes."""
    step, activity = read_recent_activity(entry_ids)
    starts, (due, failed, means, slowest) = list(activity), zip(*activity.values(), strict=True)
    if not any(due):
        return []
    seconds = step.length.total_seconds()
    note = f"The last {_format_duration(len(starts) * seconds)}, in steps of {_format_duration(seconds)}."
    draw_lines = partial(build_line_chart, step=step.length, zone=shown_zone(), note=note)
    load = {"Requests a second": [number / seconds for number in due]}
    times = {"Mean": means, "Slowest": slowest}
    return [
        draw_lines("live-load", "Load", starts, load, show=format_number),
        draw_lines("live-response-time", "Response time", starts, times, show=_format_duration),
        _draw_counts("live-failures", "Failed requests", starts, {"Failed": failed}, step, note),
    ]


def _draw_response_times(metrics: Sequence[Metrics], selection: Selection) -> Chart | None:
    times = [(each.entry.server.name, each.get_totals(selection.provider).times) for each in metrics]
    boxes = [Spread(name, *(at or 0 for at in each.percentiles(*PERCENTILES))) for name, each in times if each.counts]
    if not boxes:
        return None
    note = "Answered requests only, on a logarithmic axis."
    boxes.sort(key=lambda box: box.median)
    return build_spread_chart(
        "response-times", "Response time by server", boxes, across="Server", show=_format_duration, note=note
    )


def _draw_distribution(metrics: Sequence[Metrics], selection: Selection) -> Chart | None:
    bins: dict[str, Counter[int]] = {name: Counter() for name in PROVIDERS}
    for name in [selection.provider] if selection.provider else PROVIDERS:
        times = Histogram()
        for each in metrics:
            times.merge(each.get_totals(name).times)
        for seconds, count in times.values():
            bins[name][min(max(bisect_left(_BIN_EDGES, seconds), 1), len(_BIN_EDGES) - 1)] += count
    if not (used := [at for counts in bins.values() for at in counts]):
        return None
    shown = range(min(used), max(used) + 1)
    edges = [_format_duration(edge) for edge in _BIN_EDGES[shown[0] - 1 : shown[-1] + 1]]
    return build_column_chart(
        "response-time-distribution",
        "Response-time distribution",
        [f"{edges[at]} to {edges[at + 1]}" for at in range(len(shown))],
        {label: [bins[name][at] for at in shown] for name, label in PROVIDERS.items()},
        across="Response time",
        unit="requests",
        note="Answered requests of all these servers. Bins are equal on a logarithmic axis.",
        ticks=[(at / len(shown), edge) for at, edge in enumerate(edges)][:: math.ceil(len(edges) / 7)],
    )


def _draw_outages(metrics: Sequence[Metrics], selection: Selection) -> Chart | None:
    period = selection.scope.period_in_phase
    observed, outages = read_uptime_history([each.entry.pk for each in metrics], selection.scope.hidden)

    def cut(starts_at: datetime, ends_at: datetime, what: str = "") -> Period:
        return Period(max(starts_at, period.starts_at), min(ends_at, period.ends_at), what)

    def track(entry: Entry) -> Track:
        down = []
        for outage in outages[entry.pk]:
            if length := measure_outage(outage, observed[entry.pk], period):
                so_far = "" if outage.closed and outage.ends_at <= period.ends_at else " so far"
                what = f"{format_duration(length)}{so_far}, {Cause(outage.cause).label}"
                down.append(cut(outage.starts_at, outage.ends_at, what))
        return Track(entry.server.name, [cut(*span) for span in observed[entry.pk] if span.overlap(period)], down)

    tracks = [track(each.entry) for each in metrics]
    if not (spans := [span for each in tracks for span in each.observed]):
        return None
    whole, zone = Period(min(each.starts_at for each in spans), max(each.ends_at for each in spans)), shown_zone()
    note = f"Where a line is missing, the server was not monitored. Times are in {zone}."
    return build_timeline_chart("outages", "Outage timeline", tracks, whole, zone=zone, note=note)


_PAGE_CHARTS = {
    REQUESTS_CHART: _draw_requests_by_step,
    "response-time-distribution": _draw_distribution,
    "response-times": _draw_response_times,
    "outages": _draw_outages,
}
CHARTS = _PAGE_CHARTS | {"requests-by-week-and-provider": _draw_requests_by_week}


def draw_charts(metrics: Sequence[Metrics], selection: Selection, names: Collection[str] = _PAGE_CHARTS) -> list[Chart]:
    return [chart for name, draw in CHARTS.items() if name in names and (chart := draw(metrics, selection))]


def draw_quality_against_speed(board: Leaderboard) -> Chart | None:
    def place(row: Row) -> Point:
        name = f"{row['name']} (baseline)" if row["baseline"] else row["name"]
        group = f"{capfirst(row['measure'])} on {row['scored_on']}"
        interval = None if row["score_low"] is None else (row["score_low"], row["score_high"])
        return Point(name, row["charged_time"], row["score"], group, interval, is_muted=bool(row["unranked"]))

    shown = [row for row in board.scored if row["score"] is not None and row["answered"] and row["charged_time"]]
    if not (points := list(map(place, shown))):
        return None
    note = (
        "The best servers are at the top left. A vertical line is a score's 95 % interval. "
        "Compare scores only between marks of one kind, and times only within a protocol."
    )
    axes = {"across": "Penalised time", "upwards": "Score"}
    return build_scatter_chart(QUALITY_CHART, "Quality against speed", points, show=_format_duration, note=note, **axes)


def draw_leaderboard_charts(board: Leaderboard, names: Collection[str]) -> list[Chart]:
    quality = draw_quality_against_speed(board) if QUALITY_CHART in names else None
    return [*filter(None, [quality]), *draw_charts(board.metrics, board.selection, names)]


def sum_response_times(entry: Entry, step: str = "") -> tuple[str, dict[datetime, Totals]]:
    """Return the step and its totals: by day, or by hour for the last week. The default is hours if they cover all."""
    if step not in ("", "hour", "day"):
        raise ValidationError({"step": "Give hour or day."})
    days = find_days_with_requests(entry.pk) or TimeSpan(*[entry.server.created_at] * 2)
    step = step or ("hour" if days.ends_at - days.starts_at <= HOURLY_FOR else "day")
    scope = Scope(since=days.ends_at - HOURLY_FOR if step == "hour" else None)
    sums = sum_over_time([entry.pk], scope, step)
    return step, {start: totals for (start,), totals in sorted(sums.items())}


def list_version_marks(entry: Entry) -> list[Mark]:
    """Mark the server's changes of version or URL. The URL itself is left out, since the chart may be shared."""
    marks: dict[datetime, list[str]] = {}
    for change in find_version_changes(entry.server.versions.all()):
        if change.field in ("url", "version"):
            what = "URL changed" if change.field == "url" else f"version {change.before} to {change.after}"
            marks.setdefault(change.at, []).append(what)
    return [Mark(at, ", ".join(what)) for at, what in marks.items()]


def draw_response_time_over_time(entry: Entry, step_name: str = "") -> Chart | None:
    """Without a step, choose the one that fits the server's requests."""
    if step_name:
        sums = sum_response_times(entry, step_name)[1]
        step, times = Step.named(step_name), {start: totals.times for start, totals in sums.items()}
    else:
        step, times = read_response_times_by_step(entry.pk)
    if not any(each.counts for each in times.values()):
        return None
    starts = sorted(times)
    # A later change is marked only if the longer axis leaves the data enough room.
    until = starts[-1] + (DAY + HOURLY_FOR if step.length >= HOUR else starts[-1] - starts[0] + step.length)
    marks = [mark for mark in list_version_marks(entry) if starts[0] <= mark.at <= until]
    note = f"Answered requests only; the line breaks where there was none. {_describe_step(step)}"
    if len(marks) > MAX_MARKS:
        note += f" The latest {MAX_MARKS} of {len(marks)} changes are marked."
    medians, p95s = zip(*(times[start].percentiles(50, 95) for start in starts), strict=True)
    return build_line_chart(
        "response-time-over-time",
        f"Response time of {entry.server.name}, per {step.name}",
        starts,
        {"Median": medians, "95th percentile": p95s},
        step=step.length,
        zone=shown_zone(),
        show=_format_duration,
        note=note,
        marks=marks[-MAX_MARKS:],
    )
