"""Carrying out one import."""

from django.conf import settings

from challenges.audit import Actor
from challenges.long_jobs import JobFailed, Lease
from documents.formats.corpus import load_corpus, with_gold
from documents.formats.model import Collection, FormatError, Problem
from documents.formats.sources import Upload, bundled
from documents.importing import Progress, import_corpus
from documents.models import CorpusImport
from metaserver.organizing import corpora
from servers import eutils


def carry_out(job: CorpusImport, lease: Lease) -> None:
    try:
        _import(job, lease)
    except FormatError as error:
        raise JobFailed(str(error)) from None


def _import(job: CorpusImport, lease: Lease) -> None:
    collection = _read(job, lease.progress)
    imported = import_corpus(collection, job.provider, lease.progress)
    of_the_list = [Problem("", warning) for warning in job.report.get("warnings", [])]
    report = corpora.report(collection, [*of_the_list, *imported.problems, *collection.problems])
    with lease.finishing(report=report):
        corpora.save_corpus(job.task, job.slug, imported, Actor(job.requested_by, job.via))


def _read(job: CorpusImport, progress: Progress) -> Collection:
    gold, limit = _upload(job, gold=True), settings.MAX_UPLOAD_BYTES
    if job.pmids:
        return with_gold(eutils.fetch(job.pmids, progress), gold, max_bytes=limit)
    texts = _upload(job, gold=False)
    progress("Reading and checking", 0, 0)  # this also makes sure that no part was removed meanwhile
    assert texts
    return load_corpus(texts, gold, job.format or None, max_bytes=limit)


def _upload(job: CorpusImport, *, gold: bool) -> Upload | None:
    files: dict[str, list[bytes]] = {}
    for name, data in job.parts.filter(gold=gold).order_by("pk").values_list("name", "data").iterator(16):
        files.setdefault(name, []).append(bytes(data))
    uploads = [Upload(name, b"".join(parts)) for name, parts in files.items()]
    return bundled("the gold" if gold else "the corpus", uploads) if uploads[1:] else next(iter(uploads), None)
