"""Reads an uploaded run as `metaserver score` would, and finds its faults without using the gold."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from textmining.files.error_collector import MAX_ERRORS
from textmining.files.sources import File, Upload, bundle_uploads, read_files
from textmining.files.syntax import quote_value, split_lines
from textmining.files.token_alignment import align_with_texts, needs_alignment
from textmining.model import Collection, Document, Fault, FormatError, Problem, join_places, normalise_type
from textmining.scoring.files import read_annotations
from textmining.scoring.options import BC_EVALUATE, Options
from textmining.scoring.pipeline import NO_GOLD_AT_ALL, score_documents, sort_by_place
from textmining.scoring.results import Rejected
from textmining.tasks import get_kind
from textmining.tasks.base import Layer

MAX_LISTED = MAX_ERRORS
MAX_LINES = 1_000_000  # short rows take far more memory, once read, than their bytes suggest
_REREAD_BYTES = 16 * 1024**2
_BUNDLE_NAME = "the upload"
_AT_A_LINE = re.compile(r"(.*), line (\d+)")


def read_run(uploads: Sequence[Upload], kind: str, format: str | None, max_bytes: int) -> Collection:
    """Read the files, or raise `Rejected` with their faults."""
    source = uploads[0] if len(uploads) == 1 else bundle_uploads(_BUNDLE_NAME, uploads)
    files: list[File] = []
    try:
        files = read_files(source, max_bytes)
        if sum(max(file.data.count(b"\n"), file.data.count(b"\r")) for file in files) > MAX_LINES:
            raise Rejected([Problem(source.name, f"a run may have {MAX_LINES:,} lines at most.")])
        run = read_annotations(source, kind, format)
    except Rejected:
        raise
    except FormatError as error:
        raise Rejected(_find_later_faults(error, files, kind, format)) from None
    run.documents = get_kind(kind).select_answers(run)
    if not any(getattr(each, get_kind(kind).layer) for each in run.documents):
        raise Rejected([Problem(source.name, "it holds no prediction."), *run.problems])
    return run


def _find_later_faults(error: FormatError, files: list[File], kind: str, format: str | None) -> list[Problem]:
    """Line-based readers stop at their first fault. To find more, blank the faulty line and read again."""
    reported = [Problem(each.place, each.message) for each in (error, *error.later)]
    if error.reached_the_end:
        return sort_problems(reported)
    faults = [(error.place, error.message)]
    stop_notice = [Problem("", "Reading stopped there. More faults may follow.")]
    blanked = {file.place: file for file in files}
    for _ in range(min(MAX_LISTED - 2, _REREAD_BYTES // (sum(len(file.data) for file in files) + 1))):
        match = _AT_A_LINE.fullmatch(faults[-1][0])
        if not match or match[1] not in blanked or error.fault in (Fault.ENCODING, Fault.JSON, Fault.SYNTAX):
            break
        file, number = blanked[match[1]], int(match[2])
        if (text := file.text()).lstrip().startswith(("<", "[", "{")):
            break
        kept = ["" if at == number else line for at, line in enumerate(split_lines(text), 1)]
        blanked[file.place] = file._replace(content="\n".join(kept).encode())
        members = {f"{index}/{each.name}": each for index, each in enumerate(blanked.values())}
        try:
            bundle = bundle_uploads(_BUNDLE_NAME, [Upload(name, each.data) for name, each in members.items()])
            read_annotations(bundle, kind, format)
            stop_notice = []
            break
        except FormatError as later:
            error, found = later, _AT_A_LINE.fullmatch(later.place)
        member = found and members.get(found[1].removeprefix(f"{_BUNDLE_NAME}, "))
        if not (found and member) or (place := join_places(member.place, f"line {found[2]}")) in dict(faults):
            break
        faults.append((place, error.message))
    is_within_a_file = any(place.startswith(f"{each}, ") for place, _ in faults for each in blanked)
    listed = sort_problems([*reported, *(Problem(*fault) for fault in faults)])[: MAX_LISTED - 1]
    return [*listed, *(stop_notice if is_within_a_file or listed[1:] else ())]


def sort_problems(problems: Sequence[Problem]) -> list[Problem]:
    return sort_by_place({(each.place, each.message): each for each in problems}.values())


def align_run(run: Collection, texts: Sequence[Document], *, blinded: bool, secret: bool) -> Collection:
    """Match a run of tokens, or one without ids, with the dataset's documents. Raise `Rejected` if that fails."""
    if secret:
        if unaligned := next(filter(needs_alignment, run.documents), None):
            message = "this run needs the dataset's texts, which are not released. Give ids and offsets."
            raise Rejected([Problem(unaligned.place, message)])
        return run
    # A team may have the organizer's file, or a download, in which a blinded set is in the order of its ids.
    with suppress(FormatError):
        return align_with_texts(run, texts)
    try:
        return align_with_texts(run, sorted(texts, key=lambda each: each.id) if blinded else texts)
    except FormatError as error:
        raise Rejected([Problem(error.place, error.message)]) from None


