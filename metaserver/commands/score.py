"""The `score` command, which scores files and prints the tables. It loads no Django, and numpy only for a bootstrap."""

import gc
import json
import textwrap
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click
import msgspec

from metaserver.commands.options import (
    IntRange,
    make_printable,
    one_of,
    parse_type_map,
    report_bad_input,
)
from textmining.files.format import list_readable
from textmining.model import FormatError
from textmining.progress import show_progress
from textmining.scoring.files import read_vocabulary, score_files
from textmining.scoring.label_lists import LIST
from textmining.scoring.options import FEW_DOCUMENTS, MAX_SAMPLES, SAMPLES, SHARED_OPTIONS, Option, OptionError, Options
from textmining.scoring.results import Difference, DocumentScore, FigureTable, Score, score_data, serialize_ranking
from textmining.tasks import KINDS, get_kind, parse_options

MAX_WARNINGS_SHOWN = 10
_OFFICIAL_SCORERS = list(dict.fromkeys(name for kind in KINDS.values() for name in kind.official_scorers))
_FORMAT = one_of([*list_readable(), LIST])
if TYPE_CHECKING:
    from textmining.scoring.bootstrap import BootstrapRanking, Estimate

_WIDTH = 100
_EXAMPLES = 5
_HITS_SHOWN = 10
_NAMES = {
    **{name: name.upper() for name in ("tp", "fp", "fn", "tn", "f1", "mcc", "ap", "fap")},
    "auc_ipr": "AUC iP/R",
    "auc_pr": "AUC P/R",
    "macro_auc_ipr": "macro AUC iP/R",
    "macro_f1": "macro F1 over documents",
    "type_macro_f1": "macro F1 over types",
    "gold_matched": "found",
    "predicted_matched": "right",
}


def _add_options_of_kinds(command: Callable[..., None]) -> Callable[..., None]:
    """Add a flag for each option that a task kind declares. The shared options have theirs written out below."""
    options: dict[str, Option] = {}
    owners: dict[str, list[str]] = {}
    for kind in KINDS.values():
        for option in kind.options:
            if option.name not in [shared.name for shared in SHARED_OPTIONS]:
                options.setdefault(option.name, option)
                owners.setdefault(option.name, []).append(kind.name)
    for name, option in reversed(options.items()):
        command = click.option(
            f"--{name.replace('_', '-')}",
            is_flag=option.type is bool,
            type=one_of(option.choices) if option.choices else option.type,
            help=f"For {', '.join(owners[name])}: {option.help or option.label}",
        )(command)
    return command


