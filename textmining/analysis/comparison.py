"""Compares runs on the same gold: where two differ, whether that is significant, and what most runs get wrong."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from textmining.analysis.findings import Finding, ReportItem, Verdict
from textmining.analysis.packed_report import ReportReader
from textmining.scoring.bootstrap import SIGNIFICANT, PairedTest, paired_test
from textmining.scoring.vocabulary import normalise_term
from textmining.tasks import get_kind

GAINED, LOST, REMOVED, ADDED = EFFECTS = ("gained", "lost", "removed", "added")


class ChangedItem(NamedTuple):
    """Gold that only one run finds, or a false positive that only one has. The effect is the first run's."""

    document: str
    effect: str
    finding: Finding

    @property
    def name(self) -> str:
        """The class of a gold item, or the type of a false positive."""
        item = self.finding.item
        return item.written_type if self.effect in (GAINED, LOST) else item.type


class RunComparison(NamedTuple):
    test: PairedTest
    changes: list[ChangedItem]
    only: frozenset[str] | None  # the documents that were compared, if not all

    @property
    def significant(self) -> bool:
        return self.test.p_value < SIGNIFICANT

    def totals(self) -> dict[str, int]:
        counted = Counter(change.effect for change in self.changes)
        return {effect: counted[effect] for effect in EFFECTS}

    def by_class(self) -> list[dict[str, int | str]]:
        return _count_effects("class", ((change.name, change.effect) for change in self.changes))

    def by_document(self) -> list[dict[str, int | str]]:
        return _count_effects("document", ((change.document, change.effect) for change in self.changes))


def compare_runs(
    first: ReportReader, second: ReportReader, measure: str | None, only: frozenset[str] | None = None
) -> RunComparison:
    test = paired_test(first.score(only), second.score(only), measure)
    ids = [id for id in first.positions | second.positions if only is None or id in only]
    return RunComparison(test, [each for id in ids for each in find_changes(first, second, id)], only)


def find_changes(first: ReportReader, second: ReportReader, id: str) -> Iterator[ChangedItem]:
    kind, at = first.summary.kind, [(run, run.positions.get(id)) for run in (first, second)]
    first_errors, second_errors = ([] if position is None else run.errors_in(position) for run, position in at)
    if all(position is not None and run.outlines[position].counted for run, position in at):
        # Both runs have the same gold, so comparing their misses is enough, and those are fewer to decode.
        found = _filter_by_verdict(second_errors, Verdict.FN), _filter_by_verdict(first_errors, Verdict.FN)
    else:
        right = [[] if position is None else run.right_in(position) for run, position in at]
        found = _filter_by_verdict(right[0], Verdict.TP), _filter_by_verdict(right[1], Verdict.TP)
    wrong = _filter_by_verdict(second_errors, Verdict.FP), _filter_by_verdict(first_errors, Verdict.FP)
    for effect, (these, those) in zip(EFFECTS, (found, found[::-1], wrong, wrong[::-1]), strict=True):
        yield from (ChangedItem(id, effect, finding) for finding in _subtract(these, those, kind))


def _filter_by_verdict(findings: Iterable[Finding], verdict: Verdict) -> list[Finding]:
    return [finding for finding in findings if finding.verdict == verdict]


def _subtract(these: Sequence[Finding], those: Sequence[Finding], kind: str) -> Iterable[Finding]:
    """Return the findings in `these` that `those` lack, counting repeats."""
    if not (these and those):
        return these
    remaining, extra = Counter([finding.item.identity(kind) for finding in those]), []
    for finding in these:
        identity = finding.item.identity(kind)
        remaining[identity] -= 1
        if remaining[identity] < 0:
            extra.append(finding)
    return extra


def _count_effects(key: str, effects: Iterable[tuple[str, str]]) -> list[dict[str, int | str]]:
    """Count the effects for each name, most changes first. `net` is how many fewer errors the first run has."""
    counts: dict[str, dict[str, int]] = {}
    for (name, effect), number in Counter(effects).items():
        counts.setdefault(name, dict.fromkeys(EFFECTS, 0))[effect] = number
    ordered = sorted(counts.items(), key=lambda each: (-sum(each[1].values()), each[0]))
    return [{key: name, **row, "net": row[GAINED] + row[REMOVED] - row[LOST] - row[ADDED]} for name, row in ordered]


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


def find_hardest(reports: Iterable[ReportReader]) -> CommonErrors:
    documents: dict[str, HardDocument] = {}
    terms: dict[tuple[Verdict, str], HardTerm] = {}
    runs = 0
    for report in reports:
        runs += 1
        for counts in report.outlines:
            if counts.mismatches:
                hard = documents.setdefault(counts.id, HardDocument(counts.id, counts.tp + counts.fn))
                hard.fn, hard.fp, hard.runs = hard.fn + counts.fn, hard.fp + counts.fp, hard.runs + 1
        _add_terms(terms, report)
    return CommonErrors(
        runs,
        sorted(documents.values(), key=lambda each: (-each.fn - each.fp, -each.runs, each.id)),
        sorted(terms.values(), key=lambda each: (-each.count, -each.runs, each.text, each.verdict)),
    )


def _add_terms(terms: dict[tuple[Verdict, str], HardTerm], report: ReportReader) -> None:
    places: dict[tuple[Verdict, str], set[int]] = {}
    normalise = normalise_term if get_kind(report.summary.kind).groups_mentions else str
    for term in report.terms:
        if (hard := terms.get(key := (term.verdict, normalise(term.text)))) is None:
            hard = terms[key] = HardTerm(term.verdict, term.text)
        hard.count += term.count
        hard.types.add(term.written_type)
        places.setdefault(key, set()).update(term.documents)
    ids = [counts.id for counts in report.outlines]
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


def count_votes(reports: Iterable[ReportReader], id: str) -> list[ItemVotes]:
    """Return how many runs got each item of one document right and wrong, in the order of the text."""
    votes: dict[Hashable, ItemVotes] = {}
    for report in reports:
        if (position := report.positions.get(id)) is None:
            continue
        seen: Counter[Hashable] = Counter()  # two events can look the same
        for finding in (*report.errors_in(position), *report.right_in(position)):
            if finding.verdict != Verdict.TN:
                key = (in_gold := finding.verdict != Verdict.FP, finding.item.identity(report.summary.kind))
                seen[key] += 1
                vote = votes.setdefault((key, seen[key]), ItemVotes(finding.item, in_gold))
                vote.right += finding.verdict == Verdict.TP
                vote.wrong += finding.verdict != Verdict.TP
    return sorted(votes.values(), key=lambda vote: (vote.item.places[:1], not vote.in_gold, vote.item.text))
