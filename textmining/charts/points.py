"""A scatter plot of servers, with a score on the vertical axis and a duration on the horizontal one."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from textmining.charts.chart import Chart, LegendEntry
from textmining.charts.scales import ValueFormatter, draw_x_labels, linear_scale, log_scale
from textmining.charts.svg import Canvas, shorten

_TOP, _BASE, _HEIGHT, _GUTTER = 24, 264, 304, 52
_LINE, _LETTER, _DOT = 13, 0.016, 0.012  # _LETTER and _DOT are fractions of a narrow plot's width


class Point(NamedTuple):
    name: str
    seconds: float
    value: float
    group: str


def scatter(
    name: str, title: str, points: Sequence[Point], *, across: str, upwards: str, show: ValueFormatter, note: str = ""
) -> Chart:
    """Values run from 0, or from -1 if one is negative, to 1. Each group has its own mark."""
    times, groups = [point.seconds for point in points], sorted({point.group for point in points})
    time, lowest = log_scale(min(times), max(times), show), -1 if min(point.value for point in points) < 0 else 0
    scale = linear_scale(1 - lowest, lambda value: f"{value + lowest:.1f}")

    def height(value: float) -> float:
        return _BASE - scale.place(value - lowest) * (_BASE - _TOP)

    rows = [[point.name, point.group, f"{point.value:.4f}", show(point.seconds)] for point in points]

    def draw(canvas: Canvas) -> None:
        for place, words in scale.ticks:
            y = _BASE - place * (_BASE - _TOP)
            canvas.line((0, y), (1, y), "grid" if place else "faint")
            canvas.label(0, y + 4, words, "end", dx=-6)
        canvas.label(0, 10, upwards, dx=-_GUTTER)
        draw_x_labels(canvas, time.ticks, _BASE + 17)
        canvas.label(0.5, _BASE + 35, across, "middle")
        spots = [(time.place(point.seconds), height(point.value)) for point in points]
        taken = [(x - _DOT, x + _DOT, y + 4) for x, y in spots]
        for point, row, (x, y) in zip(points, rows, spots, strict=True):
            label = shorten(point.name, 18)
            side = -1 if x + _LETTER * (len(label) + 1) > 1 else 1
            left, right = sorted((x + side * 1.5 * _DOT, x + side * _LETTER * (len(label) + 1)))
            line, step = y + 4, _LINE if y < (_TOP + _BASE) / 2 else -_LINE
            while any(left < end and start < right and abs(line - level) < _LINE - 2 for start, end, level in taken):
                line += step
            if _TOP - _LINE <= line <= _BASE + 4:
                taken.append((left, right, line))
                if line != y + 4:
                    canvas.line((x, y), (x + side * _DOT, line - 4), "faint")
                canvas.label(x, line, label, "start" if side > 0 else "end", dx=9 * side, fill="ink")
            canvas.dot(x, y, groups.index(point.group), 8)
            canvas.target(x - 0.012, x + 0.012, y - 7, 14, f"{row[0]}: {row[2]} in {row[3]}\n{row[1]}")

    def draw_key(index: int, canvas: Canvas) -> None:
        canvas.dot(0.5, 6, index, 8)

    keys = [LegendEntry(group, partial(draw_key, index)) for index, group in enumerate(groups)]
    return Chart(name, title, note, _HEIGHT, _GUTTER, draw, keys, ["Server", "Scored on", upwards, across], rows)
