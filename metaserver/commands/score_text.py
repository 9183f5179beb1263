"""Prints scores and rankings as tables in the terminal, for the `score` command."""

import textwrap
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from textmining.scoring.results import Difference, DocumentScore, FigureTable, Score
from textmining.tasks import get_kind

if TYPE_CHECKING:
    from textmining.scoring.bootstrap import BootstrapRanking, Estimate

_WIDTH = 100
_EXAMPLES = 5
_HITS_SHOWN = 10
_FEW_DOCUMENTS = 30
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
        estimate, near = each.estimate, "–".join(map(str, dict.fromkeys(each.within)))
        numbers = [each.rank, each.group, estimate.value, estimate.sd, estimate.interval, near]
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


def make_printable(text: str) -> str:
    """Replace control characters, so that a file cannot send commands to the terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def _print(blocks: Sequence[list[str]]) -> None:
    click.echo("\n\n".join("\n".join(block) for block in blocks if block))


def _bold(text: str) -> str:
    return click.style(make_printable(text), bold=True)


def _name_figure(figure: str) -> str:
    return _NAMES.get(figure, figure.replace("_", " "))


def _capitalise_figure(figure: str) -> str:
    return _name_figure(figure)[0].upper() + _name_figure(figure)[1:]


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


def format_table(rows: Sequence[Sequence[str]], strong: Sequence[str] = ()) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *cells in rows:
        line = "  ".join([first.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        lines.append(_bold(line) if first in strong else make_printable(line))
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
    unanswered = f", {score['unanswered']:,} of them unanswered" if score["unanswered"] else ""
    return [_bold(_format_rules(score)), _format_count(score["documents"], "document") + unanswered]


def _format_sampling(estimate: "Estimate") -> list[str]:
    documents = _format_count(estimate.documents, "document")
    lines = [f"Bootstrap: {estimate.samples:,} samples of {documents}, seed {estimate.seed}"]
    if estimate.documents < _FEW_DOCUMENTS:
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
        lines.append(
            click.style(make_printable(f"    {_format_count(len(reason.documents), 'document')}: {examples}"), dim=True)
        )
    return lines


def _format_document(score: Score, document: DocumentScore) -> list[str]:
    findings = [
        f"  {verdict:<15}{make_printable(text)}" for verdict, text in get_kind(score.kind).list_details(document)
    ]
    return [_bold(document.id + ("" if document.answered else " (unanswered)")), *findings]
