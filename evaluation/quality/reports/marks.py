"""Findings as marks on a document's text, for `documents.drawing`. Plain Python."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from documents.drawing import Drawing, Layer, Mark, draw
from documents.formats.model import Document, Mention
from evaluation.quality.reports.findings import Finding, Item, Verdict
from evaluation.quality.reports.hardest import Vote
from evaluation.quality.reports.locating import Place, places_of

# The layers, in the order of their line styles. `reports/legend.html` explains them.
BOTH, GOLD, RUN, GIVEN = LAYERS = ("Gold and run", "Gold", "Run", "Given")
_NO_TYPE = "no type"


class Stroke(NamedTuple):
    layer: str
    places: Sequence[Place]
    label: str
    note: str
    tone: str


class Passage(NamedTuple):
    kind: str
    drawing: Drawing


def passages(document: Document, strokes: Iterable[Stroke]) -> list[Passage]:
    marks: dict[tuple[int, str], list[Mark]] = {}
    for layer, places, label, note, tone in strokes:
        for section, start, end in places:
            marks.setdefault((section, layer), []).append(Mark(start, end, label, note, tone))
    return [
        Passage(section.kind, draw(section.text, [Layer(name, marks.get((index, name), ())) for name in LAYERS]))
        for index, section in enumerate(document.sections)
        if section.text
    ]


def _name(item: Item, kind: str) -> str:
    return item.text if kind == "concepts" else item.written_type or _NO_TYPE


def of_findings(findings: Iterable[Finding], kind: str) -> Iterator[Stroke]:
    for finding in findings:
        item, other, name = finding.item, finding.other, _name(finding.item, kind)
        if finding.verdict == Verdict.TP and other and kind != "concepts" and other.places != item.places:
            yield Stroke(GOLD, item.places, f"gold {name}", item.detail, "good")
            yield Stroke(RUN, other.places, f"run {_name(other, kind)}", other.detail, "good")
        elif finding.verdict == Verdict.TP:
            yield Stroke(BOTH, item.places, name, item.detail or "found", "good")
        elif finding.near:
            layer, note = GOLD if finding.verdict == Verdict.FN else RUN, f"{finding.near}. {item.detail}".strip()
            yield Stroke(layer, item.places, f"{layer.lower()} {name}", note, "warning")
        elif finding.verdict == Verdict.FN:
            yield Stroke(GOLD, item.places, f"missed {name}", item.detail or "false negative", "missed")
        elif finding.verdict == Verdict.FP:
            yield Stroke(RUN, item.places, f"spurious {name}", item.detail or "false positive", "bad")


def of_votes(votes: Iterable[Vote], runs: int, kind: str) -> Iterator[Stroke]:
    for vote in votes:
        item, name = vote.item, _name(vote.item, kind)
        if not vote.in_gold:
            yield Stroke(RUN, item.places, f"{name}, given by {vote.wrong} of {runs}", item.detail, "bad")
        elif vote.wrong:
            yield Stroke(GOLD, item.places, f"{name}, missed by {vote.wrong} of {runs}", item.detail, "missed")
        else:
            yield Stroke(BOTH, item.places, name, item.detail, "good")


def of_given(mentions: Iterable[Mention]) -> Iterator[Stroke]:
    return (Stroke(GIVEN, places_of(each), each.type, each.id, "7") for each in mentions)
