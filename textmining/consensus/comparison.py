"""Scores the consensus and each single system against gold, and finds the best set of systems for a time budget."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations, islice
from statistics import fmean

from msgspec import Struct

from textmining.consensus.ballots import METHODS, OVERLAP, UNION, VOTES, Rule
from textmining.consensus.merge import type_key
from textmining.consensus.systems import Mentions, System, Tally, halves, merge_all, merge_crosswise, tally, weighed
from textmining.scoring.results import Counts

# Every subset of the systems is tried, so the systems and the documents are limited.
MAX_SYSTEMS = 7
MAX_TRIED_ON = 200

# The seconds that each request took, by system and in the same order for all. A failure counts as the deadline.
Times = Mapping[str, Sequence[float]]


class Scores(Struct):
    tp: int
    fp: int
    fn: int
    precision: float
    recall: float
    f1: float


class Row(Struct):
    name: str
    is_consensus: bool
    scores: Scores
    by_type: dict[str, Scores | None]  # None for a type that it does not declare
    seconds: float | None = None


class Option(Struct):
    """A set of systems that scored better than every quicker set, on the documents used for choosing."""

    systems: list[str]
    method: str
    seconds: float
    chosen_f1: float  # This is optimistic, since the set was chosen on the same documents.
    held_out: Scores


class Comparison(Struct):
    documents: int
    types: list[str]
    rows: list[Row]
    options: list[Option] = []
    chosen_on: int = 0
    held_out_on: int = 0

    def recommend(self, budget: float | None) -> Option | None:
        within = [each for each in self.options if budget is None or each.seconds <= budget]
        return within[-1] if within else None


def time_of(names: Iterable[str], times: Times) -> float:
    """Return the mean wait for the slowest of these systems, which are all asked at the same time."""
    return fmean(map(max, zip(*(times[name] for name in names), strict=True)))


def _scores(counted: Iterable[Counts]) -> Scores:
    return Scores(**Counts.total(counted).figures())


def scored_types(gold: Mentions, systems: Sequence[System], types: Iterable[str] | None = None) -> dict[str, str]:
    """Return the requested types that the gold annotates, by key. No other type can be scored."""
    names = {type_key(each.type): each.type for mentions in gold.values() for each in mentions if each.spans}
    if types is None and all(each.types is not None for each in systems):
        types = [name for each in systems for name in each.types or ()]
    asked = names if types is None else {type_key(name): name for name in types}
    return {key: asked[key] for key in sorted(names) if key in asked}


def row_of(
    name: str, counted: Tally, types: Mapping[str, str], seconds: float | None, system: System | None = None
) -> Row:
    declared = types if system is None or system.types is None else set(map(type_key, system.types))
    by_type = {types[key]: _scores([counted[key]]) if key in declared else None for key in types}
    return Row(name, system is None, _scores(counted[key] for key in types), by_type, seconds)


def single_rows(systems: Sequence[System], gold: Mentions, types: Mapping[str, str], times: Times | None) -> list[Row]:
    return [
        row_of(
            each.name,
            tally(gold, {id: each.get_declared_mentions(id) for id in gold}),
            types,
            time_of([each.name], times) if times else None,
            each,
        )
        for each in sorted(systems, key=lambda each: each.name)
    ]


def compare(
    systems: Sequence[System],
    gold: Mentions,
    times: Times | None = None,
    boundaries: str = OVERLAP,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """Score each system and each method. With `times`, also find the best sets of systems."""
    types = scored_types(gold, systems)
    rows = single_rows(systems, gold, types, times)
    seconds = time_of([each.name for each in systems], times) if times else None
    for method, name in METHODS.items():
        merged = merge_crosswise(systems, gold, Rule(method, boundaries=boundaries))
        rows.append(row_of(name, tally(gold, merged), types, seconds))
    comparison = Comparison(len(gold), list(types.values()), rows)
    first, held_out = halves(gold)
    if times and held_out and types:
        chosen_on = dict(islice(first.items(), MAX_TRIED_ON))
        comparison.chosen_on, comparison.held_out_on = len(chosen_on), len(held_out)
        learned = sorted(weighed(systems, first), key=lambda each: each.name)
        comparison.options = _options(learned, chosen_on, held_out, types, times, boundaries, progress)
    return comparison


def _options(
    systems: Sequence[System],
    chosen_on: Mentions,
    held_out: Mentions,
    types: Mapping[str, str],
    times: Times,
    boundaries: str,
    progress: Callable[[int, int], None],
) -> list[Option]:
    """Return the sets from the quickest to the best. The held-out gold takes no part in the choice."""
    if len(systems) > MAX_SYSTEMS:
        raise ValueError(f"Sets are chosen among {MAX_SYSTEMS} systems at most.")

    def scores(chosen: Sequence[System], method: str, gold: Mentions) -> Scores:
        counted = tally(gold, merge_all(chosen, gold, Rule(method, boundaries=boundaries)))
        return _scores(counted[key] for key in types if key in counted)

    sets = [chosen for size in range(1, len(systems) + 1) for chosen in combinations(systems, size)]
    tried = []
    for done, chosen in enumerate(sets):
        progress(done, len(sets))
        seconds = time_of([each.name for each in chosen], times)
        for method in METHODS if len(chosen) > 1 else [UNION]:
            tried.append((seconds, scores(chosen, method, chosen_on).f1, chosen, method))
    options: list[Option] = []
    # The sort is stable, so a tie goes to the smaller set and the simpler method.
    for seconds, f1, chosen, method in sorted(tried, key=lambda each: (each[0], -each[1])):
        if f1 > (options[-1].chosen_f1 if options else 0):
            names = [each.name for each in chosen]
            options.append(
                Option(names, method if len(names) > 1 else VOTES, seconds, f1, scores(chosen, method, held_out))
            )
    return options
