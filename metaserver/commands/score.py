"""The `score` command, which scores files. It loads no Django, and numpy only for a bootstrap."""

import gc
import json
from collections.abc import Callable
from typing import Any

import click
import msgspec

from metaserver.commands import score_text
from metaserver.commands.target_options import parse_type_map
from metaserver.startup import BadInput
from textmining.files.format import list_readable
from textmining.model import FormatError
from textmining.scoring.files import read_vocabulary, score_files
from textmining.scoring.json_output import score_data, serialize_ranking
from textmining.scoring.label_lists import LIST
from textmining.scoring.options import MAX_SAMPLES, SAMPLES, SHARED_OPTIONS, Option, OptionError
from textmining.scoring.results import Score
from textmining.tasks import KINDS, parse_options

MAX_WARNINGS_SHOWN = 10
_OFFICIAL_SCORERS = list(dict.fromkeys(name for kind in KINDS.values() for name in kind.official_scorers))
_FORMAT = click.Choice([*list_readable(), LIST], case_sensitive=False)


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
            type=click.Choice(list(option.choices), case_sensitive=False) if option.choices else option.type,
            help=f"{', '.join(owners[name])}: {option.help or option.label}",
        )(command)
    return command


@click.command(
    short_help="Score predictions against gold.",
    help=f"Score PREDICTIONS against GOLD. KIND is one of: {', '.join(KINDS)}.\n\n"
    "Several runs are ranked, grouped and tested against each other.",
)
@click.argument("kind", type=click.Choice(list(KINDS), case_sensitive=False), metavar="KIND")
@click.argument("gold")
@click.argument("predictions", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Every figure, unrounded.")
@click.option("--details", is_flag=True, help="Also what matched and what did not, by document.")
@click.option("--compat", type=click.Choice(_OFFICIAL_SCORERS, False), help="That scorer's numbers, quirks included.")
@click.option("--type", "types", metavar="T", multiple=True, help="Only this type. May be repeated.")
@click.option(
    "--map", "type_map", metavar="CLASS=T", multiple=True, callback=parse_type_map, help="Count a class as a type."
)
@click.option("--ignore-types", is_flag=True, help="Do not compare types.")
@click.option("--vocabulary", metavar="FILE", multiple=True, help="concepts: a CTD vocabulary. May be repeated.")
@click.option("--entities", metavar="FILE", help="relations: the mentions that the arguments name.")
@_add_options_of_kinds
@click.option("-k", "--cutoff", type=click.IntRange(1), metavar="N", help="Only each document's best N predictions.")
@click.option("-l", "--line-order", is_flag=True, help="Order by line, ignoring ranks and confidences.")
@click.option("-e", "--skip-unanswered", is_flag=True, help="Leave out documents without an answer.")
@click.option("--all", "count_all", is_flag=True, help="Count them, even where --compat would not.")
@click.option("--bootstrap", is_flag=True, help="Add a deviation and an interval. Several runs always get them.")
@click.option("--measure", metavar="M", help="What to bootstrap and rank by, such as f1, recall or auc_ipr.")
@click.option("--samples", type=click.IntRange(2, MAX_SAMPLES), metavar="N", help=f"[default: {SAMPLES}]")
@click.option("--seed", type=click.IntRange(0), metavar="N", help="[default: 0]")
@click.option("--from", "format", type=_FORMAT, metavar="FORMAT", help="The predictions' format, if not recognised.")
@click.option("--gold-from", "gold_format", type=_FORMAT, metavar="FORMAT", help="The gold's format, likewise.")
def score(kind: str, gold: str, predictions: tuple[str, ...], as_json: bool, details: bool, **given: Any) -> None:
    sampling = {name: value for name in ("measure", "samples", "seed") if (value := given.pop(name)) is not None}
    resamples = given.pop("bootstrap") or bool(sampling) or len(predictions) > 1
    gc.disable()  # reading makes millions of objects without cycles, so collecting them only wastes time
    try:
        scores = _score_runs(kind, gold, predictions, **given)
        ranking = None
        if resamples:
            from textmining.scoring.bootstrap import rank

            ranking = rank(scores, **sampling)
    except (FormatError, OptionError) as error:
        raise BadInput("\n".join(map(score_text.make_printable, str(error).split("\n")))) from None
    finally:
        gc.freeze()
        gc.enable()
    _warn(scores, everything=details)
    first, *_ = scores.values()
    if ranking and len(scores) > 1:
        if as_json:
            _print_json({"kind": kind, **serialize_ranking(scores, ranking, details)})
        else:
            score_text.print_ranking(scores, ranking, details)
    elif as_json:
        estimate = {"bootstrap": msgspec.to_builtins(ranking.standings[0].estimate)} if ranking else {}
        _print_json(score_data(first, details) | estimate)
    else:
        score_text.print_score(first, ranking.standings[0].estimate if ranking else None, details)


def _score_runs(
    kind: str,
    gold: str,
    runs: tuple[str, ...],
    vocabulary: tuple[str, ...],
    entities: str | None,
    format: str | None,
    gold_format: str | None,
    skip_unanswered: bool,
    count_all: bool,
    **given: Any,
) -> dict[str, Score]:
    if skip_unanswered and count_all:
        raise OptionError("--skip-unanswered and --all contradict each other.")
    unanswered = "skip" if skip_unanswered else "count" if count_all else None
    chosen = {name: value for name, value in given.items() if value is not False and value not in ((), {})}
    options = parse_options(kind, chosen | {"unanswered": unanswered})
    scores = score_files(kind, gold, runs, options, read_vocabulary(vocabulary), gold_format, format, entities)
    names = [f"{run} ({number})" if runs.count(run) > 1 else run for number, run in enumerate(runs, 1)]
    return dict(zip(names, scores, strict=True))


def _warn(scores: dict[str, Score], everything: bool) -> None:
    warnings = list(dict.fromkeys(str(warning) for score in scores.values() for warning in score.warnings))
    shown = warnings if everything else warnings[:MAX_WARNINGS_SHOWN]
    for warning in shown:
        click.echo(f"Warning: {score_text.make_printable(warning)}", err=True)
    if len(shown) < len(warnings):
        click.echo(f"… and {len(warnings) - len(shown):,} more warnings; --details lists them.", err=True)


def _print_json(data: dict[str, Any]) -> None:
    click.echo(json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False))
