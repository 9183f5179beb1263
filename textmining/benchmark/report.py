"""Writes a benchmark as one HTML page, which needs no other file and no network."""

import shlex
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import jinja2

from textmining import charts
from textmining.analysis.excerpts import Excerpt, build_excerpt
from textmining.analysis.findings import Finding, Verdict
from textmining.analysis.packed_report import ReportReader, pack_report
from textmining.analysis.summary import ErrorTerm
from textmining.benchmark.dataset import Dataset
from textmining.benchmark.results import Benchmark, TargetResult
from textmining.benchmark.samples import build_histogram
from textmining.benchmark.verdict import build_summary_table, format_interval, write_verdict
from textmining.figures import NO_DATA, duration, figure, share, trimmed
from textmining.files.layout import find_line_starts

MAX_ERRORS, MAX_FAILURES = 12, 50  # listed for each target
# In characters. A model that reads only 512 tokens stops at about 2,000.
_POSITIONS = (0, 100, 250, 500, 1000, 1500, 2000, 3000, 5000, 10_000)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters |= {"duration": duration, "figure": figure, "share": share, "interval": format_interval}
_TEMPLATES.filters["score"] = lambda value: NO_DATA if value is None else f"{value:.3f}"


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
    page = _TEMPLATES.get_template("report.html").render(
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
    return trimmed(duration(seconds))


def _show_share(value: float) -> str:
    return trimmed(share(value))


def _chart_quality_and_latency(benchmark: Benchmark) -> Iterator[charts.Chart]:
    points = [
        charts.Point(each.name, median, each.estimates[benchmark.measure].value, benchmark.dataset.name)
        for each in benchmark.targets
        if each.score and (median := each.speed.median)
    ]
    if points:
        label, title = benchmark.dataset.kind.get_measure(benchmark.measure).label, "Quality against latency"
        axes = {"across": "Median response time", "upwards": label, "note": "The best place is the top left."}
        yield replace(charts.scatter("quality", title, points, show=_show_duration, **axes), keys=[])


def _chart_latencies(targets: list[TargetResult]) -> Iterator[charts.Chart]:
    boxes = []
    for target in targets:
        if target.speed.answered:
            percentiles = build_histogram(target.samples).percentiles(5, 25, 50, 75, 95, 99)
            boxes.append(charts.Spread(target.name, *(each or 0 for each in percentiles)))
    if boxes:
        note = "With one request at a time."
        yield charts.spreads("latency", "Response times", boxes, across="Target", show=_show_duration, note=note)


def _chart_load(number: int, target: TargetResult) -> Iterator[charts.Chart]:
    if target.search and (levels := sorted(target.search.levels, key=lambda level: level.rate)):
        rates, across = [level.rate for level in levels], "Requests a second"
        times = {"Median": [each.speed.median for each in levels], "p95": [each.speed.p95 for each in levels]}
        failures = {"Failed requests": [each.speed.failure_share for each in levels]}
        yield charts.curves(f"load-{number}", "Latency against load", rates, times, across=across, show=_show_duration)
        yield charts.curves(
            f"failures-{number}", "Failures against load", rates, failures, across=across, show=_show_share
        )


def _chart_recall_by_position(dataset: Dataset, reports: dict[str, ReportReader]) -> Iterator[charts.Chart]:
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
        yield charts.bars(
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
