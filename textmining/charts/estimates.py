"""A chart of scores with error bars, one row for each."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from textmining.charts.chart import Chart, LegendEntry
from textmining.charts.rows import AXIS, ROW, draw_frame
from textmining.charts.scales import ValueFormatter, format_number, range_scale
from textmining.charts.svg import Canvas


class Interval(NamedTuple):
    name: str
    value: float
    sd: float
    low: float
    high: float
    group: int | None  # none for one that is only shown for comparison


def build_interval_chart(
    name: str, title: str, points: Sequence[Interval], *, across: str, show: ValueFormatter, note: str = ""
) -> Chart:
    """Draw the points, which come best first. The axis need not start at zero, because there are no bars."""
    least = min(min(each.low, each.value - each.sd) for each in points)
    most = max(max(each.high, each.value + each.sd) for each in points)
    scale = range_scale(least, most, format_number)
    headings = [across, "Value", "SD", "From", "To", "Group"]
    rows = [[each.name, *map(show, each[1:5]), str(each.group or "–")] for each in points]

    def draw(canvas: Canvas) -> None:
        grouped = [(row, each.group) for row, each in enumerate(points) if each.group]
        for group, members in groupby(grouped, key=lambda each: each[1]):
            own = [row for row, _ in members]
            canvas.box(0, 1, own[0] * ROW + 1, (own[-1] - own[0] + 1) * ROW - 3, "band")
            canvas.label(1, own[0] * ROW + 13, f"Group {group}", "end", dx=-5)
        draw_frame(canvas, [each.name for each in points], scale)
        for row, each in enumerate(points):
            middle, series = row * ROW + 24, 0 if each.group else 1
            low, high = scale.place(each.low), scale.place(each.high)
            canvas.line((0, middle), (low, middle), "calm", dash="1 4")  # leads the eye from the name
            canvas.line((low, middle), (high, middle), f"s{series}", 1.5)
            for end in (low, high):
                canvas.line((end, middle - 4), (end, middle + 4), f"s{series}", 1.5)
            near, far = (scale.place(each.value + sign * each.sd) for sign in (-1, 1))
            canvas.line((near, middle), (far, middle), f"s{series}", 5)
            canvas.dot(scale.place(each.value), middle, series, 10)
            values = map(": ".join, zip(headings[1:], rows[row][1:], strict=True))
            canvas.target(0, 1, row * ROW, ROW, "\n".join([each.name, *values]))

    keys = [
        LegendEntry("Score", lambda canvas: canvas.dot(0.5, 6, 0, 10)),
        LegendEntry("One deviation each way", lambda canvas: canvas.line((0, 6), (1, 6), "s0", 5)),
        LegendEntry("95 % interval", lambda canvas: canvas.line((0, 6), (1, 6), "s0", 1.5)),
    ]
    if not all(each.group for each in points):
        keys.append(LegendEntry("For comparison, in no group", lambda canvas: canvas.dot(0.5, 6, 1, 10)))
    return Chart(name, title, note, len(points) * ROW + AXIS, 0, draw, keys, headings, rows)
