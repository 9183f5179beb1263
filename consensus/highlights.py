"""Prepares the documents of an annotation query for its page: highlighted text, and tables of entities."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from consensus.answers import Findings
from consensus.identifier_links import Link, link_to
from textmining.consensus.ballots import Merged
from textmining.consensus.merge import Place, located, type_key
from textmining.highlights import COLOURS, LINE_STYLES, Layer, Mark, Stroke, draw
from textmining.identifiers import split_identifiers
from textmining.model import Document

CONSENSUS = ""  # no server has this name
MAX_ROWS = 300
_VOTES = {
    "for": "marked it",
    "near": "marked it with other boundaries",
    "against": "did not mark it",
    "none": "did not vote",
}


class Pen(NamedTuple):
    """The colour and line style of one server, throughout the page."""

    colour: int
    line: str


class Tint(NamedTuple):
    merged: Merged
    colour: int
    links: list[Link]
    note: str

    @property
    def strength(self) -> str:
        return "full" if len(self.merged.sources) == self.merged.voters else "part"


class Stretch(NamedTuple):
    text: str
    highlight: Tint | None
    lines: list[Stroke]
    ending: list[Tint]


class Passage(NamedTuple):
    is_title: bool
    lanes: int
    segments: list[Stretch]


class Vote(NamedTuple):
    kind: str
    colour: int
    note: str


class Entity(NamedTuple):
    highlight: Tint
    times: int
    votes: list[Vote]
    in_gold: bool | None


class Picture(NamedTuple):
    name: str
    passages: list[Passage]
    kept: list[Entity]
    outvoted: list[Entity]
    more: int
    missed: list[str]  # gold mentions that the consensus lacks
    unplaced: list[tuple[str, list[str]]]  # each server's concepts and labels, which have no offsets


def pens(result: Findings) -> list[Pen]:
    """The consensus is layer 0, so a server gets the line style of the layer after its index."""
    return [Pen(index, LINE_STYLES[(index + 1) % len(LINE_STYLES)]) for index in range(len(result.answers))]


def type_colours(types: Sequence[str]) -> dict[str, int]:
    return {type_key(name): index % COLOURS for index, name in enumerate(types)}


def picture_of(result: Findings, document: Document) -> Picture:
    colours = type_colours(result.query.types)
    highlights = [
        Tint(
            each,
            colours[type_key(each.type)],
            [link_to(id, each.type) for id in split_identifiers(each.identifiers)],
            _note(each),
        )
        for each in result.merged[document.id]
    ]
    passages = [
        _passage(result, document, index, [each for each in highlights if each.merged.kept])
        for index, section in enumerate(document.sections)
        if section.text
    ]
    gold = _gold(result, document)
    entities = _entities(result, highlights, gold)
    kept = {(type_key(each.merged.type), Place(*each.merged[:2])) for each in highlights if each.merged.kept}
    unplaced = []
    for answer in result.answers:
        names = [f"{each.text} ({each.type})" for each in answer.concepts.get(document.id, ())]
        names += [f"label {each.name}" for each in answer.labels.get(document.id, ())]
        if names:
            unplaced.append((answer.name, names))
    return Picture(
        document.id,
        passages,
        [each for each in entities[:MAX_ROWS] if each.highlight.merged.kept],
        [each for each in entities[:MAX_ROWS] if not each.highlight.merged.kept],
        max(0, len(entities) - MAX_ROWS),
        list(dict.fromkeys(text for key, text in (gold or {}).items() if key not in kept)),
        unplaced,
    )


def _note(merged: Merged) -> str:
    identifiers = f" {', '.join(merged.identifiers)}" if merged.identifiers else ""
    return f"{merged.type}{identifiers}: {len(merged.sources)} of {merged.voters} ({', '.join(merged.sources)})"


def _passage(result: Findings, document: Document, index: int, highlights: list[Tint]) -> Passage:
    # A mark's label is the index of its highlight in the list.
    consensus = [
        Mark(*span, str(number))
        for number, highlight in enumerate(highlights)
        if highlight.merged.section == index
        for span in highlight.merged.spans
    ]
    layers = [Layer(CONSENSUS, consensus)]
    for answer, style in zip(result.answers, pens(result), strict=True):
        own = [each for each in answer.mentions.get(document.id, ()) if each.section == index]
        marks = [
            Mark(*span, each.type, ", ".join(each.identifiers), str(style.colour))
            for each in own
            for span in each.spans
        ]
        layers.append(Layer(answer.name, marks))
    section = document.sections[index]
    drawing, segments = draw(section.text, layers), []
    first_lane = min((s.lane for piece in drawing.pieces for s in piece.strokes if s.layer != CONSENSUS), default=0)
    for piece in drawing.pieces:
        over, ending = (
            [highlights[int(each.mark.label)] for each in strokes if each.layer == CONSENSUS]
            for strokes in (piece.strokes, piece.ending)
        )
        lines = [each._replace(lane=each.lane - first_lane) for each in piece.strokes if each.layer != CONSENSUS]
        segments.append(Stretch(piece.text, over[-1] if over else None, lines, ending))
    return Passage(index == 0 and section.kind != "abstract", max(1, drawing.lanes - first_lane), segments)


def _gold(result: Findings, document: Document) -> dict[tuple[str, Place], str] | None:
    if not result.scores or not result.gold or document.id not in result.gold:
        return None
    scored = set(map(type_key, result.scores[0].by_type))
    keyed = {(type_key(each.type), place): each.text for place, each in located(result.gold[document.id])}
    return {key: text for key, text in keyed.items() if key[0] in scored}


def _entities(result: Findings, highlights: list[Tint], gold: dict[tuple[str, Place], str] | None) -> list[Entity]:
    """Mentions that differ only in their place and letter case share a row. The kept ones come first."""
    scored = set(map(type_key, result.scores[0].by_type)) if result.scores else set()
    rows: dict[tuple[bool | None, Merged], list[Tint]] = defaultdict(list)
    for highlight in sorted(highlights, key=lambda each: (not each.merged.kept, -each.merged.agreement)):
        merged, key = highlight.merged, type_key(highlight.merged.type)
        in_gold = None if gold is None or key not in scored else (key, Place(*merged[:2])) in gold
        rows[in_gold, merged._replace(section=0, spans=(), text=merged.text.casefold())].append(highlight)
    return [Entity(same[0], len(same), _votes(result, merged), in_gold) for (in_gold, merged), same in rows.items()]


def _votes(result: Findings, merged: Merged) -> list[Vote]:
    voters = {each.name for each in result.systems if type_key(merged.type) in map(type_key, each.types or ())}
    kinds = dict.fromkeys(voters, "against") | dict.fromkeys(merged.sources, "for")
    kinds |= dict.fromkeys(merged.inexact, "near")
    return [
        Vote(kind := kinds.get(answer.name, "none"), style.colour, f"{answer.name} {_VOTES[kind]}")
        for answer, style in zip(result.answers, pens(result), strict=True)
    ]
