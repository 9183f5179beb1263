"""A run's findings added up: by type, by class, by term and by the kind of mistake. Plain Python."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from textmining.analysis.findings import Finding, Findings, Verdict
from textmining.analysis.near_misses import FAULTS_OF
from textmining.analysis.ranked_curve import Curve, curve_of
from textmining.scoring.options import Options
from textmining.scoring.results import Counts, Figures, Score, ratio
from textmining.scoring.scorer import macro


class Term(Struct, array_like=True, gc=False):
    """The errors of one verdict that have the same text and class."""

    verdict: Verdict
    text: str
    type: str
    written_type: str
    right: int  # the true positives with this text
    count: int = 0
    near: int = 0
    documents: list[int] = []  # their positions in the report

    @property
    def key(self) -> tuple[Verdict, str, str]:
        return self.verdict, self.text, self.written_type


class Summary(Struct):
    kind: str
    options: Options
    documents: int
    unanswered: int
    right_predictions: int  # not the true positives, where one prediction may find two gold items
    micro: Figures  # for ACT, with all its measures
    macro: Figures | None  # None for ACT, where a document has one label
    types: list[Figures]
    classes: list[Figures]
    near_misses: dict[str, int]  # pairs, by fault
    curve: Curve | None


def summary_of(score: Score, found: Sequence[Findings]) -> Summary:
    everything = [finding for each in found for finding in (*each.errors, *each.right)]
    near = Counter(finding.near for finding in everything if finding.verdict == Verdict.FN)
    return Summary(
        score.kind,
        score.options,
        score["documents"],
        score["unanswered"],
        right_predictions=sum(judged.counts.predicted_matched for judged in score.documents),
        micro=_micro(score),
        macro=None if score.kind == "act" else score.figures.get("macro") or macro(score.documents),
        types=_types(score, everything),
        classes=_classes(everything),
        near_misses={fault: near[fault] for fault in FAULTS_OF[score.kind]},
        curve=curve_of(score, everything),
    )


def _micro(score: Score) -> Figures:
    if score.kind == "act":
        return {name: value for name, value in score.figures.items() if name not in ("documents", "unanswered")}
    return _of_events(score["total"]) if score.kind == "events" else score["micro"]


def _of_events(row: Figures) -> Figures:
    return Counts(*(row[name] for name in Counts._fields)).figures()


def _types(score: Score, findings: Iterable[Finding]) -> list[Figures]:
    """The scorer's own table where it has one."""
    rows: Mapping[str, Figures] = score.figures.get("types", {})
    if score.kind == "events":
        rows = {
            name: _of_events(row)
            for name, row in rows.items()
            if not name.endswith("-TOTAL") and (row["gold"] or row["predicted"])
        }
    elif score.kind == "imt":
        tally = Counter((finding.item.type, finding.verdict) for finding in findings)
        counts = {name: [tally[name, verdict] for verdict in (Verdict.TP, Verdict.FN, Verdict.FP)] for name, _ in tally}
        rows = {name: Counts(tp + fn, tp, tp + fp, tp).figures() for name, (tp, fn, fp) in sorted(counts.items())}
    return [{"type": name, **row} for name, row in rows.items()]


def _classes(findings: Iterable[Finding]) -> list[Figures]:
    """The gold's classes, the commonest first."""
    rows: dict[str, Figures] = {}
    for finding in findings:
        if finding.verdict in (Verdict.TP, Verdict.FN):
            if (name := finding.written_type) not in rows:
                rows[name] = {"class": name, "type": finding.item.type, "tp": 0, "fn": 0, "near": 0}
            rows[name][finding.verdict] += 1
            rows[name]["near"] += bool(finding.near)
    ordered = sorted(rows.values(), key=lambda row: (-row["tp"] - row["fn"], row["class"]))
    return [row | {"recall": ratio(row["tp"], row["tp"] + row["fn"])} for row in ordered]


def terms_of(errors: Iterable[tuple[int, Finding]], right: Mapping[str, int]) -> list[Term]:
    """The most frequent first. Each error comes with its document's position, in rising order."""
    terms: dict[tuple[Verdict, str, str], Term] = {}
    for position, finding in errors:
        if (term := terms.get(key := finding.term)) is None:
            verdict, text, name = key
            term = terms[key] = Term(verdict, text, finding.item.type, name, right.get(text, 0))
        term.count += 1
        term.near += bool(finding.near)
        if term.documents[-1:] != [position]:
            term.documents.append(position)
    return sorted(terms.values(), key=lambda term: (-term.count, -len(term.documents), term.text, term.written_type))
