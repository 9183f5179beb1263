"""Presents a benchmark: a summary in sentences and one table, and an HTML page that needs no other file."""

import shlex
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import jinja2

from textmining.analysis.findings import Finding, Verdict
from textmining.analysis.highlights import Excerpt, build_excerpt
from textmining.analysis.packed_report import ReportReader, pack_report
from textmining.analysis.summary import ErrorTerm
from textmining.benchmark.dataset import Dataset
from textmining.benchmark.rate_search import LevelResult, RateSearch
from textmining.benchmark.results import Benchmark, TargetResult
from textmining.benchmark.sender import build_histogram
from textmining.charts.chart import Chart
from textmining.charts.rows import Spread, build_bar_chart, build_spread_chart
from textmining.charts.series import Point, build_curve_chart, build_scatter_chart
from textmining.figures import NO_DATA, format_duration, format_figure, format_share, trim_zeros
from textmining.files.layout import find_line_starts
from textmining.scoring.bootstrap import SIGNIFICANT, PairedTest
from textmining.scoring.options import FEW_DOCUMENTS

MAX_ERRORS, MAX_FAILURES = 12, 50  # listed for each target
# In characters. A model that reads only 512 tokens stops at about 2,000.
_POSITIONS = (0, 100, 250, 500, 1000, 1500, 2000, 3000, 5000, 10_000)


def write_verdict(benchmark: Benchmark) -> list[str]:
    """Return the sentences, with the most important first."""
    sentences = ["The benchmark was interrupted, so these figures are incomplete."] if benchmark.interrupted else []
    label, tests = benchmark.dataset.kind.get_measure(benchmark.measure).label, benchmark.comparisons
    sentences += [each for test in tests if test.first == tests[0].first for each in _describe_comparison(test, label)]
    sentences += [_describe_target(benchmark, target, label) for target in benchmark.targets]
    if benchmark.dataset.has_gold and len(benchmark.dataset.documents) < FEW_DOCUMENTS:
        sentences.append("With so few documents, the scores are less certain than their intervals suggest.")
    return sentences


def _describe_comparison(test: PairedTest, label: str) -> list[str]:
    evidence = f"95 % interval {format_interval(test.interval)}, paired bootstrap p = {test.p_value:.2g}"
    difference = f"{test.difference:.3f} ({evidence})"
    if test.p_value < SIGNIFICANT:
        return [f"{test.first} is more accurate than {test.second}.", f"Its {label} is higher by {difference}."]
    return [
        f"Neither {test.first} nor {test.second} is clearly more accurate.",
        f"Their {label} differs by {difference}.",
    ]


def _describe_target(benchmark: Benchmark, target: TargetResult, label: str) -> str:
    speed = target.speed
    sentence = f"{target.name} answered {speed.answered:,} of {speed.requests:,} documents"
    sentence += f", in a median of {format_duration(speed.median)}" if speed.answered else ""
    sentence += f", with {label} {target.estimates[benchmark.measure].value:.3f}." if target.score else "."
    if not benchmark.is_complete(target):
        sentence += f" The other {len(benchmark.dataset.documents) - speed.requests:,} were not measured."
    return f"{sentence} {_describe_search(target.search)}" if target.search else sentence


def _describe_search(search: RateSearch) -> str:
    held, failed, (max_p95, max_failures) = search.highest_held, search.lowest_failed, search.limits
    so_far = f" It held {format_figure(held.rate)} requests a second, and may hold more." if held else ""
    limits = f"p95 within {trim_zeros(format_duration(max_p95))} and " if max_p95 else ""
    limits += f"at most {max_failures * 100:g} % failures"
    if not search.is_finished:
        return f"The search for its highest rate did not finish.{so_far}"
    if not failed:
        return f"It does not keep {limits} even with one request at a time."
    if failed.result == LevelResult.OUR_LIMIT:
        return (
            f"Its highest rate is unknown: this machine could not send {format_figure(failed.rate)} a second.{so_far}"
        )
    if not held:
        return f"It held no rate with {limits}, down to {format_figure(failed.rate)} a second ({failed.result})."
    beyond = f"but not {format_figure(failed.rate)} ({failed.result})"
    return f"It holds {format_figure(held.rate)} requests a second with {limits}, {beyond}."


def format_interval(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.3f} to {interval[1]:.3f}"


def build_summary_table(benchmark: Benchmark) -> list[list[str]]:
    """Return the headings, and then a row for each target."""
    measures = benchmark.shown_measures if benchmark.dataset.has_gold else []
    has_rates = any(target.search for target in benchmark.targets)
    headings = ["Target", *(benchmark.dataset.kind.get_measure(name).label for name in measures)]
    rows = [[*headings, "Failed", "Mean time", "Median", "p95", "p99", *(["Highest rate"] if has_rates else [])]]
    for target in benchmark.targets:
        speed, row = target.speed, [target.name]
        for estimate in map(target.estimates.get, measures):
            row.append(f"{estimate.value:.3f}\n{format_interval(estimate.interval)}" if estimate else NO_DATA)
        row += [
            format_share(speed.failure_share),
            *map(format_duration, (speed.art, speed.median, speed.p95, speed.p99)),
        ]
        if target.search:
            row.append(NO_DATA if target.search.max_rate is None else f"{format_figure(target.search.max_rate)}/s")
        rows.append(row)
    return rows


