"""Reads each entry's speed and reliability metrics, for the pages and for `report` and `export`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from challenges.models import Phase
from evaluation.models import ObservedSpan, Outage
from evaluation.performance.cache_verdicts import get_verdicts
from evaluation.performance.rollups import DISTRIBUTIONS, sum_by_provider
from servers.models import Entry
from textmining.measurement.canaries import CachingVerdict
from textmining.measurement.reliability import EVER, FOREVER, Downtime, Reliability, TimeSpan, summarize_reliability
from textmining.measurement.speed_by_load import summarize_loads
from textmining.measurement.totals import Totals
from textmining.providers import PROVIDERS


@dataclass(frozen=True)
class Scope:
    """The phase and period that metrics cover. The period includes `since` and excludes `until`."""

    phase: Phase | None = None
    since: datetime | None = None
    until: datetime | None = None
    hidden: Sequence[TimeSpan] = ()  # The reader may not see the outages in these periods.

    @property
    def period(self) -> TimeSpan:
        return TimeSpan(self.since or EVER, self.until or FOREVER)

    @property
    def period_in_phase(self) -> TimeSpan:
        """The period, cut to the phase's dates. It selects outages and incidents, whose rows name no phase."""
        if self.phase is None:
            return self.period
        since, until = self.period
        return TimeSpan(max(since, self.phase.starts_at), min(until, self.phase.ends_at or FOREVER))


@dataclass
class Metrics:
    entry: Entry
    by_provider: dict[str, Totals]
    reliability: Reliability
    caching: CachingVerdict | None = None

    @cached_property
    def overall(self) -> Totals:
        return Totals.of(self.by_provider.values())

    @cached_property
    def figures(self) -> dict[str, Any]:
        return {
            "name": self.entry.server.name,
            "team": self.entry.server.team.name,
            **self.overall.figures(),
            **self.reliability._asdict(),
            "lateness_p99": self.overall.lateness.percentile(99),
            "caching": self.caching,
            "load": summarize_loads(self.overall.loads),
            "providers": {name: self.by_provider[name].figures() for name in PROVIDERS if name in self.by_provider},
            "quality": None,
        }


def read_uptime_history(
    entry_ids: Collection[int], hidden: Sequence[TimeSpan] = ()
) -> tuple[dict[int, list[TimeSpan]], dict[int, list[Downtime]]]:
    """Return each entry's monitored periods and its outages.

    Outages are read first, so the periods cover them even if the worker saves more between the two queries.
    """
    observed, outages = defaultdict[int, list[TimeSpan]](list), defaultdict[int, list[Downtime]](list)
    stored = Outage.objects.filter(entry__in=entry_ids).order_by("starts_at")
    for entry_id, *fields in stored.values_list("entry", *Downtime.__struct_fields__):
        whole = Downtime(*fields)
        for piece in TimeSpan(whole.starts_at, whole.ends_at).without(hidden):
            outages[entry_id].append(
                replace(whole, **piece._asdict(), closed=whole.closed and piece.ends_at == whole.ends_at)
            )
    spans = ObservedSpan.objects.filter(entry__in=entry_ids).order_by("starts_at")
    for entry_id, starts_at, ends_at in spans.values_list("entry", "starts_at", "ends_at"):
        observed[entry_id] += TimeSpan(starts_at, ends_at).without(hidden)
    return observed, outages


def read_metrics(entries: Iterable[Entry], scope: Scope, distributions: Sequence[str] = DISTRIBUTIONS) -> list[Metrics]:
    by_id = {entry.pk: entry for entry in entries}
    totals = sum_by_provider(list(by_id), scope.phase, scope.period, distributions)
    caching = get_verdicts(list(by_id), scope.phase, scope.period)
    observed, outages = read_uptime_history(list(by_id), scope.hidden)
    return [
        Metrics(entry, totals[id], summarize_reliability(observed[id], outages[id], scope.period_in_phase), caching[id])
        for id, entry in by_id.items()
    ]