@click.command(
    short_help="Score predictions against gold.",
    help=f"Score PREDICTIONS against GOLD. KIND is one of: {', '.join(KINDS)}.\n\n"
    "Several runs are ranked, grouped and tested against each other.",
)
@click.argument("kind", type=one_of(KINDS), metavar="KIND")
@click.argument("gold")
@click.argument("predictions", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print all results as JSON, without rounding.")
@click.option("--details", is_flag=True, help="Also list what matched and what did not in each document.")
@click.option(
    "--compat",
    type=one_of(_OFFICIAL_SCORERS),
    help="Give exactly the numbers of this official scorer, including its quirks.",
)
@click.option("--type", "types", metavar="T", multiple=True, help="Score only this type. May be repeated.")
@click.option(
    "--map",
    "type_map",
    metavar="CLASS=T",
    multiple=True,
    callback=parse_type_map,
    help="Count the class CLASS as the type T. May be repeated.",
)
@click.option("--ignore-types", is_flag=True, help="Do not compare types.")
@click.option(
    "--vocabulary",
    metavar="FILE",
    multiple=True,
    help="For concepts: a vocabulary file of names and synonyms from the CTD database. May be repeated.",
)
@click.option("--entities", metavar="FILE", help="For relations: the file of the mentions that the relations refer to.")
@_add_options_of_kinds
@click.option(
    "-k", "--cutoff", type=IntRange(1), metavar="N", help="Score only the best N predictions of each document."
)
@click.option(
    "-l",
    "--line-order",
    is_flag=True,
    help="Rank predictions by the order of their lines, ignoring ranks and confidences.",
)
@click.option("-e", "--skip-unanswered", is_flag=True, help="Leave out documents without an answer.")
@click.option(
    "--all",
    "count_all",
    is_flag=True,
    help="Count documents without an answer as empty answers, even if --compat would leave them out.",
)
@click.option(
    "--bootstrap", is_flag=True, help="Add a standard deviation and a 95 % interval. Several runs always get them."
)
@click.option(
    "--measure", metavar="M", help="The measure to rank by and to give an interval for, such as f1, recall or auc_ipr."
)
@click.option(
    "--samples",
    type=IntRange(2, MAX_SAMPLES),
    metavar="N",
    help=f"The number of bootstrap samples. The default is {SAMPLES:,}.",
)
@click.option("--seed", type=IntRange(0), metavar="N", help="The bootstrap's random seed. The default is 0.")
@click.option(
    "--from", "format", type=_FORMAT, metavar="FORMAT", help="The format of PREDICTIONS. By default it is detected."
)
@click.option(
    "--gold-from", "gold_format", type=_FORMAT, metavar="FORMAT", help="The format of GOLD. By default it is detected."
)
@report_bad_input(FormatError, OptionError)
@show_progress()
def score(kind: str, gold: str, predictions: tuple[str, ...], as_json: bool, details: bool, **given: Any) -> None:
    sampling = pop_sampling(given)
    needs_bootstrap = given.pop("bootstrap") or bool(sampling) or len(predictions) > 1
    gc.set_threshold(50_000)  # documents have no cycles, so collecting as often as usual only wastes time
    scores = _score_runs(kind, gold, predictions, given, details)
    ranking = None
    if needs_bootstrap:
        from textmining.scoring.bootstrap import rank

        ranking = rank(scores, **sampling)
    _warn(scores, everything=details)
    first, *_ = scores.values()
    if ranking and len(scores) > 1:
        if as_json:
            _print_json({"kind": kind, **serialize_ranking(scores, ranking, details)})
        else:
            print_ranking(scores, ranking, details)
    elif as_json:
        estimate = {"bootstrap": msgspec.to_builtins(ranking.standings[0].estimate)} if ranking else {}
        _print_json(score_data(first, details) | estimate)
    else:
        print_score(first, ranking.standings[0].estimate if ranking else None, details)


def build_options(kind: str, count_all: bool, skip_unanswered: bool = False, **given: Any) -> Options:
    """Return the options for scoring that were given on the command line. An error names the flag."""
    if skip_unanswered and count_all:
        raise OptionError("--skip-unanswered and --all contradict each other.")
    unanswered = "skip" if skip_unanswered else "count" if count_all else None
    chosen = {name: value for name, value in given.items() if value is not False and value not in (None, (), {})}
    flags = {each.name or "": each.opts[-1] for each in click.get_current_context().command.params}
    flags["unanswered"] = "--skip-unanswered" if skip_unanswered else "--all"
    return parse_options(kind, chosen | {"unanswered": unanswered}, flags)


def pop_sampling(given: dict[str, Any]) -> dict[str, Any]:
    """Remove the bootstrap's options from `given`, and return those that have a value."""
    return {name: value for name in ("measure", "samples", "seed") if (value := given.pop(name)) is not None}


def _score_runs(kind: str, gold: str, runs: tuple[str, ...], given: dict[str, Any], details: bool) -> dict[str, Score]:
    vocabulary, entities = given.pop("vocabulary"), given.pop("entities")
    gold_format, format = given.pop("gold_format"), given.pop("format")
    options = build_options(kind, **given)
    scores = score_files(
        kind, gold, runs, options, read_vocabulary(vocabulary), gold_format, format, entities, keep_items=details
    )
    names = [f"{run} ({number})" if runs.count(run) > 1 else run for number, run in enumerate(runs, 1)]
    return dict(zip(names, scores, strict=True))


def _warn(scores: dict[str, Score], everything: bool) -> None:
    warnings = list(dict.fromkeys(str(warning) for score in scores.values() for warning in score.warnings))
    shown = warnings if everything else warnings[:MAX_WARNINGS_SHOWN]
    for warning in shown:
        click.echo(f"Warning: {make_printable(warning)}", err=True)
    if len(shown) < len(warnings):
        click.echo(f"… and {len(warnings) - len(shown):,} more warnings; --details lists them.", err=True)


def _print_json(data: dict[str, Any]) -> None:
    click.echo(json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False))


