"""Scores as a person reads them in a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import click

from textmining.model import Label
from textmining.scoring.concepts import explained
from textmining.scoring.events.graph import EVENT_TYPES, MODIFICATIONS
from textmining.scoring.mentions import item_of
from textmining.scoring.options import OFFICIAL_NAMES
from textmining.scoring.overlaps import near_misses
from textmining.scoring.results import Difference, DocumentScore, Figures, Item, Score

if TYPE_CHECKING:
    from textmining.scoring.bootstrap import Estimate, Ranking

_WIDTH = 100
_EXAMPLES = 5
_HITS_SHOWN = 10
_FEW_DOCUMENTS = 30
_SCORES = ("precision", "recall", "f1")
_NAMES = {
    **{name: name.upper() for name in ("tp", "fp", "fn", "tn", "f1", "mcc", "ap", "fap")},
    "auc_ipr": "AUC iP/R",
    "auc_pr": "AUC P/R",
    "macro_f1": "macro F1",
    "macro_auc_ipr": "macro AUC iP/R",
    "micro_auc_ipr": "micro AUC iP/R",
    "gold_matched": "found",
    "predicted_matched": "right",
}
_TITLES = {"act": "Article classification (ACT)", "imt": "Interaction methods (IMT)"}


def print_score(score: Score, estimate: "Estimate | None", details: bool) -> None:
    blocks = [_heading(score), _figures(score)]
    if estimate:
        blocks.append(_estimate(score, estimate))
    if score.kind == "concepts" and not details:
        blocks.append(_hits(score))
    blocks += [_difference(each) for each in score.differences]
    _print([*blocks, *(map(_document, [score] * len(score.documents), score.documents) if details else ())])


def print_ranking(scores: dict[str, Score], ranking: "Ranking", details: bool) -> None:
    short = _short_names(list(scores))
    best, first = ranking.standings[0].estimate, next(iter(scores.values()))
    others = [name for name in (("accuracy", "mcc") if first.kind == "act" else _SCORES) if name != best.measure]
    rows = [["Run", "Rank", "Group", _measure(first, best), "SD", "95 % interval", "Within 2 SD", *map(_title, others)]]
    for each in ranking.standings:
        figures = scores[each.name].figures
        figures = figures.get("micro") or figures.get("total") or figures
        estimate, near = each.estimate, "–".join(map(str, dict.fromkeys(each.within)))
        numbers = [each.rank, each.group, estimate.value, estimate.sd, estimate.interval, near]
        rows.append([short[each.name], *map(_cell, (*numbers, *(figures[name] for name in others)))])
    tests = [["Paired test", "Difference", "95 % interval", "p"]]
    for test in ranking.comparisons:
        numbers = [test.difference, test.interval, test.p_value]
        tests.append([f"{short[test.first]} against {short[test.second]}", *map(_cell, numbers)])
    blocks = [[_bold(_rules(first)), *_sampling(best)], _table(rows), _table(tests)]
    for name, score in scores.items():
        blocks += [_difference(each, f" on {short[name]}") for each in score.differences]
    for name, score in scores.items() if details else ():
        blocks += [[_bold(short[name])], *(_document(score, each) for each in score.documents)]
    _print(blocks)


def _short_names(paths: list[str]) -> dict[str, str]:
    """Without the folders at the start, and the names at the end, that all of them share."""
    parts = [list(PurePath(path).parts) for path in paths]
    for end in (0, -1):
        while all(each[1:] and each[end] == parts[0][end] for each in parts):
            for each in parts:
                del each[end]
    return {path: str(PurePath(*each)) for path, each in zip(paths, parts, strict=True)}


def printable(text: str) -> str:
    """Files must not get to send the terminal their own control codes."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def _print(blocks: Sequence[list[str]]) -> None:
    click.echo("\n\n".join("\n".join(block) for block in blocks if block))


def _bold(text: str) -> str:
    return click.style(printable(text), bold=True)


