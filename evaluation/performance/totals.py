"""Sums over settled requests, and the speeds that are ratios of those sums."""

from collections.abc import Iterable
from datetime import datetime
from typing import Protocol

from msgspec import Struct, field

from evaluation.performance.histogram import Histogram

OUTCOMES = ("answered", "invalid", "refused", "expired", "skipped", "void")


class Settled(Protocol):
    @property
    def outcome(self) -> str: ...
    @property
    def planned_at(self) -> datetime: ...
    @property
    def sent_at(self) -> datetime | None: ...
    @property
    def response_time(self) -> float | None: ...
    @property
    def documents(self) -> list[str]: ...
    @property
    def size(self) -> int: ...
    @property
    def annotations(self) -> int | None: ...
    @property
    def flagged(self) -> int | None: ...


class Totals(Struct, omit_defaults=True):
    outcomes: dict[str, int] = field(default_factory=dict)
    lateness: Histogram = field(default_factory=Histogram)
    # The rest cover answered requests only.
    documents: int = 0
    size: int = 0
    annotations: int = 0
    flagged: int = 0
    seconds: float = 0
    times: Histogram = field(default_factory=Histogram)

    @classmethod
    def of(cls, parts: Iterable["Totals"]) -> "Totals":
        whole = cls()
        for part in parts:
            whole.merge(part)
        return whole

    def add(self, request: Settled) -> None:
        outcome = str(request.outcome)
        self.outcomes[outcome] = self.outcomes.get(outcome, 0) + 1
        if request.sent_at:
            self.lateness.add((request.sent_at - request.planned_at).total_seconds())
        if outcome == "answered":
            assert request.response_time is not None
            self.documents += len(request.documents)
            self.size += request.size
            self.annotations += request.annotations or 0
            self.flagged += request.flagged or 0
            self.seconds += request.response_time
            self.times.add(request.response_time)

    def merge(self, other: "Totals") -> None:
        for outcome, count in other.outcomes.items():
            self.outcomes[outcome] = self.outcomes.get(outcome, 0) + count
        self.lateness.merge(other.lateness)
        self.documents += other.documents
        self.size += other.size
        self.annotations += other.annotations
        self.flagged += other.flagged
        self.seconds += other.seconds
        self.times.merge(other.times)

    def figures(self) -> dict[str, float | None]:
        """Under the names that `report --json` prints."""
        counts = {outcome: self.outcomes.get(outcome, 0) for outcome in OUTCOMES}
        requests = sum(counts.values())
        return {
            "requests": requests,
            **counts,
            "answered_share": ratio(counts["answered"], requests - counts["void"]),
            "documents": self.documents,
            "bytes": self.size,
            "annotations": self.annotations,
            "flagged": self.flagged,
            "art": ratio(self.seconds, counts["answered"]),
            "median": self.times.percentile(50),
            "p95": self.times.percentile(95),
            "p99": self.times.percentile(99),
            "mad": ratio(self.annotations, self.documents),
            "mtdv": ratio(self.seconds, self.size),
            "mtsa": ratio(self.seconds, self.annotations),
        }


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