def print_score(score: Score, estimate: "Estimate | None", details: bool) -> None:
    blocks = [_format_heading(score), *map(_format_figure_table, get_kind(score.kind).build_tables(score))]
    if estimate:
        blocks.append(_format_estimate(score, estimate))
    if not details:
        blocks.append(_format_hits(score))
    blocks += [_format_difference(score, each) for each in score.differences]
    if details:
        blocks += [_format_document(score, each) for each in score.documents]
    _print(blocks)


def print_ranking(scores: dict[str, Score], ranking: "BootstrapRanking", details: bool) -> None:
    short = _shorten_paths(list(scores))
    best = ranking.standings[0].estimate
    first, *_ = scores.values()
    kind = get_kind(first.kind)
    others = [measure for measure in kind.ranking_measures if measure.name != best.measure]
    headings = ["Run", "Rank", "Group", kind.get_measure(best.measure).label, "SD", "95 % interval", "Within 2 SD"]
    rows = [[*headings, *(measure.label for measure in others)]]
    for each in ranking.standings:
        averages = kind.get_averages(scores[each.name])
        estimate, within_two_sd = each.estimate, "–".join(map(str, dict.fromkeys(each.within)))
        numbers = [each.rank, each.group, estimate.value, estimate.sd, estimate.interval, within_two_sd]
        numbers += [measure.get_value(averages) for measure in others]
        rows.append([short[each.name], *map(_format_cell, numbers)])
    tests = [["Paired test", "Difference", "95 % interval", "p"]]
    for test in ranking.comparisons:
        numbers = [test.difference, test.interval, test.p_value]
        tests.append([f"{short[test.first]} against {short[test.second]}", *map(_format_cell, numbers)])
    blocks = [[_bold(_format_rules(first)), *_format_sampling(best)], format_table(rows), format_table(tests)]
    for name, score in scores.items():
        blocks += [_format_difference(score, each, f" on {short[name]}") for each in score.differences]
    for name, score in scores.items() if details else ():
        blocks += [[_bold(short[name])], *(_format_document(score, each) for each in score.documents)]
    _print(blocks)


def _shorten_paths(paths: list[str]) -> dict[str, str]:
    """Shorten paths by dropping the parts at the start and at the end that all of them share."""
    parts = [list(PurePath(path).parts) for path in paths]
    for end in (0, -1):
        while all(len(each) > 1 and each[end] == parts[0][end] for each in parts):
            for each in parts:
                del each[end]
    return {path: str(PurePath(*each)) for path, each in zip(paths, parts, strict=True)}


def _print(blocks: Sequence[list[str]]) -> None:
    click.echo("\n\n".join("\n".join(block) for block in blocks if block))


def _bold(text: str) -> str:
    return click.style(make_printable(text), bold=True)


def _name_figure(figure: str) -> str:
    return _NAMES.get(figure, figure.replace("_", " "))


def _capitalise_figure(figure: str) -> str:
    name = _name_figure(figure)
    return name[0].upper() + name[1:]


def _format_cell(value: Any) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_format_cell, value))
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "–" if value is None else value


