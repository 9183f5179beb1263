"""Sums up a benchmark in plain sentences and in one table, for the terminal and the report."""

from textmining.benchmark.rate_search import LevelResult, RateSearch
from textmining.benchmark.results import Benchmark, TargetResult
from textmining.figures import NO_DATA, duration, figure, share, trimmed
from textmining.scoring.bootstrap import SIGNIFICANT, PairedTest

FEW_DOCUMENTS = 30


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
    difference = f"{test.difference:.3f} (95 % interval {format_interval(test.interval)}, p = {test.p_value:.2g})"
    if test.p_value < SIGNIFICANT:
        return [f"{test.first} is more accurate than {test.second}.", f"Its {label} is higher by {difference}."]
    return [
        f"Neither {test.first} nor {test.second} is clearly more accurate.",
        f"Their {label} differs by {difference}.",
    ]


def _describe_target(benchmark: Benchmark, target: TargetResult, label: str) -> str:
    speed = target.speed
    sentence = f"{target.name} answered {speed.answered:,} of {speed.requests:,} documents"
    sentence += f", in a median of {duration(speed.median)}" if speed.answered else ""
    sentence += f", with {label} {target.estimates[benchmark.measure].value:.3f}." if target.score else "."
    if not benchmark.is_complete(target):
        sentence += f" The other {len(benchmark.dataset.documents) - speed.requests:,} were not measured."
    return f"{sentence} {_describe_search(target.search)}" if target.search else sentence


def _describe_search(search: RateSearch) -> str:
    held, failed, (max_p95, max_failures) = search.highest_held, search.lowest_failed, search.limits
    so_far = f" It held {figure(held.rate)} requests a second, and may hold more." if held else ""
    limits = f"p95 within {trimmed(duration(max_p95))} and " if max_p95 else ""
    limits += f"at most {max_failures * 100:g} % failures"
    if not search.is_finished:
        return f"The search for its highest rate did not finish.{so_far}"
    if not failed:
        return f"It does not keep {limits} even with one request at a time."
    if failed.result == LevelResult.OUR_LIMIT:
        return f"Its highest rate is unknown: this machine could not send {figure(failed.rate)} a second.{so_far}"
    if not held:
        return f"It held no rate with {limits}, down to {figure(failed.rate)} a second ({failed.result})."
    beyond = f"but not {figure(failed.rate)} ({failed.result})"
    return f"It holds {figure(held.rate)} requests a second with {limits}, {beyond}."


def format_interval(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.3f} to {interval[1]:.3f}"


def build_summary_table(benchmark: Benchmark) -> list[list[str]]:
    """Return the headings, and then a row for each target."""
    measures = benchmark.shown_measures if benchmark.dataset.has_gold else []
    has_rates = any(target.search for target in benchmark.targets)
    headings = ["Target", *(benchmark.dataset.kind.get_measure(name).label for name in measures)]
    rows = [[*headings, "Failed", "Mean", "Median", "p95", "p99", *(["Highest rate"] if has_rates else [])]]
    for target in benchmark.targets:
        speed, row = target.speed, [target.name]
        for estimate in map(target.estimates.get, measures):
            row.append(f"{estimate.value:.3f}\n{format_interval(estimate.interval)}" if estimate else NO_DATA)
        row += [share(speed.failure_share), *map(duration, (speed.art, speed.median, speed.p95, speed.p99))]
        if target.search:
            row.append(NO_DATA if target.search.max_rate is None else f"{figure(target.search.max_rate)}/s")
        rows.append(row)
    return rows
