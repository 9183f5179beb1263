"""A chart of named points: a share upwards, against a time."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from challenges.charts.chart import Chart, Key
from challenges.charts.scales import Show, label_across, linear, logarithmic
from challenges.charts.svg import Canvas, shortened

_TOP, _BASE, _HEIGHT, _GUTTER = 24, 264, 304, 52
_LINE, _LABEL_WIDTH = 13, 0.2


class Point(NamedTuple):
    name: str
    seconds: float
    value: float
    group: str


def scatter(
    name: str, title: str, points: Sequence[Point], *, across: str, upwards: str, show: Show, note: str = ""
) -> Chart:
    """Values run from 0, or from -1 if one is negative, to 1. Each group has its own mark."""
    times, groups = [point.seconds for point in points], sorted({point.group for point in points})
    time, lowest = logarithmic(min(times), max(times), show), -1 if min(point.value for point in points) < 0 else 0
    scale = linear(1 - lowest, lambda value: f"{value + lowest:.1f}")

    def height(value: float) -> float:
        return _BASE - scale.place(value - lowest) * (_BASE - _TOP)

    rows = [[point.name, point.group, f"{point.value:.4f}", show(point.seconds)] for point in points]

    def draw(canvas: Canvas) -> None:
        for place, words in scale.ticks:
            y = _BASE - place * (_BASE - _TOP)
            canvas.line((0, y), (1, y), "grid" if place else "faint")
            canvas.label(0, y + 4, words, "end", dx=-6)
        canvas.label(0, 10, upwards, dx=-_GUTTER)
        label_across(canvas, time.ticks, _BASE + 17)
        canvas.label(0.5, _BASE + 35, across, "middle")
        taken: list[tuple[float, float]] = []
        for point, row in sorted(zip(points, rows, strict=True), key=lambda each: -each[0].value):
            x, y = time.place(point.seconds), height(point.value)
            canvas.dot(x, y, groups.index(point.group), 8)
            on_left = x > 1 - _LABEL_WIDTH
            left, line = x - _LABEL_WIDTH * on_left, min(y + 4, _BASE - 3)
            step = _LINE if y < (_TOP + _BASE) / 2 else -_LINE
            while any(abs(left - other) < _LABEL_WIDTH and abs(line - level) < _LINE for other, level in taken):
                line += step
            if _TOP - _LINE <= line <= _BASE:
                taken.append((left, line))
                anchor, dx = ("end", -9) if on_left else ("start", 9)
                canvas.label(x, line, shortened(point.name, 18), anchor, dx=dx, fill="ink")
            canvas.target(x - 0.012, x + 0.012, y - 7, 14, f"{row[0]}: {row[2]} in {row[3]}\n{row[1]}")

    def draw_key(index: int, canvas: Canvas) -> None:
        canvas.dot(0.5, 6, index, 8)

    keys = [Key(group, partial(draw_key, index)) for index, group in enumerate(groups)]
    return Chart(name, title, note, _HEIGHT, _GUTTER, draw, keys, ["Server", "Scored on", upwards, across], rows)