def _format_count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def format_table(rows: Sequence[Sequence[str]], bold_rows: Sequence[str] = ()) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *cells in rows:
        line = "  ".join([first.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        lines.append(_bold(line) if first in bold_rows else make_printable(line))
    return [lines[0], click.style("─" * (sum(widths) + 2 * len(widths) - 2), dim=True), *lines[1:]]


def _format_figure_table(table: FigureTable) -> list[str]:
    rows = [[table.corner, *map(_capitalise_figure, table.columns)]]
    for name, figures in table.rows:
        cells = [_format_cell(figures.get(column, "")) for column in table.columns]
        rows.append([_capitalise_figure(name) if table.rows_are_figures else name, *cells])
    return format_table(rows, table.bold_rows)


def _format_rules(score: Score) -> str:
    kind, options = get_kind(score.kind), score.options
    shared = {
        f"only {', '.join(options.types)}": options.types,
        "types ignored": options.ignore_types,
        f"best {options.cutoff} of each document": options.cutoff,
        "unanswered documents left out": options.unanswered == "skip",
        f"as {kind.official_scorers.get(options.compat or '')} scores them": options.compat,
    }
    rules = [*kind.describe_options(options), *(phrase for phrase, applies in shared.items() if applies)]
    return f"{kind.title}: {'; '.join(rules)}" if rules else kind.title


def _format_heading(score: Score) -> list[str]:
    unanswered = f", {score['unanswered']:,} of them with no prediction" if score["unanswered"] else ""
    return [_bold(_format_rules(score)), _format_count(score["documents"], "document") + unanswered]


def _format_sampling(estimate: "Estimate") -> list[str]:
    documents = _format_count(estimate.documents, "document")
    lines = [f"Bootstrap: {estimate.samples:,} samples of {documents}, seed {estimate.seed}"]
    if estimate.documents < FEW_DOCUMENTS:
        lines.append("With so few documents, it understates the uncertainty.")
    return lines


def _format_estimate(score: Score, estimate: "Estimate") -> list[str]:
    value = f"{get_kind(score.kind).get_measure(estimate.measure).label} {estimate.value:.4f} ± {estimate.sd:.4f}"
    return [f"{_bold(value)} (SD), 95 % interval {_format_cell(estimate.interval)}", *_format_sampling(estimate)]


def _format_hits(score: Score) -> list[str]:
    hits = get_kind(score.kind).list_synonym_hits(score)
    if not hits:
        return []
    lines = [_bold("Hits under another name"), *(f"  {make_printable(hit)}" for hit in hits[:_HITS_SHOWN])]
    if len(hits) > _HITS_SHOWN:
        lines.append(f"  … and {len(hits) - _HITS_SHOWN:,} more; --details lists every hit.")
    return lines


def _format_difference(score: Score, difference: Difference, subject: str = "") -> list[str]:
    name = f"{get_kind(score.kind).official_scorers[difference.compat]} (--compat {difference.compat})"
    verb = "refuse" if difference.refusal else "differ"
    lines = [_bold(f"{name} would {verb}{subject or ' here'}")]
    if difference.refusal:
        lines.append(f"  {make_printable(difference.refusal)}")
    if difference.reasons:
        figures = [
            (_name_figure(key), value) for key, value in difference.figures.items() if not isinstance(value, int)
        ]
        shown = ", ".join(f"{figure} {_format_cell(value)}" for figure, value in figures)
        lines.append(f"  {'With such faults mended, it' if difference.refusal else 'It'} gives {shown}.")
    for reason in difference.reasons:
        examples = ", ".join(reason.documents[:_EXAMPLES]) + (", …" if len(reason.documents) > _EXAMPLES else "")
        lines += textwrap.wrap(reason.why, _WIDTH, initial_indent="  - ", subsequent_indent="    ")
        count = _format_count(len(reason.documents), "document")
        lines.append(click.style(make_printable(f"    {count}: {examples}"), dim=True))
    return lines


def _format_document(score: Score, document: DocumentScore) -> list[str]:
    findings = [
        f"  {verdict:<15}{make_printable(text)}" for verdict, text in get_kind(score.kind).list_details(document)
    ]
    return [_bold(document.id + ("" if document.answered else " (unanswered)")), *findings]
