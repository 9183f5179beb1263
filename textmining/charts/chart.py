"""The `Chart` class, which renders a plot with its legend and table of values, for a page or as a file."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textmining.charts.svg import COLOURS, Canvas, element, shorten, text

FILE_WIDTH = 720
SWATCH = 26
_MARGIN, _LINE, _LETTER = 16, 18, 7


class LegendEntry(NamedTuple):
    name: str
    draw: Callable[[Canvas], None]  # 12 pixels high


@dataclass(frozen=True)
class Chart:
    name: str  # a slug, unique on its page
    title: str
    note: str
    height: int
    gutter: int  # pixels left of the plot, for the axis's labels
    draw: Callable[[Canvas], None]
    keys: Sequence[LegendEntry]
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_wide: bool = False  # A narrow page scrolls such a chart sideways, so that its labels do not overlap.

    def inline(self) -> str:
        self.draw(canvas := Canvas(self.name))
        return element(
            "svg",
            str(canvas),
            height=self.height,
            role="img",
            aria_label=f"{self.title}. The table that follows has its values.",
            kind="plot with-axis" if self.gutter else "plot",
        )

    def legend(self) -> list[tuple[str, str]]:
        """Return each entry's name and the SVG of its colour sample."""
        return [
            (key.name, element("svg", self._swatch(index), width=SWATCH, height=12, aria_hidden="true"))
            for index, key in enumerate(self.keys)
        ]

    def _swatch(self, index: int) -> str:
        self.keys[index].draw(canvas := Canvas(f"{self.name}-key{index}", SWATCH))
        return str(canvas)

    def file(self, about: str = "") -> str:
        """Render a complete SVG file, with light and dark colours. `about` is extra text below the title."""
        title = text(shorten(self.title, 80))
        parts, top = [element("text", title, x=_MARGIN, y=26, fill="ink", font_size=15, font_weight="bold")], 30
        for line in (line for words in (about, self.note) for line in textwrap.wrap(words, 105)):
            parts.append(element("text", text(line), x=_MARGIN, y=(top := top + _LINE), fill="faint"))
        left, top = _MARGIN, top + 12
        for index, key in enumerate(self.keys):
            width = SWATCH + 22 + _LETTER * len(name := shorten(key.name, 60))
            if left + width > FILE_WIDTH:
                left, top = _MARGIN, top + _LINE
            label = element("text", text(name), x=SWATCH + 6, y=10, fill="ink")
            parts.append(element("g", self._swatch(index) + label, transform=f"translate({left} {top})"))
            left += width
        top += _LINE if self.keys else 0
        self.draw(canvas := Canvas(self.name, FILE_WIDTH - self.gutter - 3 * _MARGIN))
        parts.append(element("g", str(canvas), transform=f"translate({_MARGIN + self.gutter} {top})"))
        height = top + self.height + _MARGIN
        dark = "".join(
            f".{part}-{name}{{{part}:{pair[1]}}}" for name, pair in COLOURS.items() for part in ("fill", "stroke")
        )
        values = "\n".join("; ".join(row) for row in (self.headings, *self.rows))
        head = element("desc", text(values)) + element("style", f"@media (prefers-color-scheme: dark){{{dark}}}")
        whole = element(
            "svg",
            head + element("rect", width=FILE_WIDTH, height=height, fill="paper") + "".join(parts),
            tip=self.title,
            xmlns="http://www.w3.org/2000/svg",
            width=FILE_WIDTH,
            height=height,
            viewBox=f"0 0 {FILE_WIDTH} {height}",
            role="img",
            font_family="Helvetica, Arial, sans-serif",
            font_size=12,
        )
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{whole}\n'