class CommonError(NamedTuple):
    term: ErrorTerm
    example: Finding
    document_id: str
    excerpt: Excerpt


def write_report(benchmark: Benchmark, path: Path, command: str = "") -> None:
    """`command` is the program whose arguments the benchmark has. It is empty if Python code ran the benchmark."""
    dataset, targets = benchmark.dataset, benchmark.targets
    reports = {
        each.name: ReportReader(pack_report(each.score, dataset.documents, each.predictions))
        for each in targets
        if each.score
    }
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {
        "duration": format_duration,
        "figure": format_figure,
        "share": format_share,
        "interval": format_interval,
    }
    templates.filters["score"] = lambda value: NO_DATA if value is None else f"{value:.3f}"
    page = templates.get_template("report.html").render(
        benchmark=benchmark,
        verdict=write_verdict(benchmark),
        summary=build_summary_table(benchmark),
        overview=[*_chart_quality_and_latency(benchmark), *_chart_latencies(targets)],
        load_charts={each.name: list(_chart_load(number, each)) for number, each in enumerate(targets)},
        reports=reports,
        position_charts=list(_chart_recall_by_position(dataset, reports)),
        errors={name: list(_list_common_errors(dataset, report)) for name, report in reports.items()},
        max_failures=MAX_FAILURES,
        command=command,
        arguments=shlex.join(map(benchmark.hide_secrets, benchmark.arguments)),
        version=version("annotation-metaserver"),
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _show_duration(seconds: float) -> str:
    return trim_zeros(format_duration(seconds))


def _show_share(value: float) -> str:
    return trim_zeros(format_share(value))


def _chart_quality_and_latency(benchmark: Benchmark) -> Iterator[Chart]:
    points = [
        Point(each.name, median, each.estimates[benchmark.measure].value, benchmark.dataset.name)
        for each in benchmark.targets
        if each.score and (median := each.speed.median)
    ]
    if points:
        label, title = benchmark.dataset.kind.get_measure(benchmark.measure).label, "Quality against latency"
        axes = {"across": "Median response time", "upwards": label, "note": "The best place is the top left."}
        yield replace(build_scatter_chart("quality", title, points, show=_show_duration, **axes), keys=[])


def _chart_latencies(targets: list[TargetResult]) -> Iterator[Chart]:
    boxes = []
    for target in targets:
        if target.speed.answered:
            percentiles = build_histogram(target.samples).percentiles(5, 25, 50, 75, 95, 99)
            boxes.append(Spread(target.name, *(each or 0 for each in percentiles)))
    if boxes:
        note = "With one request at a time."
        yield build_spread_chart("latency", "Response times", boxes, across="Target", show=_show_duration, note=note)


def _chart_load(number: int, target: TargetResult) -> Iterator[Chart]:
    if target.search and (levels := sorted(target.search.levels, key=lambda level: level.rate)):
        rates, across = [level.rate for level in levels], "Requests a second"
        times = {"Median": [each.speed.median for each in levels], "p95": [each.speed.p95 for each in levels]}
        failures = {"Failed requests": [each.speed.failure_share for each in levels]}
        yield build_curve_chart(
            f"load-{number}", "Latency against load", rates, times, across=across, show=_show_duration
        )
        yield build_curve_chart(
            f"failures-{number}", "Failures against load", rates, failures, across=across, show=_show_share
        )


def _chart_recall_by_position(dataset: Dataset, reports: dict[str, ReportReader]) -> Iterator[Chart]:
    if not reports or not dataset.kind.compares_offsets:
        return
    gold: dict[str, Counter[int]] = {name: Counter() for name in reports}
    found: dict[str, Counter[int]] = {name: Counter() for name in reports}
    for name, report in reports.items():
        for position, document in enumerate(dataset.documents):
            starts = find_line_starts(document)
            for finding in (*report.errors_in(position), *report.right_in(position)):
                if finding.verdict != Verdict.FP and finding.item.places:
                    section, start, _ = finding.item.places[0]
                    band = bisect_right(_POSITIONS, starts[section] + start) - 1
                    gold[name][band] += 1
                    found[name][band] += finding.verdict == Verdict.TP
    if bands := [band for band in range(len(_POSITIONS)) if all(counts[band] for counts in gold.values())]:
        largest = max(gold.values(), key=Counter.total)
        yield build_bar_chart(
            "position",
            "Recall by position in the text",
            [f"From character {_POSITIONS[band]:,} ({largest[band]:,} in the gold)" for band in bands],
            {name: [found[name][band] / gold[name][band] for band in bands] for name in reports},
            across="Position",
            show="{:.3f}".format,
            note="If recall falls towards the end, the target probably reads only the start of a long text.",
        )


def _list_common_errors(dataset: Dataset, report: ReportReader) -> Iterator[CommonError]:
    for term in report.terms[:MAX_ERRORS]:
        position = term.documents[0]
        example = next(each for each in report.errors_in(position) if each.term == term.key)
        document = dataset.documents[position]
        yield CommonError(term, example, document.id, build_excerpt(document, example.item, dataset.kind.name))