def check_run(run: Collection, kind: str, options: Options, texts: Sequence[Document], secret: bool) -> list[Problem]:
    """Return the run's warnings, or raise `Rejected` with its faults.

    The run is scored against itself, so every rule is applied to every document, and no message can depend on the gold.
    If `secret` is true, no message may reveal even the ids of the texts.
    """
    known = {each.id: Document(each.id) for each in run.documents} if secret else {each.id: each for each in texts}
    inside = [each for each in run.documents if each.id in known]
    unknown = [each for each in run.documents if each.id not in known and each.has_markup]
    if not any(each.has_markup for each in inside):
        example = f"Its ids are like {texts[0].id}."
        message = f"document {unknown[0].id} is not in this dataset, nor is any other that has predictions. {example}"
        raise Rejected([Problem(unknown[0].place, message), *run.problems[:1]])
    task_kind, warnings = get_kind(kind), list(run.problems)
    if unknown:
        more = f", nor are {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        warnings.append(Problem(unknown[0].place, f"document {unknown[0].id} is not in this dataset{more}."))
    warnings += task_kind.find_run_warnings(inside, len(known))
    if faults := list(task_kind.find_file_faults(run, options)):
        raise Rejected(sort_problems(faults))
    refers_to_given = task_kind.needs_given or (secret and task_kind.takes_entities)
    if refers_to_given and not any(each.mentions for each in known.values()):  # nothing is given yet
        return sort_problems(warnings)
    try:
        stand_in = [task_kind.build_stand_in_gold(known[each.id], each) for each in inside]
        if options.compat in task_kind.scorers_needing_all_documents:
            stand_in, inside = [*stand_in, *(Document(id) for id in known)], run.documents
        score = score_documents(kind, stand_in, inside, replace(options, approximate_span=False))
    except Rejected as error:
        raise Rejected(sort_problems(error.problems)) from None
    if options.types and not score.documents:
        raise Rejected([Problem("", f"No prediction has a type that this task scores: {', '.join(options.types)}.")])
    return sort_problems([*warnings, *(each for each in score.warnings if each.message != NO_GOLD_AT_ALL)])


def find_unknown_types(run: Collection, options: Options, public: Iterable[str]) -> list[Problem]:
    """Warn of types that may be misspelt. `public` holds the types of the gold that is not blinded."""
    known = {*map(normalise_type, public)}
    if not known or "" in known or options.ignore_types or options.compat in BC_EVALUATE or "*" in options.type_map:
        return []
    known |= {"", *map(normalise_type, options.types)}
    first = {mention.type: mention for each in reversed(run.documents) for mention in reversed(each.mentions)}
    return [
        Problem(mention.place, f"no public gold of this task has the type {quote_value(name)}. Is it misspelt?")
        for name, mention in first.items()
        if normalise_type(name) not in known
    ]


def summarize_run(run: Collection, kind: str, warnings: Sequence[Problem] = ()) -> dict[str, Any]:
    counts = [len(getattr(each, get_kind(kind).layer)) for each in run.documents]
    typed = get_kind(kind).layer if get_kind(kind).marks_text else Layer.MENTIONS
    types = Counter(item.type for each in run.documents for item in getattr(each, typed) if item.type)
    return {
        "format": run.format,
        "documents": len({each.id for each, count in zip(run.documents, counts, strict=True) if count}),
        "predictions": sum(counts),
        "types": dict(types.most_common(20)),
        "warning_count": len(warnings),
        "warnings": [str(each) for each in warnings[:MAX_LISTED]],
    }
