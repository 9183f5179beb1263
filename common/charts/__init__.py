"""Draws charts as SVG. `templates/chart.html` puts one on a page, and `Chart.file` makes a download."""

from common.charts.chart import Chart
from common.charts.points import Point, scatter
from common.charts.rows import Period, Spread, Track, bars, spreads, timeline
from common.charts.series import Mark, columns, lines

__all__ = [
    "Chart",
    "Mark",
    "Period",
    "Point",
    "Spread",
    "Track",
    "bars",
    "columns",
    "lines",
    "scatter",
    "spreads",
    "timeline",
]
