"""Carrying out one import."""

import io
import logging
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from challenges.audit import Actor, record
from documents.formats.corpus import load_corpus, with_gold
from documents.formats.model import Collection, FormatError, Problem
from documents.formats.sources import Upload
from documents.importing import import_corpus
from documents.models import CorpusImport
from metaserver.organizing import corpora, eutils, imports

logger = logging.getLogger(__name__)
RENEW_EVERY = 3.0
REPORT_EVERY = 0.3


class LeaseLost(Exception):
    """The import was cancelled, or given to another attempt."""


class _Progress:
    def __init__(self, held: QuerySet[CorpusImport]) -> None:
        self._held, self._stage, self._reported_at = held, "", 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage or time.monotonic() - self._reported_at > REPORT_EVERY:
            self._stage, self._reported_at = stage, time.monotonic()
            if not self._held.update(stage=stage, done=done, total=total):
                raise LeaseLost


def run_import(job_id: int, attempt: int) -> None:
    """A database error ends the attempt, and the sweep tries again. Any other fault is final."""
    held = imports.held(job_id, attempt)
    if (job := held.select_related("task__challenge", "requested_by").first()) is None:
        return
    with _renewing(held):
        try:
            _import(job, held)
        except LeaseLost:
            return
        except FormatError as error:
            _fail(job, held, str(error))
        except DatabaseError:
            raise
        except Exception as error:
            logger.exception("The import %s failed.", job_id)
            _fail(job, held, f"The metaserver failed ({type(error).__name__}). The worker's log has the details.")


@contextmanager
def _renewing(held: QuerySet[CorpusImport]) -> Iterator[None]:
    """In a thread, since parsing a large file or waiting for NCBI reports no progress."""
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(RENEW_EVERY):
            try:
                held.update(alive_at=timezone.now())
            except DatabaseError:
                connection.close()
        connection.close()

    thread = threading.Thread(target=renew)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _import(job: CorpusImport, held: QuerySet[CorpusImport]) -> None:
    progress = _Progress(held)
    collection = _read(job, progress)
    imported = import_corpus(collection, job.provider, progress)
    of_the_list = [Problem("", warning) for warning in job.report.get("warnings", [])]
    report = corpora.report(collection, [*of_the_list, *imported.problems, *collection.problems])
    with transaction.atomic():
        if held.update(state=CorpusImport.State.DONE, report=report, finished_at=timezone.now()):
            corpora.save_corpus(job.task, job.slug, imported, Actor(job.requested_by, job.via))


def _read(job: CorpusImport, progress: _Progress) -> Collection:
    gold, limit = _upload(job, gold=True), settings.MAX_UPLOAD_BYTES
    if job.pmids:
        return with_gold(eutils.fetch(job.pmids, progress), gold, max_bytes=limit)
    texts = _upload(job, gold=False)
    progress("Reading and checking", 0, 0)  # this also makes sure that no part was removed meanwhile
    assert texts
    return load_corpus(texts, gold, job.format or None, max_bytes=limit)


def _upload(job: CorpusImport, *, gold: bool) -> Upload | None:
    """Several files are read as one archive, so that they share the limit and can refer to each other."""
    files: dict[str, list[bytes]] = {}
    for name, data in job.parts.filter(gold=gold).order_by("pk").values_list("name", "data").iterator(16):
        files.setdefault(name, []).append(bytes(data))
    if len(files) < 2:
        return next((Upload(name, b"".join(parts)) for name, parts in files.items()), None)
    with zipfile.ZipFile(bundle := io.BytesIO(), "w") as archive:
        for name, parts in files.items():
            archive.writestr(name, b"".join(parts))
    return Upload("the gold" if gold else "the corpus", bundle.getvalue())


@transaction.atomic
def _fail(job: CorpusImport, held: QuerySet[CorpusImport], error: str) -> None:
    if imports.fail(held, error):
        record(job.task.challenge, Actor(job.requested_by, job.via), "failed", "import", job.slug, reason=error)
