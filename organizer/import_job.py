"""The long job that imports a corpus: it reads the uploaded files or PubMed, and stores the dataset."""

from django.conf import settings
from django.core.exceptions import ValidationError

from challenges.audit import Actor, NeedsConfirmation
from common.long_jobs import JobFailed, Lease
from documents import eutils
from documents.corpus_import import Progress, import_corpus
from documents.models import CorpusImport
from organizer import corpora, gold_files
from textmining.files.corpus import load_texts
from textmining.files.sources import Upload, bundle_uploads
from textmining.model import Collection, FormatError, Problem


def run_import(job: CorpusImport, lease: Lease) -> None:
    try:
        _import(job, lease)
    except FormatError as error:
        raise JobFailed(str(error)) from None
    except NeedsConfirmation as error:
        advice = "To go on, import it again and allow published results to change (in the API, with ?confirm=true)."
        raise JobFailed(f"{error} {advice}") from None
    except ValidationError as error:
        raise JobFailed(" ".join(error.messages)) from None


def _import(job: CorpusImport, lease: Lease) -> None:
    values = dict(job.settings)
    by = Actor(job.requested_by, job.via, values.pop("confirmed", False))
    if upload := _read_upload(job, vocabulary=True):
        lease.progress("Reading the vocabulary", 0, 0)
        values["vocabulary"] = gold_files.import_vocabulary([upload], job.task.kind, settings.MAX_UPLOAD_BYTES)
    collection = _read(job, lease.progress)
    imported = import_corpus(collection, job.provider, lease.progress)
    pmid_problems = [Problem("", warning) for warning in job.report.get("warnings", [])]
    report = corpora.build_import_report(collection, [*pmid_problems, *imported.problems, *collection.problems])
    with lease.finishing(report=report):
        corpora.save_corpus(job.task, job.slug, imported, by, values, job.reason)


def _read(job: CorpusImport, progress: Progress) -> Collection:
    gold, limit = _read_upload(job, gold=True), settings.MAX_UPLOAD_BYTES
    if job.pmids:
        return gold_files.add_gold(eutils.fetch(job.pmids, progress), gold, job.task, limit)
    files = _read_upload(job)
    progress("Reading and checking", 0, 0)  # this also makes sure that no part was removed meanwhile
    if files:
        return gold_files.add_gold(load_texts(files, job.format or None, limit), gold, job.task, limit)
    if (shared := corpora.get_datasets(job.task.challenge).filter(slug=job.texts).first()) is None:
        raise JobFailed(f"The corpus {job.texts} has been deleted.")
    stored, is_own = gold_files.stored_content(shared), job.texts == job.slug
    if is_own and gold is None:
        return stored
    return gold_files.add_gold(gold_files.bare_texts(stored, shared.task, shared=not is_own), gold, job.task, limit)


def _read_upload(job: CorpusImport, *, gold: bool = False, vocabulary: bool = False) -> Upload | None:
    files: dict[str, list[bytes]] = {}
    for name, data in (
        job.parts.filter(gold=gold, vocabulary=vocabulary).order_by("pk").values_list("name", "data").iterator(16)
    ):
        files.setdefault(name, []).append(bytes(data))
    uploads = [Upload(name, b"".join(parts)) for name, parts in files.items()]
    if len(uploads) <= 1:
        return uploads[0] if uploads else None
    if gold:
        return bundle_uploads("the gold", uploads)
    return bundle_uploads("the vocabulary" if vocabulary else "the corpus", uploads)
