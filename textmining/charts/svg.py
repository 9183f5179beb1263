"""Builds SVG elements, and has the `Canvas` on which charts draw.

Attributes carry the light colours for a downloaded file. Classes let the stylesheet set a page's colours.
"""

import re
from collections.abc import Iterable
from html import escape
from typing import Any

Position = tuple[float, float]
# Each colour's light and dark value. Series differ in texture or dashes too, not only in colour.
COLOURS = {
    "paper": ("#ffffff", "#1b222b"),
    "ink": ("#1b2530", "#e3e8ee"),
    "faint": ("#586573", "#9aa7b5"),
    "grid": ("#dde2e8", "#36414e"),
    "band": ("#f0f3f6", "#232c37"),
    "calm": ("#8590a0", "#66758a"),
    "alarm": ("#d2453a", "#ea6a5f"),
    "s0": ("#2271b3", "#5fa9e8"),
    "s1": ("#d9730d", "#f2a04e"),
    "s2": ("#12917a", "#3fc4a9"),
    "s3": ("#b8508f", "#e08abe"),
    "s4": ("#6f5bc7", "#a596f0"),
    "s5": ("#96800a", "#d4c04a"),
}
TEXTURES = ("", "M-1 7 7-1M-1 1 1-1M5 7 7 5", "M2 3h2", "M0 3h6", "M-1-1 7 7M5-1 7 1M-1 5 1 7", "M3 0v6")
DASHES = ("none", "7 4", "2 3", "9 3 2 3", "12 5", "4 6")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def text(words: str) -> str:
    return escape(_NOT_XML.sub(" ", words))


def element(name: str, content: str = "", *, tip: str = "", fill: str = "", stroke: str = "", **more: object) -> str:
    """`content` is markup. `fill` and `stroke` name one of `COLOURS`; `kind` adds a class."""
    attributes = {key.replace("_", "-"): value for key, value in more.items()}
    classes = [str(attributes.pop("kind", ""))]
    for part, colour in (("fill", fill), ("stroke", stroke)):
        if colour in COLOURS:
            classes.append(f"{part}-{colour}")
        if colour:
            attributes[part] = COLOURS[colour][0] if colour in COLOURS else colour
    if any(classes):
        attributes["class"] = " ".join(filter(None, classes))
    written = "".join(
        f' {key}="{round(value, 2) if isinstance(value, float) else text(str(value))}"'
        for key, value in attributes.items()
    )
    return f"<{name}{written}>{f'<title>{text(tip)}</title>' if tip else ''}{content}</{name}>"


def shorten(words: str, most: int) -> str:
    return words if len(words) <= most else f"{words[: most - 1]}…"


class Canvas:
    """Collects shapes.

    x is a fraction of the plot's width and y is in pixels, so a plot can widen without stretching its text.
    """

    def __init__(self, name: str, width: int | None = None) -> None:
        self._name, self._width = name, width
        self._parts: list[str] = []
        self._textures: dict[str, str] = {}

    def __str__(self) -> str:
        return (element("defs", "".join(self._textures.values())) if self._textures else "") + "".join(self._parts)

    def _x(self, fraction: float) -> str | float:
        return float(fraction * self._width) if self._width else f"{fraction * 100:.3f}%"

    def textured(self, colour: str, texture: int) -> str:
        """Return a fill with this colour and hatching."""
        if not (path := TEXTURES[texture % len(TEXTURES)]):
            return colour
        id = f"{self._name}-{colour}-{texture}"
        tile = element("rect", width=6, height=6, fill=colour)
        tile += element("path", d=path, stroke="paper", stroke_width=1.2)
        self._textures[id] = element("pattern", tile, id=id, width=6, height=6, patternUnits="userSpaceOnUse")
        return f"url(#{id})"

    def series_fill(self, index: int) -> str:
        return self.textured(series_colour(index), index)

    def _add(self, name: str, content: str = "", **attributes: Any) -> None:
        self._parts.append(element(name, content, **attributes))

    def box(self, left: float, right: float, top: float, height: float, fill: str, **more: Any) -> None:
        self._add("rect", x=self._x(left), y=top, width=self._x(right - left), height=height, fill=fill, **more)

    def line(self, start: Position, end: Position, stroke: str, width: float = 1, dash: str = "none") -> None:
        ends = {"x1": self._x(start[0]), "y1": start[1], "x2": self._x(end[0]), "y2": end[1]}
        self._add("line", "", **ends, stroke=stroke, stroke_width=width, stroke_dasharray=dash)

    def curve(self, points: list[Position], index: int) -> None:
        drawn = element(
            "polyline",
            points=" ".join(f"{x * (self._width or 1000):.1f},{y:.1f}" for x, y in points),
            fill="none",
            stroke=series_colour(index),
            stroke_width=2,
            stroke_linejoin="round",
            stroke_dasharray=DASHES[index % len(DASHES)],
            vector_effect="non-scaling-stroke",
        )
        if not self._width:  # points cannot be percentages
            drawn = element("svg", drawn, viewBox="0 0 1000 1", height=1, preserveAspectRatio="none")
        self._parts.append(drawn)

    def dot(self, x: float, y: float, index: int, size: float = 6) -> None:
        """Draw a point. Its series decides whether it is round or square, and filled or hollow."""
        colour = series_colour(index)
        shape = {"x": self._x(x), "y": y, "width": size, "height": size, "rx": 0 if index % 4 >= 2 else size}
        centred, fill = f"translate({-size / 2} {-size / 2})", "paper" if index % 2 else colour
        self._add("rect", "", **shape, transform=centred, fill=fill, stroke=colour, stroke_width=1.5)

    def target(self, left: float, right: float, top: float, height: float, tip: str) -> None:
        """Add an invisible area that shows a tooltip."""
        self.box(left, right, top, height, "ink", tip=tip, fill_opacity=0, kind="target")

    def label(
        self, x: float, y: float, words: str, anchor: str = "start", dx: int = 0, fill: str = "faint", kind: str = ""
    ) -> None:
        self._add("text", text(words), x=self._x(x), y=y, dx=dx, text_anchor=anchor, fill=fill, kind=kind)


def format_tooltip(heading: str, names: Iterable[str], values: Iterable[str]) -> str:
    return "\n".join([heading, *map(": ".join, zip(names, values, strict=True))])


def series_colour(index: int) -> str:
    return f"s{index % len(TEXTURES)}"
