"""Turns a report's findings into coloured marks on a document's text, which `textmining.highlights` draws.

A mark's tone says whether it is right, missed or spurious. `reports.css` styles each tone, and `reports/legend.html`
explains them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from textmining.analysis.common_errors import Vote
from textmining.analysis.findings import Finding, Item, Verdict
from textmining.analysis.locations import Place, places_of
from textmining.highlights import Drawing, Layer, Mark, draw
from textmining.model import Document, Mention
from textmining.tasks import get_kind

_NO_TYPE = "no type"


class Stroke(NamedTuple):
    tone: str
    places: Sequence[Place]
    label: str
    note: str


class Passage(NamedTuple):
    kind: str
    drawing: Drawing


def passages(document: Document, strokes: Iterable[Stroke]) -> list[Passage]:
    """Draw each section. Equal marks, such as several events on one trigger, are drawn once with their number."""
    notes: dict[tuple[Place, str, str], list[str]] = {}
    for tone, places, label, note in strokes:
        for place in places:
            notes.setdefault((place, label, tone), []).append(note)
    marks: dict[int, list[Mark]] = {}
    for ((section, start, end), label, tone), texts in notes.items():
        counted = f"{label} ×{len(texts)}" if len(texts) > 1 else label
        marks.setdefault(section, []).append(Mark(start, end, counted, "\n".join(texts), tone))
    return [
        Passage(section.kind, draw(section.text, [Layer("", marks.get(index, ()))]))
        for index, section in enumerate(document.sections)
        if section.text
    ]


def _name(item: Item, kind: str) -> str:
    return item.text if get_kind(kind).groups_mentions else item.written_type or _NO_TYPE


def of_findings(findings: Iterable[Finding], kind: str) -> Iterator[Stroke]:
    for finding in findings:
        item, other, name = finding.item, finding.other, _name(finding.item, kind)
        if (
            finding.verdict == Verdict.TP
            and other
            and not get_kind(kind).groups_mentions
            and other.places != item.places
        ):
            yield Stroke("found-gold", item.places, f"gold {name}", item.detail)
            yield Stroke("found-run", other.places, f"run {_name(other, kind)}", other.detail)
        elif finding.verdict == Verdict.TP:
            yield Stroke("good", item.places, name, item.detail or "found")
        elif finding.near:
            side = "gold" if finding.verdict == Verdict.FN else "run"
            yield Stroke(f"near-{side}", item.places, f"{side} {name}", f"{finding.near}. {item.detail}".strip())
        elif finding.verdict == Verdict.FN:
            yield Stroke("missed", item.places, f"missed {name}", item.detail or "false negative")
        elif finding.verdict == Verdict.FP:
            yield Stroke("spurious", item.places, f"spurious {name}", item.detail or "false positive")


def of_votes(votes: Iterable[Vote], runs: int, kind: str) -> Iterator[Stroke]:
    for vote in votes:
        item, name = vote.item, _name(vote.item, kind)
        if not vote.wrong:
            yield Stroke("good", item.places, name, item.detail)
        else:
            tone, verb = ("missed", "missed") if vote.in_gold else ("spurious", "given")
            note = f"{verb} by {vote.wrong} of {runs}. {item.detail}".strip()
            yield Stroke(tone, item.places, f"{name} {vote.wrong}/{runs}", note)


def of_given(mentions: Iterable[Mention]) -> Iterator[Stroke]:
    return (Stroke("given", places_of(each), each.type, each.id) for each in mentions)
