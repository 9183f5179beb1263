"""Adds up final requests, and computes the speed metrics from those sums."""

from collections.abc import Iterable
from datetime import datetime
from typing import Protocol

from msgspec import Struct, field

from textmining.http.causes import Cause
from textmining.measurement.histogram import Histogram, add_counts
from textmining.measurement.limits import QUEUE_TIME_LIMIT
from textmining.measurement.response_summary import ResponseSummary, limit_types
from textmining.measurement.speed_by_load import LoadSums, add_loads, build_load_sums
from textmining.scoring.results import ratio

OUTCOMES = ("answered", "invalid", "refused", "expired", "skipped", "void")


class FinalRequest(Protocol):
    outcome: str
    reason: str
    planned_at: datetime
    sent_at: datetime | None
    response_time: float | None
    documents: list[str]
    size: int
    annotations: int | None
    flagged: int | None
    allowance: float
    load: int | None
    is_retry: bool | None

    @property
    def pattern(self) -> str: ...


class Totals(Struct, omit_defaults=True):
    outcomes: dict[str, int] = field(default_factory=dict)
    lateness: Histogram = field(default_factory=Histogram)
    patterns: dict[str, int] = field(default_factory=dict)
    loads: dict[int, LoadSums] = field(default_factory=dict)  # by level
    # These two add up the deadlines and the documents of the requests that failed through the server's fault.
    forfeited: float = 0
    unanswered: int = 0
    retries: int = 0  # requests, not excluded, in which a queue asked again for its one document
    # The rest cover answered requests only.
    documents: int = 0
    size: int = 0
    annotations: int = 0
    flagged: int = 0
    seconds: float = 0
    times: Histogram = field(default_factory=Histogram)
    # These add up the responses' summaries. `examined` counts the documents that have one.
    examined: int = 0
    characters: int = 0
    verified: int = 0
    tokens: int = 0
    documents_with_tokens: int = 0
    yields: dict[int, int] = field(default_factory=dict)  # documents, by their number of annotations
    types: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, parts: Iterable["Totals"]) -> "Totals":
        whole = cls()
        for part in parts:
            whole.merge(part)
        return whole

    def add(self, request: FinalRequest, summary: ResponseSummary | None = None) -> None:
        outcome = str(request.outcome)
        self.outcomes[outcome] = self.outcomes.get(outcome, 0) + 1
        self.patterns[request.pattern] = self.patterns.get(request.pattern, 0) + 1
        if request.load is not None and outcome != "void":
            load = build_load_sums(request.load, len(request.documents), request.response_time, request.allowance)
            add_loads(self.loads, load)
        if request.is_retry and outcome != "void":
            self.retries += 1
        # A sending time that was thought lost may still arrive. Ignore it, so that recomputed totals are the same.
        if request.sent_at and request.reason != Cause.STAMP_LOST:
            self.lateness.add((request.sent_at - request.planned_at).total_seconds())
        if outcome == "answered":
            assert request.response_time is not None
            self.documents += len(request.documents)
            self.size += request.size
            self.annotations += request.annotations or 0
            self.flagged += request.flagged or 0
            self.seconds += request.response_time
            self.times.add(request.response_time)
            if summary:
                self._add_summary(summary)
        elif outcome != "void":
            # A team sets its queue's time limit, and lowering it must not lower the penalty for a failure.
            self.forfeited += QUEUE_TIME_LIMIT.total_seconds() if request.pattern == "queue" else request.allowance
            self.unanswered += len(request.documents)

    def _add_summary(self, summary: ResponseSummary) -> None:
        self.examined += len(summary.yields)
        self.characters += summary.characters
        self.verified += summary.verified
        self.tokens += summary.tokens
        self.documents_with_tokens += len(summary.yields) if summary.tokens else 0
        for found in summary.yields:
            self.yields[found] = self.yields.get(found, 0) + 1
        limit_types(add_counts(self.types, summary.types))

    def merge(self, other: "Totals") -> None:
        add_counts(self.outcomes, other.outcomes)
        add_counts(self.patterns, other.patterns)
        add_loads(self.loads, other.loads)
        self.forfeited += other.forfeited
        self.unanswered += other.unanswered
        self.retries += other.retries
        self.lateness.merge(other.lateness)
        self.documents += other.documents
        self.size += other.size
        self.annotations += other.annotations
        self.flagged += other.flagged
        self.seconds += other.seconds
        self.times.merge(other.times)
        self.examined += other.examined
        self.characters += other.characters
        self.verified += other.verified
        self.tokens += other.tokens
        self.documents_with_tokens += other.documents_with_tokens
        add_counts(self.yields, other.yields)
        limit_types(add_counts(self.types, other.types))

    @property
    def requests(self) -> int:
        return sum(self.outcomes.values())

    @property
    def outdated(self) -> bool:
        """Whether the first release counted some of these requests, without their patterns, deadlines or summaries."""
        return sum(self.patterns.values()) < self.requests

    @property
    def verified_share(self) -> float | None:
        """The share of all requested documents with a verified annotation. Failing hard documents cannot raise it."""
        if self.examined != self.documents or self.outdated or not (self.documents or self.unanswered):
            return None
        # A retry's first attempt may lie outside the period, or have been excluded.
        never_answered = max(self.unanswered - self.retries, 0)
        return ratio(self.verified, self.documents + never_answered)

    def figures(self) -> dict[str, float | None]:
        """Return the metrics under the names that `report --json` prints."""
        counts = {outcome: self.outcomes.get(outcome, 0) for outcome in OUTCOMES}
        counted = self.requests - counts["void"]
        return {
            "requests": self.requests,
            **counts,
            "answered_share": ratio(counts["answered"], counted, default=None),
            "documents": self.documents,
            "bytes": self.size,
            "annotations": self.annotations,
            "flagged": self.flagged,
            "art": ratio(self.seconds, counts["answered"], default=None),
            **dict(zip(("median", "p95", "p99"), self.times.percentiles(50, 95, 99), strict=True)),
            "mad": ratio(self.annotations, self.documents, default=None),
            "mtdv": ratio(self.seconds, self.size, default=None),
            "mtsa": ratio(self.seconds, self.annotations, default=None),
            "tokens_per_document": ratio(self.tokens, self.documents_with_tokens, default=None),
            "charged_time": None if self.outdated else ratio(self.seconds + self.forfeited, counted, default=None),
        }
