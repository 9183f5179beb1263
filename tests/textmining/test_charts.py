"""Tests of the SVG charts and their scales."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from pytest import approx

from textmining.charts.rows import Period, Spread, Track, build_bar_chart, build_spread_chart, build_timeline_chart
from textmining.charts.scales import MAX_LABELS, linear_scale, log_scale, time_scale
from textmining.charts.series import Mark, build_column_chart, build_line_chart

START, HOUR = datetime(2027, 3, 20, tzinfo=UTC), timedelta(hours=1)


@given(st.floats(1e-6, 1e10), st.booleans())
def test_a_linear_axis_holds_its_values_and_labels_them_correctly(most, whole):
    scale = linear_scale(most, repr, whole=whole)

    assert scale.place(most) <= 1 + 1e-9 and 2 <= len(scale.ticks) <= 6
    assert [scale.place(float(label)) for _, label in scale.ticks] == approx([place for place, _ in scale.ticks])


@given(st.floats(1e-6, 3600), st.floats(1e-6, 3600))
def test_a_logarithmic_axis_holds_its_values(one, other):
    least, most = sorted((one, other))
    scale = log_scale(least, most, repr)

    assert 0 <= scale.place(least) <= scale.place(most) <= 1 and 2 <= len(scale.ticks) <= MAX_LABELS


@given(st.floats(2, 1e9), st.sampled_from(["UTC", "Europe/Madrid", "Asia/Kolkata"]))
def test_a_time_axis_has_a_few_labels_in_order(seconds, zone):
    places = [place for place, _ in time_scale(START, START + timedelta(seconds=seconds), ZoneInfo(zone)).ticks]

    assert 2 <= len(places) <= MAX_LABELS + 1 and places == sorted(set(places))


def test_a_time_axis_is_labelled_in_its_zone():
    assert time_scale(START, START + 2 * HOUR, ZoneInfo("Asia/Kolkata")).ticks[:2] == [(0, "05:30"), (0.25, "06:00")]


@given(st.text(max_size=50))
def test_any_words_make_a_well_formed_chart(words):
    span, times = Period(START, START + HOUR, words), {"step": HOUR, "zone": UTC, "show": str}
    drawn = (
        build_column_chart("a", words, [words], {words: [1], "b": [2]}, across=words, unit=words, note=words),
        build_bar_chart("a", words, [words], {words: [0]}, across=words),
        build_line_chart("a", words, [START], {words: [1]}, marks=[Mark(START, words)], **times),
        build_spread_chart("a", words, [Spread(words, *[1] * 6)], across=words, show=str),
        build_timeline_chart("a", words, [Track(words, [span], [span])], span, zone=UTC),
    )

    for chart in drawn:
        for markup in (chart.inline(), chart.file(words).encode(), *(swatch for _, swatch in chart.legend())):
            assert etree.QName(etree.fromstring(markup)).localname == "svg"


def test_columns_are_to_scale_and_differ_in_texture():
    chart = build_column_chart("a", "Load", ["May"], {"Patents": [10], "PubMed": [30]}, across="Month", unit="requests")

    drawn = etree.fromstring(chart.inline())

    patents, pubmed, target = drawn.findall("rect")
    assert float(pubmed.get("height")) == approx(3 * float(patents.get("height")))
    assert float(pubmed.get("y")) + float(pubmed.get("height")) == approx(float(patents.get("y")))
    assert [each.get("fill").startswith("url(") for each in (patents, pubmed)] == [False, True]
    assert target.findtext("title") == "May: 40 requests\nPatents: 10\nPubMed: 30"


def test_a_line_breaks_where_there_is_no_value():
    starts = [START + hours * HOUR for hours in (0, 1, 2, 3, 5, 6)]

    chart = build_line_chart("a", "Time", starts, {"Median": [1, 2, None, 1, 1, 2]}, step=HOUR, zone=UTC, show=str)

    assert [len(each.get("points").split()) for each in etree.fromstring(chart.inline()).iter("polyline")] == [2, 1, 2]


def test_thousands_of_outages_make_a_chart_of_bounded_size():
    outages = [Period(START + at * HOUR, START + (at + 0.5) * HOUR) for at in range(5000)]
    whole = Period(START, START + 5000 * HOUR)

    chart = build_timeline_chart("a", "Outages", [Track("flaky", [whole], outages)], whole, zone=UTC)

    assert len(chart.inline()) < 5000 and "5000 outages" in chart.inline()
    assert len(chart.rows) == 100 and "latest 100 of 5,000" in chart.note
