"""Axis scales, which map a value to a position from 0 to 1 and choose the tick labels."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple

from textmining.charts.svg import Canvas

ValueFormatter = Callable[[float], str]
MAX_LABELS = 7
_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_STEPS = (1, 2, 5, 15, 30, *(_MINUTE * n for n in (1, 2, 5, 15, 30)), *(_HOUR * n for n in (1, 2, 3, 6, 12)))
_DAYS = (1, 2, 4, 7, 14, 28)
# Tick values in seconds. Each is a round number in the unit in which it is shown.
_DURATIONS = (*(each * 10.0**power for power in range(-6, 2) for each in (1, 3)), 120, 600, 1800, 7200)


class Scale(NamedTuple):
    place: Callable[[float], float]
    ticks: list[tuple[float, str]]


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def format_compact(value: float) -> str:
    size, suffix = next((each for each in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= each[0]), (1, ""))
    return format_number(value / size) + suffix


def _find_step(width: float) -> float:
    """Return the smallest round step that covers the width in five steps or fewer."""
    power = 10.0 ** math.floor(math.log10(width / 4))
    return next(power * each for each in (1, 2, 5, 10) if width / (power * each) <= 5)


def linear_scale(most: float, show: ValueFormatter, *, whole: bool = False) -> Scale:
    """Return a scale from zero to a round number at or above `most`."""
    most = most or 1
    step = max(_find_step(most), 1) if whole else _find_step(most)
    steps = math.ceil(most / step - 1e-9)
    return Scale(lambda value: value / (steps * step), [(each / steps, show(each * step)) for each in range(steps + 1)])


def range_scale(least: float, most: float, show: ValueFormatter) -> Scale:
    """Return a scale from a round number at or below `least` to one at or above `most`."""
    step = _find_step(max(most - least, 0.01))
    last = math.ceil(most / step - 1e-9)
    first = min(math.floor(least / step + 1e-9), last - 1)
    ticks = [((each - first) / (last - first), show(each * step)) for each in range(first, last + 1)]
    return Scale(lambda value: (value / step - first) / (last - first), ticks)


def log_scale(least: float, most: float, show: ValueFormatter) -> Scale:
    """Return a logarithmic scale for durations in seconds."""
    low = max((each for each in _DURATIONS if each <= least), default=_DURATIONS[0])
    high = min((each for each in _DURATIONS if each >= most and each > low), default=max(most, 2 * low))

    def place(value: float) -> float:
        return math.log(max(value, low) / low) / math.log(high / low)

    ticks = [each for each in _DURATIONS if low <= each <= high]
    return Scale(place, [(place(each), show(each)) for each in ticks[:: math.ceil(len(ticks) / MAX_LABELS)]])


def time_scale(since: datetime, until: datetime, zone: tzinfo) -> Scale:
    """Return a scale for Unix timestamps, with ticks at round local times."""
    start, length = since.timestamp(), max(until.timestamp() - since.timestamp(), 1)
    steps = (*_STEPS, *(_DAY * days for days in _DAYS))
    longest = _DAY * math.ceil(length / _DAY / (MAX_LABELS - 1))
    step = next((each for each in steps if length / each < MAX_LABELS), longest)
    local = since.astimezone(zone)
    tick, ticks = local.replace(hour=0, minute=0, second=0, microsecond=0), []
    tick += timedelta(seconds=(local - tick).total_seconds() // step * step if step < _DAY else 0)
    while (place := (tick.timestamp() - start) / length) <= 1:
        clock = f"{tick:%H:%M:%S}" if step < _MINUTE else f"{tick:%H:%M}"
        if place >= 0:
            ticks.append((place, f"{tick.day} {tick:%b}" if clock == "00:00" else clock))
        tick += timedelta(seconds=step)
    return Scale(lambda timestamp: min(max((timestamp - start) / length, 0), 1), ticks)


def draw_x_labels(canvas: Canvas, ticks: Sequence[tuple[float, str]], y: float) -> None:
    """Label the horizontal axis. Every second label is marked as minor, so that a narrow page can hide it."""
    for index, (place, words) in enumerate(ticks):
        anchor = "start" if place < 0.03 else "end" if place > 0.97 else "middle"
        canvas.label(place, y, words, anchor, kind="minor" if index % 2 and len(ticks) > 4 else "")


def format_time(instant: datetime, zone: tzinfo) -> str:
    return f"{instant.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}".replace(":00 ", " ")
