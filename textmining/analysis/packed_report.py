"""Compresses an error report for storage in one database row, and reads it back.

A page decodes only the parts and documents that it shows. The structs' fields are part of the database format, so a
new field goes at the end and has a default.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from msgspec import Raw, Struct, msgpack

from textmining.analysis.findings import Finding, Findings, Verdict
from textmining.analysis.summary import ErrorTerm, ReportSummary, build_summary, group_errors
from textmining.model import Document
from textmining.scoring.results import Counts, DocumentScore, Score
from textmining.tasks import get_kind

_FINDINGS = msgpack.Decoder(list[Finding])
_CHUNK = 64  # documents whose findings are compressed together; part of the format


class DocumentCounts(Struct, array_like=True, gc=False):
    """The counts of one document. The corpus's documents come first, then any that only the run names."""

    id: str
    tp: int = 0
    fp: int = 0
    fn: int = 0
    near: int = 0  # the number of near misses
    counted: bool = False  # False if it has neither gold nor predictions, or the rules leave it out
    # What a bootstrap needs, as in `DocumentScore`.
    counts: Counts | None = None
    answered: bool = False
    hits: list[bool] = []
    order: tuple[float, ...] = ()
    values: dict[str, float] = {}
    types: dict[str, Counts] = {}

    @property
    def mismatches(self) -> int:
        return self.fp + self.fn


class PackedReport(NamedTuple):
    digest: str
    summary: bytes
    outlines: bytes  # the `DocumentCounts` of each document
    terms: bytes
    findings: bytes


class ReportParts(Protocol):
    """A `PackedReport`, or a row that loads each part when it is asked for."""

    @property
    def summary(self) -> bytes | memoryview: ...
    @property
    def outlines(self) -> bytes | memoryview: ...
    @property
    def terms(self) -> bytes | memoryview: ...
    @property
    def findings(self) -> bytes | memoryview: ...


def pack_report(score: Score, gold: Sequence[Document], predictions: Sequence[Document] = ()) -> PackedReport:
    """Build and compress a report. `gold` has the texts, and `predictions` is the run as it was read."""
    examiner = get_kind(score.kind).examiner(score)
    texts, answers = {each.id: each for each in gold}, {each.id: each for each in predictions}
    scores = {each.id: each for each in score.documents}
    outlines, found = [], []
    for id in dict.fromkeys([*texts, *scores]):
        findings, counts = None, DocumentCounts(id)
        if id in scores:
            findings = examiner.examine(scores[id], texts.get(id) or Document(id), answers.get(id) or Document(id))
            counts = _count_findings(scores[id], findings)
        outlines.append(counts)
        found.append(findings or Findings([], []))
    errors = ((position, finding) for position, each in enumerate(found) for finding in each.errors)
    hits = [hit for each in found for hit in each.right if hit.verdict == Verdict.TP]
    right = Counter([hit.gold.text for hit in hits if hit.gold])
    right.update(
        hit.predicted.text for hit in hits if hit.gold and hit.predicted and hit.predicted.text != hit.gold.text
    )
    chunks = [[(each.errors, each.right) for each in found[at : at + _CHUNK]] for at in range(0, len(found), _CHUNK)]
    parts = [*map(_compress, (build_summary(examiner, found), outlines, group_errors(errors, right)))]
    parts.append(msgpack.encode([*map(_compress, chunks)]))
    return PackedReport(hashlib.sha256(b"".join(parts)).hexdigest(), *parts)


def _compress(part: object) -> bytes:
    return zlib.compress(msgpack.encode(part), level=1)  # the default level takes three times as long


def _get_bootstrap_fields(document: DocumentScore | DocumentCounts) -> dict[str, Any]:
    return {name: getattr(document, name) for name in ("counts", "answered", "hits", "order", "values", "types")}


def _count_findings(scored: DocumentScore, findings: Findings | None) -> DocumentCounts:
    counts = DocumentCounts(scored.id, **_get_bootstrap_fields(scored))
    if findings:
        verdicts = [finding.verdict for finding in (*findings.errors, *findings.right)]
        counts.tp, counts.fp, counts.fn = map(verdicts.count, (Verdict.TP, Verdict.FP, Verdict.FN))
        counts.near, counts.counted = sum(bool(finding.near) for finding in findings.errors) // 2, True
    return counts


class ReportReader:
    """A stored report. Each part is decoded when it is first read."""

    def __init__(self, stored: ReportParts) -> None:
        self._stored = stored
        self._decoded_chunks: dict[int, list[tuple[Raw, Raw]]] = {}

    @cached_property
    def summary(self) -> ReportSummary:
        return msgpack.decode(zlib.decompress(self._stored.summary), type=ReportSummary)

    @cached_property
    def outlines(self) -> list[DocumentCounts]:
        return msgpack.decode(zlib.decompress(self._stored.outlines), type=list[DocumentCounts])

    @cached_property
    def terms(self) -> list[ErrorTerm]:
        return msgpack.decode(zlib.decompress(self._stored.terms), type=list[ErrorTerm])

    @cached_property
    def positions(self) -> dict[str, int]:
        return {counts.id: position for position, counts in enumerate(self.outlines)}

    @cached_property
    def _chunks(self) -> list[bytes]:
        return msgpack.decode(self._stored.findings, type=list[bytes])

    def _get_raw_findings(self, position: int) -> tuple[Raw, Raw]:
        chunk, within = divmod(position, _CHUNK)
        if chunk not in self._decoded_chunks:
            self._decoded_chunks[chunk] = msgpack.decode(
                zlib.decompress(self._chunks[chunk]), type=list[tuple[Raw, Raw]]
            )
        return self._decoded_chunks[chunk][within]

    def errors_in(self, position: int) -> list[Finding]:
        return _FINDINGS.decode(self._get_raw_findings(position)[0])

    def right_in(self, position: int) -> list[Finding]:
        return _FINDINGS.decode(self._get_raw_findings(position)[1])

    def errors(self, positions: Iterable[int] | None = None) -> Iterator[tuple[int, Finding]]:
        for position in range(len(self.outlines)) if positions is None else positions:
            if self.outlines[position].mismatches:
                yield from ((position, finding) for finding in self.errors_in(position))

    def score(self, only: Container[str] | None = None) -> Score:
        """Return the score, on all documents or on the given ones, with only what a bootstrap needs."""
        scored = sorted((each for each in self.outlines if each.counts is not None), key=lambda each: each.id)
        documents = [
            DocumentScore(each.id, **_get_bootstrap_fields(each)) for each in scored if only is None or each.id in only
        ]
        return Score(self.summary.kind, self.summary.options, {}, documents)
