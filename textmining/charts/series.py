"""Charts with a vertical value axis: stacked columns, lines over time or over a number, and scatter plots."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import partial
from typing import NamedTuple

from textmining.charts import scales
from textmining.charts.chart import Chart, LegendEntry
from textmining.charts.scales import MAX_LABELS, Scale, ValueFormatter, draw_x_labels, format_number, format_time
from textmining.charts.svg import Canvas, format_tooltip, series_colour, shorten

_TOP, _BASE, _HEIGHT, _GUTTER = 24, 204, 226, 52
_MAX_DOTS = 45
_SHORTEST_SCORE_AXIS = 0.1
_SCATTER_BASE, _SCATTER_HEIGHT = 304, 344
_LINE, _LETTER, _DOT = 13, 0.016, 0.012  # _LETTER and _DOT are fractions of a narrow plot's width


class Mark(NamedTuple):
    at: datetime
    what: str


def _y(fraction: float, base: int = _BASE) -> float:
    return base - fraction * (base - _TOP)


def _draw_axis(canvas: Canvas, scale: Scale, base: int = _BASE) -> None:
    for place, words in scale.ticks:
        canvas.line((0, _y(place, base)), (1, _y(place, base)), "grid" if place else "faint")
        canvas.label(0, _y(place, base) + 4, words, "end", dx=-6)


def _build_legend(names: Iterable[str], draw: Callable[[int, Canvas], None]) -> list[LegendEntry]:
    return [LegendEntry(name, partial(draw, index)) for index, name in enumerate(names)]


def build_fill_legend(names: Collection[str]) -> list[LegendEntry]:
    """A single series needs no legend."""
    legend = _build_legend(names, lambda index, canvas: canvas.box(0, 1, 0, 12, canvas.series_fill(index)))
    return legend if len(names) > 1 else []


def _draw_line_key(index: int, canvas: Canvas) -> None:
    canvas.curve([(0, 6), (1, 6)], index)
    canvas.dot(0.5, 6, index, 5)


def _draw_mark_key(index: int, canvas: Canvas) -> None:
    canvas.line((0.1, 0), (0.1, 12), "ink", dash="3 2")
    canvas.label(0.3, 10, str(index + 1), fill="ink")


def _format_values(values: Iterable[float | None], show: ValueFormatter) -> list[str]:
    return ["–" if value is None else show(value) for value in values]


def build_column_chart(
    name: str,
    title: str,
    categories: Sequence[str],
    series: Mapping[str, Sequence[float]],
    *,
    across: str,
    unit: str,
    note: str = "",
    ticks: Sequence[tuple[float, str]] | None = None,
) -> Chart:
    """Each series has a value for each category. `across` names the categories, and `unit` the values."""
    stacks = [[values[index] for values in series.values()] for index in range(len(categories))]
    whole = all(value == int(value) for stack in stacks for value in stack)
    scale = scales.linear_scale(max(map(sum, stacks), default=0), scales.format_compact, whole=whole)
    width = 1 / max(len(stacks), 1)
    half, several = min(width * 0.4, 0.07), len(series) > 1
    centres = [((index + 0.5) * width, category) for index, category in enumerate(categories)]

    def draw(canvas: Canvas) -> None:
        _draw_axis(canvas, scale)
        canvas.label(0, 10, unit, dx=-_GUTTER)
        for (centre, category), stack in zip(centres, stacks, strict=True):
            below = 0.0
            for index, value in enumerate(stack):
                if value:
                    top, bottom = _y(scale.place(below + value)), _y(scale.place(below))
                    canvas.box(centre - half, centre + half, top, bottom - top, canvas.series_fill(index))
                below += value
            named = zip(series, stack, strict=True)
            parts = [f"{each}: {format_number(value)}" for each, value in named if several and value]
            tip = "\n".join([f"{category}: {format_number(below)} {unit}", *parts])
            canvas.target(centre - width / 2, centre + width / 2, _TOP, _BASE - _TOP, tip)
        draw_x_labels(canvas, ticks or centres[:: math.ceil(len(centres) / MAX_LABELS) or 1], _BASE + 17)

    rows = [
        [category, *map(format_number, stack), *([format_number(sum(stack))] if several else [])]
        for category, stack in zip(categories, stacks, strict=True)
    ]
    headings = [across, *(f"{each} ({unit})" for each in (*series, *(["All"] if several else [])))]
    return Chart(name, title, note, _HEIGHT, _GUTTER, draw, build_fill_legend(series), headings, rows)


def build_line_chart(
    name: str,
    title: str,
    starts: Sequence[datetime],
    series: Mapping[str, Sequence[float | None]],
    *,
    step: timedelta,
    zone: tzinfo,
    show: ValueFormatter,
    note: str = "",
    marks: Sequence[Mark] = (),
) -> Chart:
    """Each value stands for `step` from its start; a line breaks where one is missing. Marks are numbered."""
    times = [*starts, *(start + step for start in starts), *(mark.at for mark in marks)]
    time = scales.time_scale(min(times), max(times), zone) if times else Scale(float, [])
    scale = scales.linear_scale(max((value or 0 for values in series.values() for value in values), default=0), show)
    spans = [(time.place(start.timestamp()), time.place((start + step).timestamp())) for start in starts]
    rows = [
        [format_time(start, zone), *_format_values((each[index] for each in series.values()), show)]
        for index, start in enumerate(starts)
    ]
    notes = [f"{format_time(mark.at, zone)}: {mark.what}" for mark in marks]

    def draw(canvas: Canvas) -> None:
        _draw_axis(canvas, scale)
        draw_x_labels(canvas, time.ticks, _BASE + 17)
        for index, values in enumerate(series.values()):
            runs: list[list[tuple[float, float]]] = []
            for at, value in enumerate(values):
                if value is not None:
                    if not at or values[at - 1] is None or starts[at] - starts[at - 1] > step:
                        runs.append([])
                    runs[-1].append((sum(spans[at]) / 2, _y(scale.place(value))))
            for run in runs:
                canvas.curve(run, index)
                for x, y in run if len(starts) <= _MAX_DOTS or len(run) == 1 else []:
                    canvas.dot(x, y, index, 5)
        for (left, right), (when, *shown) in zip(spans, rows, strict=True):
            canvas.target(left, right, _TOP, _BASE - _TOP, format_tooltip(f"From {when}", series, shown))
        _draw_marks(canvas, [time.place(mark.at.timestamp()) for mark in marks], notes)

    keys = _build_legend(series, _draw_line_key) + _build_legend(notes, _draw_mark_key)
    return Chart(name, title, note, _HEIGHT, _GUTTER, draw, keys, ["From", *series], rows)


def build_curve_chart(
    name: str,
    title: str,
    positions: Sequence[float],
    series: Mapping[str, Sequence[float | None]],
    *,
    across: str,
    show: ValueFormatter,
) -> Chart:
    """Each series has a value, or None, for each position on the horizontal axis. The positions must rise."""
    axis = scales.linear_scale(max(positions), format_number)
    scale = scales.linear_scale(max(value or 0 for values in series.values() for value in values), show)
    table = zip(positions, *series.values(), strict=True)
    rows = [[format_number(position), *_format_values(values, show)] for position, *values in table]

    def draw(canvas: Canvas) -> None:
        _draw_axis(canvas, scale)
        draw_x_labels(canvas, axis.ticks, _BASE + 17)
        canvas.label(0.5, _BASE + 35, across, "middle")
        for index, values in enumerate(series.values()):
            pairs = zip(positions, values, strict=True)
            points = [(axis.place(x), _y(scale.place(value))) for x, value in pairs if value is not None]
            canvas.curve(points, index)
            for x, y in points:
                canvas.dot(x, y, index, 5)

    keys = _build_legend(series, _draw_line_key)
    return Chart(name, title, "", _HEIGHT + 18, _GUTTER, draw, keys, [across, *series], rows)


def _draw_marks(canvas: Canvas, places: list[float], notes: list[str]) -> None:
    """Draw numbered vertical lines. Those that lie close together share one label."""
    groups: list[list[int]] = []
    for index, place in enumerate(places):
        canvas.line((place, _TOP - 6), (place, _BASE), "ink", dash="3 2")
        if not groups or place - places[groups[-1][0]] > 0.1:
            groups.append([])
        groups[-1].append(index)
    for first, *others in groups:
        place = places[first]
        canvas.label(place, _TOP - 10, f"{first + 1}{f'–{others[-1] + 1}' if others else ''}", "middle", fill="ink")
        canvas.target(place - 0.02, place + 0.02, 0, _TOP, "\n".join(notes[each] for each in (first, *others)))


class Point(NamedTuple):
    name: str
    seconds: float
    value: float
    group: str
    interval: tuple[float, float] | None = None
    is_muted: bool = False  # It is unranked, so it gets no group's mark.


def _draw_muted_mark(canvas: Canvas, x: float, y: float) -> None:
    canvas.label(x, y + 4, "✕", "middle")


def build_scatter_chart(
    name: str, title: str, points: Sequence[Point], *, across: str, upwards: str, show: ValueFormatter, note: str = ""
) -> Chart:
    """Each group has its own mark. The vertical axis need not start at zero, because there are no bars."""
    times = [point.seconds for point in points]
    groups = sorted({point.group for point in points if not point.is_muted})
    values = [value for point in points for value in (point.value, *(point.interval or ()))]
    time, highest = scales.log_scale(min(times), max(times), show), max(*values, _SHORTEST_SCORE_AXIS)
    scale = scales.range_scale(min(*values, highest - _SHORTEST_SCORE_AXIS), highest, format_number)
    rows = [
        [
            point.name,
            f"{point.group}{', unranked' if point.is_muted else ''}",
            f"{point.value:.4f}",
            show(point.seconds),
        ]
        for point in points
    ]

    def draw(canvas: Canvas) -> None:
        _draw_axis(canvas, scale, _SCATTER_BASE)
        canvas.label(0, 10, upwards, dx=-_GUTTER)
        draw_x_labels(canvas, time.ticks, _SCATTER_BASE + 17)
        canvas.label(0.5, _SCATTER_BASE + 35, across, "middle")
        centres = [(time.place(point.seconds), _y(scale.place(point.value), _SCATTER_BASE)) for point in points]
        taken = [(x - _DOT, x + _DOT, y + 4) for x, y in centres]
        for point, row, (x, y) in zip(points, rows, centres, strict=True):
            label = shorten(point.name, 28)
            side = -1 if x + _LETTER * (len(label) + 1) > 1 else 1
            left, right = sorted((x + side * 1.5 * _DOT, x + side * _LETTER * (len(label) + 1)))
            line, step = y + 4, _LINE if y < (_TOP + _SCATTER_BASE) / 2 else -_LINE
            while any(left < end and start < right and abs(line - level) < _LINE - 2 for start, end, level in taken):
                line += step
            if _TOP - _LINE <= line <= _SCATTER_BASE + 4:
                taken.append((left, right, line))
                if line != y + 4:
                    canvas.line((x, y), (x + side * _DOT, line - 4), "faint")
                canvas.label(
                    x,
                    line,
                    label,
                    "start" if side > 0 else "end",
                    dx=9 * side,
                    fill="faint" if point.is_muted else "ink",
                )
            if point.is_muted:
                _draw_muted_mark(canvas, x, y)
            else:
                if point.interval:
                    low, high = (_y(scale.place(end), _SCATTER_BASE) for end in point.interval)
                    canvas.line((x, low), (x, high), series_colour(groups.index(point.group)), 1.5)
                canvas.dot(x, y, groups.index(point.group), 9)
            canvas.target(x - 0.012, x + 0.012, y - 7, 14, f"{row[0]}: {row[2]} in {row[3]}\n{row[1]}")

    keys = _build_legend(groups, lambda index, canvas: canvas.dot(0.5, 6, index, 9))
    if any(point.is_muted for point in points):
        keys.append(LegendEntry("Unranked", lambda canvas: _draw_muted_mark(canvas, 0.5, 6)))
    headings = ["Server", "Scored on", upwards, across]
    return Chart(name, title, note, _SCATTER_HEIGHT, _GUTTER, draw, keys, headings, rows, is_wide=True)
