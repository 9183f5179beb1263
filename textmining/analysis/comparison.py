"""Compares two runs on the same gold: which items the first gains and loses, and whether that is significant."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from textmining.analysis.findings import Finding, Verdict
from textmining.analysis.packed_report import ReportReader
from textmining.scoring.bootstrap import SIGNIFICANT, PairedTest, paired_test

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


def compare_runs(first: ReportReader, second: ReportReader, measure: str | None) -> RunComparison:
    test = paired_test(first.score(), second.score(), measure)
    return RunComparison(
        test, [each for id in first.positions | second.positions for each in find_changes(first, second, id)]
    )


def find_changes(first: ReportReader, second: ReportReader, id: str) -> Iterator[ChangedItem]:
    kind, at = first.summary.kind, [(run, run.positions.get(id)) for run in (first, second)]
    ours, theirs = ([] if position is None else run.errors_in(position) for run, position in at)
    if all(position is not None and run.outlines[position].counted for run, position in at):
        # Both runs have the same gold, so comparing their misses is enough, and those are fewer to decode.
        found = _filter_by_verdict(theirs, Verdict.FN), _filter_by_verdict(ours, Verdict.FN)
    else:
        right = [[] if position is None else run.right_in(position) for run, position in at]
        found = _filter_by_verdict(right[0], Verdict.TP), _filter_by_verdict(right[1], Verdict.TP)
    wrong = _filter_by_verdict(theirs, Verdict.FP), _filter_by_verdict(ours, Verdict.FP)
    for effect, (these, those) in zip(EFFECTS, (found, found[::-1], wrong, wrong[::-1]), strict=True):
        yield from (ChangedItem(id, effect, finding) for finding in _subtract(these, those, kind))


def _filter_by_verdict(findings: Iterable[Finding], verdict: Verdict) -> list[Finding]:
    return [finding for finding in findings if finding.verdict == verdict]


def _subtract(these: Sequence[Finding], those: Sequence[Finding], kind: str) -> Iterable[Finding]:
    """Return the findings in `these` that `those` lack, counting repeats."""
    if not (these and those):
        return these
    spare, beyond = Counter([finding.item.identity(kind) for finding in those]), []
    for finding in these:
        identity = finding.item.identity(kind)
        spare[identity] -= 1
        if spare[identity] < 0:
            beyond.append(finding)
    return beyond


def _count_effects(key: str, effects: Iterable[tuple[str, str]]) -> list[dict[str, int | str]]:
    """Count the effects for each name, most changes first. `net` is how many fewer errors the first run has."""
    tallies: dict[str, dict[str, int]] = {}
    for (name, effect), number in Counter(effects).items():
        tallies.setdefault(name, dict.fromkeys(EFFECTS, 0))[effect] = number
    ordered = sorted(tallies.items(), key=lambda each: (-sum(each[1].values()), each[0]))
    return [{key: name, **row, "net": row[GAINED] + row[REMOVED] - row[LOST] - row[ADDED]} for name, row in ordered]
