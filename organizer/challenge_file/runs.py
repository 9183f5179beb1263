"""Reads and stores a challenge file's `[[runs]]`, which are runs from earlier challenges."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from django.core.exceptions import ValidationError

from challenges.audit import FILE_ACTOR
from challenges.models import Task
from documents.models import Dataset
from evaluation.runs import uploads
from evaluation.runs.models import Run
from organizer.challenge_file.schema import ChallengeFile, ChallengeFileError, RunTable, locate_key
from organizer.challenge_file.store import ApplyResult, LoadedCorpus
from textmining.files.sources import Upload, read_files
from textmining.model import Collection, FormatError

MAX_WARNINGS_PER_RUN = 5


class ReadRun(NamedTuple):
    table: RunTable
    run: Run
    predictions: Collection
    files: list[Upload]


def read_runs(
    file: ChallengeFile, folder: Path, tasks: Mapping[str, Task], loaded: Mapping[str, LoadedCorpus]
) -> list[ReadRun]:
    """Read each run, and check it against its corpus as that will be once the file is applied."""
    if not file.runs:
        return []
    sets = _get_stored_datasets(file)
    for corpus in file.corpora:
        imported = loaded[corpus.slug].imported
        content = {"corpus": imported.corpus, "gold": imported.gold, "classes": corpus.classes}
        sets[corpus.slug] = Dataset(task=tasks[corpus.slug], blinded=False, **content)
    return [_read(table, folder, sets) for table in file.runs]


def _read(table: RunTable, folder: Path, sets: Mapping[str, Dataset]) -> ReadRun:
    if table.corpus not in sets:
        raise ChallengeFileError(locate_key(table, "corpus"), f"{table.corpus!r} is not one of: {', '.join(sets)}.")
    for key in ("name", "origin"):
        if not 0 < len(getattr(table, key).strip()) <= 120:
            raise ChallengeFileError(locate_key(table, key), "give 1 to 120 characters.")
    try:
        files = [Upload(file.name, file.data) for file in read_files(folder / table.path, uploads.get_max_bytes())]
        named = {"name": table.name.strip(), "origin": table.origin.strip(), "format": table.format.lower()}
        return ReadRun(table, *uploads.read_imported(sets[table.corpus], files, **named), files)
    except FormatError as error:
        raise ChallengeFileError(table.place, str(error)) from None
    except ValidationError as error:
        raise ChallengeFileError(table.place, error.messages[0]) from None


def store_runs(file: ChallengeFile, runs: list[ReadRun], applied: ApplyResult) -> None:
    sets = _get_stored_datasets(file)
    for table, run, predictions, files in runs:
        run.dataset = sets[table.corpus]
        latest = run.dataset.runs.filter(source=run.source, name=run.name, origin=run.origin).order_by("pk").last()
        if latest and latest.digest == run.digest:  # even a withdrawn run, which must stay withdrawn
            continue
        uploads.save_imported(run, predictions, FILE_ACTOR, files)
        applied.changes.append(f"Imported run {run.name} on {table.corpus}")
        applied.warnings += [f"{table.place}: {each}" for each in run.summary["warnings"][:MAX_WARNINGS_PER_RUN]]


def _get_stored_datasets(file: ChallengeFile) -> dict[str, Dataset]:
    return {each.slug: each for each in Dataset.objects.filter(task__challenge__slug=file.slug).order_by("slug")}
