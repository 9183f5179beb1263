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
    """How one server is drawn, throughout the page."""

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
    tint: Tint | None
    lines: list[Stroke]
    ending: list[Tint]


class Passage(NamedTuple):
    is_title: bool
    lanes: int
    stretches: list[Stretch]


class Vote(NamedTuple):
    kind: str
    colour: int
    note: str


class Entity(NamedTuple):
    tint: Tint
    times: int
    votes: list[Vote]
    in_gold: bool | None


class Picture(NamedTuple):
    name: str
    passages: list[Passage]
    kept: list[Entity]
    outvoted: list[Entity]
    more: int
    missed: list[str]  # gold that the consensus lacks
    unplaced: list[tuple[str, list[str]]]  # by server: concepts and labels


def pens(findings: Findings) -> list[Pen]:
    """The consensus is layer 0, so a server's line is that of the layer after its index."""
    return [Pen(index, LINE_STYLES[(index + 1) % len(LINE_STYLES)]) for index in range(len(findings.answers))]


def type_colours(types: Sequence[str]) -> dict[str, int]:
    return {type_key(name): index % COLOURS for index, name in enumerate(types)}


def picture_of(findings: Findings, document: Document) -> Picture:
    colours = type_colours(findings.query.types)
    tints = [
        Tint(
            each,
            colours[type_key(each.type)],
            [link_to(id, each.type) for id in split_identifiers(each.identifiers)],
            _note(each),
        )
        for each in findings.merged[document.id]
    ]
    passages = [
        _passage(findings, document, index, [each for each in tints if each.merged.kept])
        for index, section in enumerate(document.sections)
        if section.text
    ]
    gold = _gold(findings, document)
    entities = _entities(findings, tints, gold)
    kept = {(type_key(each.merged.type), Place(*each.merged[:2])) for each in tints if each.merged.kept}
    unplaced = [
        (answer.name, names)
        for answer in findings.answers
        if (
            names := [f"{each.text} ({each.type})" for each in answer.concepts.get(document.id, ())]
            + [f"label {each.name}" for each in answer.labels.get(document.id, ())]
        )
    ]
    return Picture(
        document.id,
        passages,
        [each for each in entities[:MAX_ROWS] if each.tint.merged.kept],
        [each for each in entities[:MAX_ROWS] if not each.tint.merged.kept],
        max(0, len(entities) - MAX_ROWS),
        list(dict.fromkeys(text for key, text in (gold or {}).items() if key not in kept)),
        unplaced,
    )


def _note(merged: Merged) -> str:
    identifiers = f" {', '.join(merged.identifiers)}" if merged.identifiers else ""
    return f"{merged.type}{identifiers}: {len(merged.sources)} of {merged.voters} ({', '.join(merged.sources)})"


def _passage(findings: Findings, document: Document, index: int, tints: list[Tint]) -> Passage:
    # A mark's label is the number of its tint.
    consensus = [
        Mark(*span, str(number))
        for number, tint in enumerate(tints)
        if tint.merged.section == index
        for span in tint.merged.spans
    ]
    layers = [Layer(CONSENSUS, consensus)]
    for answer, pen in zip(findings.answers, pens(findings), strict=True):
        own = [each for each in answer.mentions.get(document.id, ()) if each.section == index]
        marks = [
            Mark(*span, each.type, ", ".join(each.identifiers), str(pen.colour)) for each in own for span in each.spans
        ]
        layers.append(Layer(answer.name, marks))
    section = document.sections[index]
    drawing, stretches = draw(section.text, layers), []
    first_lane = min((s.lane for piece in drawing.pieces for s in piece.strokes if s.layer != CONSENSUS), default=0)
    for piece in drawing.pieces:
        over, ending = (
            [tints[int(each.mark.label)] for each in strokes if each.layer == CONSENSUS]
            for strokes in (piece.strokes, piece.ending)
        )
        lines = [each._replace(lane=each.lane - first_lane) for each in piece.strokes if each.layer != CONSENSUS]
        stretches.append(Stretch(piece.text, over[-1] if over else None, lines, ending))
    return Passage(index == 0 and section.kind != "abstract", max(1, drawing.lanes - first_lane), stretches)


def _gold(findings: Findings, document: Document) -> dict[tuple[str, Place], str] | None:
    if not findings.scores or not findings.gold or document.id not in findings.gold:
        return None
    scored = set(map(type_key, findings.scores[0].by_type))
    keyed = {(type_key(each.type), place): each.text for place, each in located(findings.gold[document.id])}
    return {key: text for key, text in keyed.items() if key[0] in scored}


def _entities(findings: Findings, tints: list[Tint], gold: dict[tuple[str, Place], str] | None) -> list[Entity]:
    """Mentions that differ only in their place and letter case share a row. The kept ones come first."""
    scored = set(map(type_key, findings.scores[0].by_type)) if findings.scores else set()
    rows: dict[tuple[bool | None, Merged], list[Tint]] = defaultdict(list)
    for tint in sorted(tints, key=lambda each: (not each.merged.kept, -each.merged.agreement)):
        merged, key = tint.merged, type_key(tint.merged.type)
        in_gold = None if gold is None or key not in scored else (key, Place(*merged[:2])) in gold
        rows[in_gold, merged._replace(section=0, spans=(), text=merged.text.casefold())].append(tint)
    return [Entity(same[0], len(same), _votes(findings, merged), in_gold) for (in_gold, merged), same in rows.items()]


def _votes(findings: Findings, merged: Merged) -> list[Vote]:
    voters = {each.name for each in findings.systems if type_key(merged.type) in map(type_key, each.types or ())}
    kinds = dict.fromkeys(voters, "against") | dict.fromkeys(merged.sources, "for")
    kinds |= dict.fromkeys(merged.inexact, "near")
    return [
        Vote(kind := kinds.get(answer.name, "none"), pen.colour, f"{answer.name} {_VOTES[kind]}")
        for answer, pen in zip(findings.answers, pens(findings), strict=True)
    ]
