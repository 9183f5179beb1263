"""Tests of how numbers and durations are shown."""

import pytest

from common.templatetags.figures import duration, figure, share


@pytest.mark.parametrize(
    ("shown_by", "value", "shown"),
    [
        (duration, None, "–"),
        (duration, 0.000858, "858 µs"),
        (duration, 0.0009997, "1.00 ms"),
        (duration, 0.9997, "1.00 s"),
        (duration, 0.0314, "31.4 ms"),
        (duration, 1.07, "1.07 s"),
        (duration, 20_880, "5.80 h"),
        (duration, 53 * 86_400, "53.0 days"),
        (figure, 0, "0"),
        (figure, 12_345.6, "12,346"),
        (share, None, "–"),
        (share, 0.99999, "99.9 %"),
        (share, 0.00001, "0.1 %"),
        (share, 1, "100 %"),
    ],
)
def test_figures_as_shown(shown_by, value, shown):
    assert shown_by(value) == shown
