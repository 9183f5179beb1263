"""The start times of a window that repeats."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textmining.measurement.recurrence import check_cron, find_next_start, list_starts_between

MADRID = ZoneInfo("Europe/Madrid")
SPRING, AUTUMN = datetime(2027, 3, 27, tzinfo=UTC), datetime(2027, 10, 30, tzinfo=UTC)


def local_starts(expression, since):
    starts = list_starts_between(expression, MADRID, since, since + timedelta(days=3))
    return [f"{start.astimezone(MADRID):%d %H:%M%z}" for start in starts]


def test_a_start_in_the_skipped_hour_runs_an_hour_later():
    assert local_starts("30 2 * * *", SPRING) == ["27 02:30+0100", "28 03:30+0200", "29 02:30+0200"]


def test_a_start_in_the_repeated_hour_runs_once():
    assert local_starts("30 2 * * *", AUTUMN) == ["30 02:30+0200", "31 02:30+0200", "01 02:30+0100"]


@pytest.mark.parametrize("expression", ["0 * * * *", "30 0-23 * * *"])
@pytest.mark.parametrize(("month", "day", "hours"), [(10, 29, 25), (3, 26, 23)])
def test_an_hourly_window_starts_in_every_hour_of_a_day_with_a_clock_change(expression, month, day, hours):
    midnight = datetime(2017, month, day, tzinfo=MADRID)

    starts = list_starts_between(expression, MADRID, midnight, midnight + timedelta(days=1))

    assert [start - starts[0] for start in starts] == [timedelta(hours=number) for number in range(hours)]


@given(
    st.sampled_from(["30 2 * * *", "*/20 * * * *", "0 1-3 * * *"]),
    st.sampled_from([SPRING, AUTUMN]),
    st.integers(20 * 60, 30 * 60),
)
def test_where_the_planner_pauses_changes_nothing(expression, since, minutes):
    cut, until = since + timedelta(minutes=minutes), since + timedelta(days=3)
    before, after = (
        list_starts_between(expression, MADRID, since, cut),
        list_starts_between(expression, MADRID, cut, until),
    )

    assert before + after == list_starts_between(expression, MADRID, since, until)
    assert find_next_start(expression, MADRID, cut) == after[0]


@pytest.mark.parametrize("expression", ["daily", "0 9 * *", "0 25 * * *", "0 0 9 * * *"])
def test_bad_cron_is_named(expression):
    with pytest.raises(ValueError, match="is not a cron expression"):
        check_cron(expression)