def _name(figure: str) -> str:
    return _NAMES.get(figure, figure.replace("_", " "))


def _title(figure: str) -> str:
    return _name(figure)[0].upper() + _name(figure)[1:]


def _cell(value: Any) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_cell, value))
    if isinstance(value, float):
        return f"{value:.4f}"
    return "–" if value is None else f"{value:,}" if isinstance(value, int) else value


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _table(rows: Sequence[Sequence[str]], strong: Sequence[str] = ()) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *cells in rows:
        line = "  ".join([first.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        lines.append(_bold(line) if first in strong else printable(line))
    return [lines[0], click.style("─" * (sum(widths) + 2 * len(widths) - 2), dim=True), *lines[1:]]


def _figure_table(corner: str, rows: Sequence[tuple[str, Figures]], columns: Sequence[str]) -> list[str]:
    cells = [[name, *(_cell(row.get(column, "")) for column in columns)] for name, row in rows]
    strong = [name for name, _ in rows if name == "Micro average" or name.endswith("-TOTAL")]
    return _table([[corner, *map(_title, columns)], *cells], strong)


def _rules(score: Score) -> str:
    options = score.options
    said = {
        "overlapping spans" if options.overlap else "exact spans": score.kind == "mentions",
        f"task{'s' * (options.subtasks != '1')} {', '.join(options.subtasks)}": score.kind == "events",
        "strict": score.kind == "events" and not (options.approximate_span or options.approximate_recursive),
        "approximate span": options.approximate_span,
        "approximate recursive": options.approximate_recursive,
        "decomposed": options.decompose,
        f"by {options.by}": options.by,
        f"only {', '.join(options.types)}": options.types,
        "types ignored": options.ignore_types,
        f"best {options.cutoff} of each document": options.cutoff,
        "unanswered documents left out": options.unanswered == "skip",
        f"as {OFFICIAL_NAMES.get(options.compat or '')} scores them": options.compat,
    }
    rules = "; ".join(phrase for phrase, applies in said.items() if applies)
    return _TITLES.get(score.kind, score.kind.capitalize()) + (f": {rules}" if rules else "")


def _heading(score: Score) -> list[str]:
    unanswered = f", {score['unanswered']:,} of them unanswered" if score["unanswered"] else ""
    return [_bold(_rules(score)), _counted(score["documents"], "document") + unanswered]


def _figures(score: Score) -> list[str]:
    figures = score.figures
    if score.kind == "events":
        columns = ("gold", "gold_matched", "predicted", "predicted_matched", *_SCORES)
        return _figure_table("Type", list(figures["types"].items()), columns)
    if score.kind == "act":
        matrix = [
            ("Gold true", {"said_true": figures["tp"], "said_false": figures["fn"]}),
            ("Gold false", {"said_true": figures["fp"], "said_false": figures["tn"]}),
        ]
        names = ("accuracy", "sensitivity", "specificity", "mcc", "f1", "auc_ipr", "auc_pr", "precision_at_full_recall")
        measures = [(_title(name), {"value": figures[name]}) for name in names]
        return [
            *_figure_table("", matrix, ("said_true", "said_false")),
            "",
            *_figure_table("Measure", measures, ["value"]),
        ]
    micro, macro = figures["micro"], figures["macro"]
    types = [(name or "(no type)", row) for name, row in figures.get("types", {}).items()]
    spread = {name.removesuffix("_sd"): value for name, value in macro.items() if name.endswith("_sd")}
    rows = [*types, ("Micro average", micro), ("Macro average", macro), ("  SD across documents", spread)]
    lines = _figure_table("Type" if types else "", rows, list(micro))
    if figures.get("classes"):
        lines += ["", *_figure_table("Gold class", list(figures["classes"].items()), ("tp", "fn", "recall"))]
    return lines


def _measure(score: Score, estimate: "Estimate") -> str:
    return _title("macro_auc_ipr" if (score.kind, estimate.measure) == ("imt", "auc_ipr") else estimate.measure)


def _sampling(estimate: "Estimate") -> list[str]:
    lines = [
        f"Bootstrap: {estimate.samples:,} samples of {_counted(estimate.documents, 'document')}, seed {estimate.seed}"
    ]
    return lines + ["With so few documents, it understates the uncertainty."] * (estimate.documents < _FEW_DOCUMENTS)


def _estimate(score: Score, estimate: "Estimate") -> list[str]:
    value = f"{_measure(score, estimate)} {estimate.value:.4f} ± {estimate.sd:.4f}"
    return [f"{_bold(value)} (SD), 95 % interval {_cell(estimate.interval)}", *_sampling(estimate)]


def _hits(score: Score) -> list[str]:
    pairs = [pair for document in score.documents for pair in document.matched]
    hits = list({explained(*pair).casefold(): explained(*pair) for pair in pairs if _is_synonym(*pair)}.values())
    if not hits:
        return []
    more = [f"  … and {len(hits) - _HITS_SHOWN:,} more; --details lists every hit."] * (len(hits) > _HITS_SHOWN)
    return [_bold("Hits under another name"), *(f"  {printable(hit)}" for hit in hits[:_HITS_SHOWN]), *more]


def _is_synonym(gold: Any, predicted: Any) -> bool:
    return bool(gold.text.casefold().rpartition(":")[2] != predicted.text.casefold().rpartition(":")[2])


def _difference(difference: Difference, subject: str = "") -> list[str]:
    name = f"{OFFICIAL_NAMES[difference.compat]} (--compat {difference.compat})"
    verb = "refuse" if difference.refusal else "differ"
    lines = [_bold(f"{name} would {verb}{subject or ' here'}")]
    if difference.refusal:
        lines.append(f"  {printable(difference.refusal)}")
    if difference.reasons:
        figures = [(_name(key), value) for key, value in difference.figures.items() if not isinstance(value, int)]
        shown = ", ".join(f"{figure} {_cell(value)}" for figure, value in figures)
        lines.append(f"  {'With such faults mended, it' if difference.refusal else 'It'} gives {shown}.")
    for reason in difference.reasons:
        examples = ", ".join(reason.documents[:_EXAMPLES]) + (", …" if reason.documents[_EXAMPLES:] else "")
        lines += textwrap.wrap(reason.why, _WIDTH, initial_indent="  - ", subsequent_indent="    ")
        lines.append(click.style(printable(f"    {_counted(len(reason.documents), 'document')}: {examples}"), dim=True))
    return lines


def _document(score: Score, document: DocumentScore) -> list[str]:
    findings = [f"  {verdict:<15}{printable(text)}" for verdict, text in _findings(score.kind, document)]
    return [_bold(document.id + ("" if document.answered else " (unanswered)")), *findings]


def _findings(kind: str, document: DocumentScore) -> Iterator[tuple[str, str]]:
    for gold, predicted in document.matched:
        if kind == "concepts":
            yield "matched", explained(gold, predicted)
        else:
            differs = kind == "mentions" and gold.spans != predicted.spans
            yield (
                "matched",
                f"{_item(predicted)}  for  {_item(gold)}" if differs else max(_item(gold), _item(predicted), key=len),
            )
    near = near_misses(document) if kind == "mentions" else []
    yield from ((each.fault, f"{_item(each.predicted)}  for  {_item(each.gold)}") for each in near)
    told = {id(item) for each in near for item in (each.gold, each.predicted)}
    for verdict, items in (("missed", document.missed), ("spurious", document.spurious)):
        yield from ((verdict, _item(item)) for item in items if id(item) not in told)


def _item(item: Item) -> str:
    if isinstance(item, Label):
        return item.name
    is_event = item.type in (*EVENT_TYPES, *MODIFICATIONS) and item.id
    where = item.id if is_event else item_of(item) if item.spans else ""
    return " ".join(filter(None, (where, item.text, item.type and f"[{item.type}]")))
