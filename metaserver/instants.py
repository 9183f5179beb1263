"""An instant as a person writes it."""

from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

_EXAMPLE = "2027-02-05T09:00:00+01:00"


def read_instant(value: object, zone: ZoneInfo, *, closing: bool = False) -> datetime:
    """Without an offset it is in `zone`. Raises ValueError where it could mean two instants or none."""
    if isinstance(value, str):
        value = _parsed(value.strip())
    if not isinstance(value, date) or not 1970 <= value.year < 9000:
        raise ValueError(f"expected a date and time such as {_EXAMPLE}, not {value}.")
    if not isinstance(value, datetime):
        if closing:
            raise ValueError(f"{value} could mean the start or the end of that day. Add the time, as in {_EXAMPLE}.")
        value = datetime.combine(value, time())
    if value.tzinfo is None:
        if value.replace(tzinfo=zone).utcoffset() != value.replace(tzinfo=zone, fold=1).utcoffset():
            raise ValueError(f"a clock change in {zone} skips or repeats {value}. Add the offset, as in {_EXAMPLE}.")
        value = value.replace(tzinfo=zone)
    return value.astimezone(UTC)


def _parsed(text: str) -> date:
    try:
        return date.fromisoformat(text) if len(text) <= len("2027-02-05") else datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError(f"{text!r} is not a date and time such as {_EXAMPLE}.") from None
