"""The `consensus` command, which merges several systems' annotation files by vote."""

import gc
from pathlib import Path

import click

from metaserver.commands.convert import MAX_WARNINGS, all_warnings_option, output_option, save_or_print, warn
from metaserver.commands.options import PATH, IntRange, one_of, report_bad_input
from metaserver.startup import BadInput
from textmining.consensus import summaries
from textmining.consensus.files import compare_collections, describe_provenance, merge_collections, name_systems
from textmining.consensus.merge import BOUNDARIES, METHODS, OVERLAP, VOTES, WEIGHTED, VotingRule
from textmining.files import writer
from textmining.files.corpus import load_annotated, load_corpus
from textmining.files.format import list_corpus_formats, list_readable
from textmining.model import Collection, FormatError, normalise_type
from textmining.progress import show_progress

_COMPARISON = "comparison"
_LEXICON, _COOCCURRENCES = _TABLES = ("lexicon", "cooccurrences")


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE FILE...")
@click.option(
    "--to",
    "target",
    type=one_of([*list_corpus_formats(), *_TABLES, _COMPARISON]),
    required=True,
    help="The format or table to write.",
)
@click.option(
    "--min-votes",
    type=IntRange(min=1),
    metavar="N",
    help="The votes that a mention needs. The default is more than half of the systems that vote.",
)
@click.option(
    "--method", type=one_of(METHODS), help="How to merge. The default is votes, or weighted if you give --gold."
)
@click.option(
    "--boundaries",
    type=one_of(BOUNDARIES),
    default=OVERLAP,
    help="Whether mentions agree when they overlap, or only when their spans are the same.",
)
@click.option("--gold", type=PATH, metavar="FILE", help="Gold for some of the documents, to learn weights from.")
@click.option("--type", "types", multiple=True, metavar="T", help="Merge only this type. May be repeated.")
@click.option("--pair", metavar="T,T", help="With --to cooccurrences, count only this pair of types.")
@click.option(
    "--from", "source", type=one_of(list_readable()), help="The format of the files. By default it is detected."
)
@click.option("--texts", type=PATH, metavar="FILE", help="The file with the documents' texts, if no FILE has them.")
@output_option
@all_warnings_option
@report_bad_input(FormatError, ValueError)
@show_progress()
def consensus(
    files: tuple[Path, ...],
    target: str,
    min_votes: int | None,
    method: str | None,
    boundaries: str,
    gold: Path | None,
    types: tuple[str, ...],
    pair: str | None,
    source: str | None,
    texts: Path | None,
    output: Path | None,
    all_warnings: bool,
) -> None:
    """Merge several systems' annotations of the same documents.

    Each FILE is one system, and votes on the types that it uses. A merged mention's score is its share of the votes.
    BioC and PubAnnotation also name its sources.

    --to comparison scores each FILE and each method against --gold.
    """
    if output and output.resolve() in [each.resolve() for each in (*files, gold, texts) if each]:
        raise BadInput(f"{output}: --output names a file that is read, which it would overwrite.")
    if target == _COMPARISON and (method or min_votes or not gold):
        raise BadInput("A comparison needs --gold. It tries every method, so it takes no --method or --min-votes.")
    pair_of_types = pair.split(",") if pair else []
    if pair and (target != _COOCCURRENCES or len(pair_of_types) != 2):
        raise BadInput("--pair takes two types with a comma between them, and needs --to cooccurrences.")
    rule = VotingRule(method or (WEIGHTED if gold else VOTES), min_votes, boundaries)
    gc.set_threshold(50_000)  # documents have no cycles, so collecting as often as usual only wastes time
    named = zip(name_systems(files), files, strict=True)
    systems = {name: load_annotated(file, source, on_disk=True) for name, file in named}
    corpus = load_corpus(texts, on_disk=True) if texts else None
    gold_corpus = load_annotated(gold, on_disk=True) if gold else None
    shown = None if all_warnings else MAX_WARNINGS
    if target == _COMPARISON and gold_corpus:
        comparison, problems = compare_collections(
            systems, gold_corpus, boundaries=boundaries, texts=corpus, types=types
        )
        warn(problems, shown)
        written = summaries.build_table_file(summaries.format_comparison(comparison))
    else:
        merged = merge_collections(systems, rule, texts=corpus, gold=gold_corpus, types=types)
        warn(merged.problems, shown)
        written = _write_result(merged, target, pair_of_types)
    save_or_print(written, output, target)
    warn(written.problems)


def _write_result(merged: Collection, target: str, pair: list[str]) -> writer.WrittenFile:
    if target not in _TABLES:
        return writer.write(merged, target)
    documents, note = merged.documents, describe_provenance(merged.attributes)
    if target == _LEXICON:
        return summaries.build_table_file(summaries.format_lexicon(documents, note))
    types = sorted({mention.type for document in documents for mention in document.mentions})
    if unknown := [name for name in pair if normalise_type(name) not in map(normalise_type, types)]:
        raise BadInput(f"--pair: no merged mention has the type {unknown[0]!r}. The types are: {', '.join(types)}.")
    return summaries.build_table_file(summaries.format_cooccurrences(documents, note, pair))
