"""Works out the start times of a window that repeats by a cron expression."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_LARGEST_CLOCK_CHANGE = timedelta(hours=3)


def check_cron(expression: str) -> None:
    try:
        if len(expression.split()) != 5:
            raise CronSimError("it needs five fields: minute, hour, day, month, weekday")
        CronSim(expression, datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"{expression!r} is not a cron expression: {str(error).lower()}.") from None


def list_starts_between(expression: str, zone: ZoneInfo, since: datetime, until: datetime) -> list[datetime]:
    """The UTC instants in [since, until) at which the local clock matches.

    A local time that a clock change skips runs as much later. One that it repeats counts the first time, and also the
    second if the expression matches every hour.
    """
    every_hour = len(CronSim(expression, since).hours) == 24
    instants = set()
    for local in _iterate_matches(expression, _to_local_time(since, zone), _to_local_time(until, zone)):
        first, second = (local.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
        instants.add(first)
        if every_hour and second > first:
            instants.add(second)
    return sorted(instant for instant in instants if since <= instant < until)


def find_next_start(expression: str, zone: ZoneInfo, since: datetime) -> datetime | None:
    for local in CronSim(expression, _to_local_time(since, zone) - _LARGEST_CLOCK_CHANGE):
        if (instant := local.replace(tzinfo=zone, fold=0).astimezone(UTC)) >= since:
            return list_starts_between(expression, zone, since, instant + timedelta(seconds=1))[0]
    return None


def _to_local_time(instant: datetime, zone: ZoneInfo) -> datetime:
    return instant.astimezone(zone).replace(tzinfo=None)


def _iterate_matches(expression: str, since: datetime, until: datetime) -> Iterator[datetime]:
    for local in CronSim(expression, since - _LARGEST_CLOCK_CHANGE):
        if local > until + _LARGEST_CLOCK_CHANGE:
            return
        yield local
