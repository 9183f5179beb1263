"""Finds the documents and terms that most runs get wrong."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from textmining.analysis.findings import ReportItem, Verdict
from textmining.analysis.packed_report import ReportReader
from textmining.scoring.vocabulary import normalise_term
from textmining.tasks import get_kind


@dataclass(slots=True)
class HardDocument:
    id: str
    gold: int = 0
    fn: int = 0  # over all the runs
    fp: int = 0
    runs: int = 0  # with an error in it


@dataclass(slots=True)
class HardTerm:
    """Errors are grouped by text alone, since one run may give a type where another gives none."""

    verdict: Verdict
    text: str
    count: int = 0  # over all the runs
    runs: int = 0
    types: set[str] = field(default_factory=set)
    documents: dict[str, int] = field(default_factory=dict)  # in how many runs it is wrong there


class CommonErrors(NamedTuple):
    runs: int
    documents: list[HardDocument]  # the most errors first, as are the terms
    terms: list[HardTerm]


def find_hardest(analyses: Iterable[ReportReader]) -> CommonErrors:
    documents: dict[str, HardDocument] = {}
    terms: dict[tuple[Verdict, str], HardTerm] = {}
    runs = 0
    for analysis in analyses:
        runs += 1
        _add_documents(documents, analysis)
        _add_terms(terms, analysis)
    return CommonErrors(
        runs,
        sorted(documents.values(), key=lambda each: (-each.fn - each.fp, -each.runs, each.id)),
        sorted(terms.values(), key=lambda each: (-each.count, -each.runs, each.text, each.verdict)),
    )


def _add_documents(documents: dict[str, HardDocument], analysis: ReportReader) -> None:
    for outline in analysis.outlines:
        if outline.mismatches:
            hard = documents.setdefault(outline.id, HardDocument(outline.id, outline.tp + outline.fn))
            hard.fn, hard.fp, hard.runs = hard.fn + outline.fn, hard.fp + outline.fp, hard.runs + 1


def _add_terms(terms: dict[tuple[Verdict, str], HardTerm], analysis: ReportReader) -> None:
    places: dict[tuple[Verdict, str], set[int]] = {}
    spelt = normalise_term if get_kind(analysis.summary.kind).groups_mentions else str
    for term in analysis.terms:
        if (hard := terms.get(key := (term.verdict, spelt(term.text)))) is None:
            hard = terms[key] = HardTerm(term.verdict, term.text)
        hard.count += term.count
        hard.types.add(term.written_type)
        places.setdefault(key, set()).update(term.documents)
    ids = [outline.id for outline in analysis.outlines]
    for key, positions in places.items():
        hard = terms[key]
        hard.runs += 1
        for position in positions:
            hard.documents[ids[position]] = hard.documents.get(ids[position], 0) + 1


@dataclass(slots=True)
class ItemVotes:
    """An item of one document, with the numbers of runs that get it right and wrong."""

    item: ReportItem
    in_gold: bool
    right: int = 0
    wrong: int = 0  # the runs that miss it, or that give it falsely


def count_votes(analyses: Iterable[ReportReader], id: str) -> list[ItemVotes]:
    """Return how the runs fared on each item of one document, in the order of the text."""
    votes: dict[Hashable, ItemVotes] = {}
    for analysis in analyses:
        if (position := analysis.positions.get(id)) is None:
            continue
        seen: Counter[Hashable] = Counter()  # two events can look the same
        for finding in (*analysis.errors_in(position), *analysis.right_in(position)):
            if finding.verdict != Verdict.TN:
                key = (in_gold := finding.verdict != Verdict.FP, finding.item.identity(analysis.summary.kind))
                seen[key] += 1
                vote = votes.setdefault((key, seen[key]), ItemVotes(finding.item, in_gold))
                vote.right += finding.verdict == Verdict.TP
                vote.wrong += finding.verdict != Verdict.TP
    return sorted(votes.values(), key=lambda vote: (vote.item.places[:1], not vote.in_gold, vote.item.text))
