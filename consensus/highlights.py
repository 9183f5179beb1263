"""Prepares the documents of an annotation query for its page: highlighted text, and tables of entities."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from consensus.answers import QueryResult
from consensus.identifier_links import IdentifierLink, build_link
from textmining.consensus.merge import MatchKey, MergedMention, get_match_key, is_located, type_key
from textmining.highlights import COLOURS, LINE_STYLES, Mark, MarkLayer, Stroke, draw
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


class ServerStyle(NamedTuple):
    """The colour and line style of one server, throughout the page."""

    colour: int
    line: str


class ConsensusHighlight(NamedTuple):
    merged: MergedMention
    colour: int
    links: list[IdentifierLink]

    @property
    def note(self) -> str:
        merged = self.merged
        identifiers = f" {', '.join(merged.identifiers)}" if merged.identifiers else ""
        return f"{merged.type}{identifiers}: {len(merged.sources)} of {merged.voters} ({', '.join(merged.sources)})"

    @property
    def strength(self) -> str:
        return "full" if len(self.merged.sources) == self.merged.voters else "part"


class TextSegment(NamedTuple):
    text: str
    highlight: ConsensusHighlight | None
    lines: list[Stroke]
    ending: list[ConsensusHighlight]


class HighlightedSection(NamedTuple):
    is_title: bool
    lanes: int
    segments: list[TextSegment]


class ServerVote(NamedTuple):
    kind: str
    colour: int
    note: str


class EntityRow(NamedTuple):
    highlight: ConsensusHighlight
    times: int
    votes: list[ServerVote]
    in_gold: bool | None


class HighlightedDocument(NamedTuple):
    name: str
    passages: list[HighlightedSection]
    kept: list[EntityRow]
    outvoted: list[EntityRow]
    more: int
    missed: list[str]  # gold mentions that the consensus lacks
    unplaced: list[tuple[str, list[str]]]  # each server's concepts and labels, which have no offsets


def list_server_styles(result: QueryResult) -> list[ServerStyle]:
    """The consensus is layer 0, so a server gets the line style of the layer after its index."""
    return [ServerStyle(index, LINE_STYLES[(index + 1) % len(LINE_STYLES)]) for index in range(len(result.answers))]


def assign_type_colours(types: Sequence[str]) -> dict[str, int]:
    return {type_key(name): index % COLOURS for index, name in enumerate(types)}


def highlight_document(result: QueryResult, document: Document) -> HighlightedDocument:
    colours = assign_type_colours(result.query.types)
    highlights = []
    for merged in result.merged[document.id]:
        links = [build_link(id, merged.type) for id in split_identifiers(merged.identifiers)]
        highlights.append(ConsensusHighlight(merged, colours[type_key(merged.type)], links))
    kept = [each for each in highlights if each.merged.kept]
    with_text = [index for index, section in enumerate(document.sections) if section.text]
    passages = [_highlight_section(result, document, index, kept) for index in with_text]
    is_scored = result.scores and result.gold and document.id in result.gold
    scored_types = set(map(type_key, result.scores[0].by_type)) if is_scored else set()
    gold = _index_gold(result, document, scored_types)
    entities = _build_entity_rows(result, highlights, gold, scored_types)
    found = {get_match_key(each.merged) for each in kept}
    unplaced = []
    for answer in result.answers:
        names = [f"{each.text} ({each.type})" for each in answer.concepts.get(document.id, ())]
        names += [f"label {each.name}" for each in answer.labels.get(document.id, ())]
        if names:
            unplaced.append((answer.name, names))
    return HighlightedDocument(
        document.id,
        passages,
        [each for each in entities[:MAX_ROWS] if each.highlight.merged.kept],
        [each for each in entities[:MAX_ROWS] if not each.highlight.merged.kept],
        max(0, len(entities) - MAX_ROWS),
        list(dict.fromkeys(text for key, text in gold.items() if key not in found)),
        unplaced,
    )


def _highlight_section(
    result: QueryResult, document: Document, index: int, highlights: list[ConsensusHighlight]
) -> HighlightedSection:
    # A mark's label is the index of its highlight in the list.
    consensus = [
        Mark(*span, str(number))
        for number, highlight in enumerate(highlights)
        if highlight.merged.section == index
        for span in highlight.merged.spans
    ]
    layers = [MarkLayer(CONSENSUS, consensus)]
    for answer, style in zip(result.answers, list_server_styles(result), strict=True):
        own = [each for each in answer.mentions.get(document.id, ()) if each.section == index]
        marks = [
            Mark(*span, each.type, ", ".join(each.identifiers), str(style.colour))
            for each in own
            for span in each.spans
        ]
        layers.append(MarkLayer(answer.name, marks))
    section = document.sections[index]
    drawing, segments = draw(section.text, layers), []
    first_lane = min((s.lane for piece in drawing.pieces for s in piece.strokes if s.layer != CONSENSUS), default=0)
    for piece in drawing.pieces:
        over, ending = (
            [highlights[int(each.mark.label)] for each in strokes if each.layer == CONSENSUS]
            for strokes in (piece.strokes, piece.ending)
        )
        lines = [each._replace(lane=each.lane - first_lane) for each in piece.strokes if each.layer != CONSENSUS]
        segments.append(TextSegment(piece.text, over[-1] if over else None, lines, ending))
    return HighlightedSection(index == 0 and section.kind != "abstract", max(1, drawing.lanes - first_lane), segments)


def _index_gold(result: QueryResult, document: Document, types: set[str]) -> dict[MatchKey, str]:
    """Return the text of each gold mention of these types."""
    mentions = result.gold[document.id] if result.gold and types else []
    return {get_match_key(each): each.text for each in mentions if is_located(each) and type_key(each.type) in types}


def _build_entity_rows(
    result: QueryResult, highlights: list[ConsensusHighlight], gold: dict[MatchKey, str], scored_types: set[str]
) -> list[EntityRow]:
    """Mentions that differ only in their place and letter case share a row. The kept ones come first."""
    rows: dict[tuple[bool | None, MergedMention], list[ConsensusHighlight]] = defaultdict(list)
    for highlight in sorted(highlights, key=lambda each: (not each.merged.kept, -each.merged.agreement)):
        merged = highlight.merged
        in_gold = get_match_key(merged) in gold if type_key(merged.type) in scored_types else None
        rows[in_gold, merged._replace(section=0, spans=(), text=merged.text.casefold())].append(highlight)
    return [
        EntityRow(same[0], len(same), _list_votes(result, merged), in_gold) for (in_gold, merged), same in rows.items()
    ]


def _list_votes(result: QueryResult, merged: MergedMention) -> list[ServerVote]:
    voters = {each.name for each in result.systems if each.declares(type_key(merged.type))}
    kinds = dict.fromkeys(voters, "against") | dict.fromkeys(merged.sources, "for")
    kinds |= dict.fromkeys(merged.inexact, "near")
    return [
        ServerVote(kind := kinds.get(answer.name, "none"), style.colour, f"{answer.name} {_VOTES[kind]}")
        for answer, style in zip(result.answers, list_server_styles(result), strict=True)
    ]
