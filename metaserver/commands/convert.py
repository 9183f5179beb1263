"""The `convert` command, which rewrites a corpus in another format."""

import gc
import sys
from itertools import islice
from pathlib import Path

import click

from metaserver.commands.options import PATH, one_of, report_bad_input
from metaserver.startup import BadInput
from textmining.files import writer
from textmining.files.corpus import load_annotated
from textmining.files.format import FORMATS, MultiFileFormat, list_readable, list_writable
from textmining.model import FormatError, Problem
from textmining.progress import show_progress

MAX_WARNINGS = 50
output_option = click.option(
    "-o",
    "--output",
    type=PATH,
    help="The file to write, which may be a .gz or .zip. For standoff and text, name a folder or a .zip.",
)
all_warnings_option = click.option(
    "--all-warnings", is_flag=True, help=f"Print all warnings about the input, not only the first {MAX_WARNINGS}."
)


@click.command()
@click.argument("file", type=PATH)
@click.option("--to", "target", type=one_of(list_writable()), required=True, help="The format to write.")
@click.option(
    "--from",
    "source",
    type=one_of(list_readable()),
    help="The format of FILE. By default it is detected.",
)
@click.option(
    "--texts", type=PATH, metavar="FILE", help="The file with the documents' texts, if FILE has only annotations."
)
@output_option
@click.option("--save-texts", type=PATH, metavar="FILE", help="Also write a table of id, title and abstract.")
@all_warnings_option
@report_bad_input(FormatError)
@show_progress()
def convert(
    file: Path,
    target: str,
    source: str | None,
    texts: Path | None,
    output: Path | None,
    save_texts: Path | None,
    all_warnings: bool,
) -> None:
    """Convert a corpus to another format.

    FILE may also be a folder, a zip or a gzip. Whatever the target format cannot hold is named in a warning.
    """
    if output and save_texts and output.resolve() == save_texts.resolve():
        raise BadInput(f"{output}: --output and --save-texts name the same file, so one would overwrite the other.")
    gc.set_threshold(50_000)  # documents have no cycles, and collecting as often as usual takes a fifth of the time
    collection = load_annotated(file, source, texts, on_disk=True)
    warn(collection.problems, None if all_warnings else MAX_WARNINGS)
    if not collection.documents:
        warn([Problem(str(file), "it holds no document.")])
    table = writer.write_texts(collection) if save_texts else None
    written = writer.write(collection, target, with_texts=bool(table))
    if table and save_texts:
        table.save(save_texts)
    save_or_print(written, output, target)
    if table:
        warn([problem for problem in table.problems if problem not in written.problems])
    warn(written.problems)


def save_or_print(written: writer.WrittenFile, output: Path | None, target: str) -> None:
    """Save to `output`. Without one, print a single file as it is, and several files as a zip."""
    if output:
        written.save(output)
        return
    if not isinstance(FORMATS.get(target), MultiFileFormat):  # such a format needs the names of its files
        written = written.unwrap()
    if not written.is_single_file and sys.stdout.isatty():
        raise BadInput(f"{target} makes several files. Name a folder or a .zip with --output.")
    written.write_to(sys.stdout.buffer)


def warn(problems: list[Problem], limit: int | None = None) -> None:
    for problem in islice(problems, limit):
        click.echo(f"Warning: {problem}", err=True)
    if limit and len(problems) > limit:
        click.echo(f"Warning: {len(problems) - limit:,} more; --all-warnings prints them.", err=True)
