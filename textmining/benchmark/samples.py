"""Sends one request, and sums up the response times of many."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textmining.http.causes import ExchangeFailed
from textmining.measurement.histogram import Histogram
from textmining.measurement.outcomes import Outcome, classify_failure
from textmining.model import Document
from textmining.scoring.results import ratio
from textmining.targets import Client


@dataclass(frozen=True)
class Sample:
    """How one request ended."""

    sent_at: float  # by `time.monotonic`
    seconds: float  # until its answer or its failure
    failure: ExchangeFailed | None = None

    @property
    def outcome(self) -> Outcome:
        return classify_failure(self.failure.cause) if self.failure else Outcome.ANSWERED


class Speed(NamedTuple):
    """The times are those of answered requests. Requests that failed through our own fault are left out."""

    requests: int
    answered: int
    failure_share: float | None
    art: float | None
    median: float | None
    p95: float | None
    p99: float | None


async def send_document(client: Client, document: Document, kind: str) -> tuple[Sample, Document]:
    """Return the outcome and the prediction. The prediction of a failed request is empty."""
    sent_at = time.monotonic()
    try:
        prediction, seconds = await client.annotate(document, kind)
    except ExchangeFailed as failure:
        sample = Sample(sent_at, time.monotonic() - sent_at, failure.with_traceback(None))
        return sample, Document(document.id, document.sections)
    return Sample(sent_at, seconds), prediction


def build_histogram(samples: Sequence[Sample]) -> Histogram:
    histogram = Histogram()
    for sample in samples:
        if not sample.failure:
            histogram.add(sample.seconds)
    return histogram


def compute_speed(samples: Sequence[Sample]) -> Speed:
    requests = sum(each.outcome != Outcome.VOID for each in samples)
    times = [each.seconds for each in samples if each.outcome == Outcome.ANSWERED]
    failure_share, mean = ratio(requests - len(times), requests, None), ratio(sum(times), len(times), None)
    return Speed(requests, len(times), failure_share, mean, *build_histogram(samples).percentiles(50, 95, 99))
