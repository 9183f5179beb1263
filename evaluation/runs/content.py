"""Stores and returns what a run consists of: its predictions as they were read, and its files as they were sent."""

import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import PurePosixPath

import msgspec
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.utils.text import slugify

from challenges.models import User
from common.downloads import build_download, stream_download
from common.tables import Column, Table, write_csv_file
from documents.access import may_see_gold
from documents.collections import load_collection
from documents.corpus_import import Progress, store_annotations
from documents.models import AnnotationSet, Dataset
from evaluation.runs.access import RunPermissions
from evaluation.runs.models import Run, RunContent
from scheduler.runtime.worker_calls import stream_from_worker
from textmining.files.corpus import replace_annotations
from textmining.files.sources import Upload
from textmining.files.writer import stream_zip
from textmining.model import Collection

_INDEX: dict[str, type] = dict.fromkeys(("folder", "run", "team", "origin", "source"), str)
_INDEX |= {"final": bool, "submitted_at": datetime, "withdrawn_at": datetime}


def pack_predictions(predictions: Collection) -> bytes:
    return zlib.compress(msgspec.json.encode(predictions), 1)


def load_predictions(run: Run) -> Collection:
    data = RunContent.objects.values_list("data", flat=True).get(run=run)
    return msgspec.json.decode(zlib.decompress(data), type=Collection)


def store_on_texts(run: Run, progress: Progress) -> AnnotationSet:
    """Return the predictions as an annotation set of the dataset's corpus, which is stored when it is first needed."""
    corpus = run.dataset.corpus
    if not (run.predictions and run.predictions.corpus_id == corpus.pk):
        placed = load_collection(corpus)
        replace_annotations(placed, load_predictions(run))
        run.predictions = store_annotations(corpus, placed.documents, AnnotationSet.Kind.PREDICTION, progress)
        run.save(update_fields=["predictions"])
    return run.predictions


def pack_files(files: Sequence[Upload]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode([(file.name, file.data) for file in files]), 1)


def unpack_files(packed: bytes | memoryview) -> list[Upload]:
    return [Upload(*each) for each in msgspec.msgpack.decode(zlib.decompress(packed), type=list[tuple[str, bytes]])]


def has_files(run: Run) -> bool:
    return RunContent.objects.filter(run=run, files__isnull=False).exists()


def download_files(user: User, run: Run) -> HttpResponse | StreamingHttpResponse:
    """Return the run's one file, or a zip of its files."""
    if not RunPermissions(user).may_download(run):
        raise PermissionDenied("Only a run's team, and organizers who may see the gold, can download its files.")
    if not (files := _load_files(run)):
        raise Http404
    if len(files) > 1:
        return stream_download(stream_zip(iter([files])), f"{_name_folder(run)}.zip")
    [(name, data)] = files.items()
    return build_download(data, PurePosixPath(name).name, "application/octet-stream")


def download_all_files(user: User, dataset: Dataset) -> StreamingHttpResponse:
    """For an organizer: a zip with a folder for each run, and a table that lists the runs."""
    if not may_see_gold(user, dataset):
        raise PermissionDenied("A team of yours competes on this dataset, so you cannot see other teams' files.")
    return stream_download(_zip_all_files(dataset), f"{dataset.slug}-runs.zip")


@stream_from_worker
def _zip_all_files(dataset: Dataset) -> Iterator[bytes]:
    yield from stream_zip(_iterate_folders(list(dataset.runs.select_related("team").order_by("pk"))))


def _iterate_folders(runs: Sequence[Run]) -> Iterator[dict[str, bytes]]:
    rows = []
    for run in runs:
        files, folder = _load_files(run), _name_folder(run)
        yield {f"{folder}/{name}": data for name, data in files.items()}
        named = {"folder": folder if files else "", "run": run.name, "team": run.team.name if run.team else ""}
        rows.append(named | {name: getattr(run, name) for name in _INDEX if name not in named})
    columns = [Column(name, name, type) for name, type in _INDEX.items()]
    yield {"runs.csv": write_csv_file(Table("runs", "Runs", columns, rows)).encode()}


def _load_files(run: Run) -> dict[str, bytes]:
    packed = RunContent.objects.values_list("files", flat=True).get(run=run)
    return {_keep_inside_folder(file.name): file.data for file in (unpack_files(packed) if packed else [])}


def _keep_inside_folder(name: str) -> str:
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")) or "run"


def _name_folder(run: Run) -> str:
    return slugify(f"{run.pk} {run.team.name if run.team else run.origin} {run.name}")[:100]
