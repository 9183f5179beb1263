"""The options and argument types that several commands share, and the way they report bad input."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from metaserver.startup import BadInput
from textmining.figures import format_exact_duration, format_exact_number


def _describe(limits: click.IntRange | click.FloatRange, show: Callable[[float], str]) -> str:
    least = f"{'above' if limits.min_open else 'from'} {show(limits.min or 0)}"
    return f"{least} upwards" if limits.max is None else f"{least} up to {show(limits.max)}"


# These ranges say "from 0.1 s up to 1 h" in help and errors, where click's own say "0.1<=x<=3600".
class IntRange(click.IntRange):
    name = "integer"

    def _describe_range(self) -> str:
        return _describe(self, format_exact_number)


class FloatRange(click.FloatRange):
    name = "number"

    def _describe_range(self) -> str:
        return _describe(self, format_exact_number)


class SecondsRange(click.FloatRange):
    name = "number of seconds"

    def _describe_range(self) -> str:
        return _describe(self, format_exact_duration)


PATH = click.Path(path_type=Path)
PORT = IntRange(1, 65_535)


def one_of(names: Iterable[str]) -> click.Choice[str]:
    return click.Choice(list(names), case_sensitive=False)


def make_printable(text: str) -> str:
    """Replace control characters, so that a file cannot send commands to the terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


@contextmanager
def report_bad_input(*errors: type[Exception]) -> Iterator[None]:
    """Print the message of any of these errors, and exit with status 2."""
    try:
        yield
    except errors as error:
        raise BadInput("\n".join(map(make_printable, str(error).split("\n")))) from None


def parse_type_map(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    mapping: dict[str, str] = {}
    for value in values:
        sources, _, target = value.partition("=")
        if not sources.strip() or not target.strip() or "=" in target:
            raise click.BadParameter(f"{value!r} is not like SYSTEMATIC=CHEMICAL, or FAMILY,TRIVIAL=CHEMICAL.")
        mapping |= {source.strip(): target.strip() for source in sources.split(",")}
    return mapping


host_option = click.option("--host", default="127.0.0.1", help="The address to listen on.")
set_option = click.option(
    "--set",
    "settings",
    metavar="NAME.KEY=VALUE",
    multiple=True,
    help=(
        "Change a setting of the target NAME. The keys token_env and secret_env name the environment variables that "
        "hold its token and its BeCalm request secret. The key listen is the HOST:PORT at which a BeCalm server "
        "fetches texts and calls back. May be repeated."
    ),
)
map_option = click.option(
    "--map",
    "type_map",
    metavar="FROM=TO",
    multiple=True,
    callback=parse_type_map,
    help="Rename the target's type FROM to TO. May be repeated.",
)
