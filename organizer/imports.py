"""Queues and cancels corpus imports, and runs each as a long job that reads the uploaded files or PubMed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import File
from django.db import transaction
from django.db.models import Exists, Q, QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django.utils.text import capfirst

from challenges.access import challenges_entered_by
from challenges.audit import Actor, NeedsConfirmation, record
from challenges.models import Challenge, Task, User
from common.long_jobs import JobFailed, Lease, Runner, fail
from common.names import filter_by_name
from documents import eutils
from documents.access import refuse_competitor
from documents.blinding import is_hidden_from
from documents.corpus_import import Progress, import_corpus
from documents.eutils import TURNED_OFF
from documents.gold import check_spelling
from documents.models import CorpusImport
from organizer import corpora, gold_files
from scheduler.locks import yield_write_lock
from textmining.files.corpus import load_texts
from textmining.files.disk_lists import Spool
from textmining.files.file import OnDisk
from textmining.files.format import list_readable
from textmining.files.pmid_lists import read_pmids
from textmining.files.sources import Upload, bundle_uploads
from textmining.model import Collection, FormatError, Problem
from textmining.providers import ABSTRACTS, PUBMED

State = CorpusImport.State
PART_BYTES = 256 * 1024
MAX_UNFINISHED = 10
NAMES_LISTED = 5
# NCBI limits our calls, so only one import fetches from it at a time.
_NEEDS_NO_NCBI, _NCBI_IS_FREE = Q(pmids=[]), ~Exists(CorpusImport.objects.filter(state=State.RUNNING).exclude(pmids=[]))
IMPORTS = Runner(
    CorpusImport, "organizer.imports.run_import", ready=_NEEDS_NO_NCBI | Q(_NCBI_IS_FREE), one_per="task__challenge"
)


def get_imports(challenge: Challenge) -> QuerySet[CorpusImport]:
    return CorpusImport.objects.filter(task__challenge=challenge).select_related("task__challenge").order_by("-pk")


def imports_visible_to(user: User, challenge: Challenge) -> QuerySet[CorpusImport]:
    """An import's report quotes the gold, so an organizer who also competes sees only their own imports."""
    competes = challenges_entered_by(user).filter(pk=challenge.pk).exists()
    return get_imports(challenge).filter(requested_by=user) if competes else get_imports(challenge)


def get_visible_report(user: User, job: CorpusImport) -> dict[str, Any] | None:
    """Return the report of a finished import, unless its dataset's gold is hidden from the user."""
    dataset = corpora.get_datasets(job.task.challenge).filter(slug=job.slug).first()
    if job.state != State.DONE or (dataset and is_hidden_from(user, dataset)):
        return None
    return dict(job.report)


def describe_size_limit() -> str:
    return f"An upload may take {settings.MAX_UPLOAD_BYTES / 1024**2:g} MiB at most, corpus and gold together."


def request_import(
    task: Task,
    by: Actor,
    *,
    slug: str,
    files: Sequence[File] = (),
    gold: Sequence[File] = (),
    vocabulary: Sequence[File] = (),
    pmids: str = "",
    texts: str = "",
    provider: str = "",
    format: str = "",
    replace: bool = False,
    reason: str = "",
    **dataset_settings: Any,
) -> CorpusImport:
    """Store what the import needs and queue it. Call it outside a transaction: a large file takes many short ones.

    `texts` names a corpus whose texts it shares. If that is `slug` itself, the import corrects its gold or vocabulary.
    """
    refuse_competitor(by.user, corpora.get_datasets(task.challenge).filter(slug=slug))
    if bool(files) + bool(pmids.strip()) + bool(texts) != 1:
        shared = "Shared texts need no corpus file or PMIDs."
        raise ValidationError(shared if texts else "Give either a corpus file or a list of PMIDs.")
    if texts:
        if (shared_with := corpora.get_datasets(task.challenge).filter(slug=texts).first()) is None:
            raise ValidationError({"texts": "No dataset of this challenge has this short name."})
        if texts == slug and not (gold or vocabulary):
            raise ValidationError({"gold": "Choose the file to import."})
        provider, replace = shared_with.corpus.provider, replace or texts == slug
    if vocabulary and not task.task_kind.takes_vocabulary:
        raise ValidationError({"vocabulary": f"A vocabulary applies to concepts, and this task is of {task.kind}."})
    if sum(file.size for file in (*files, *gold, *vocabulary)) > settings.MAX_UPLOAD_BYTES:
        raise ValidationError({"files": describe_size_limit()})
    if format and format not in list_readable():
        raise ValidationError({"format": f"{format!r} is not one of: {', '.join(list_readable())}."})
    ids, problems = ([], []) if files or texts else _read_pmids(pmids)
    source = f"the texts of {texts}" if texts else _list_names(files) or f"{len(ids):,} PMID{pluralize(len(ids))}"
    extras = [
        f"{name} from {_list_names(given)}" for name, given in (("gold", gold), ("vocabulary", vocabulary)) if given
    ]
    job = CorpusImport(
        task=task,
        slug=slug,
        provider=provider or (PUBMED if ids else ABSTRACTS),
        format=format,
        source=f"{source}, with {' and '.join(extras)}" if extras else source,
        texts=texts,
        settings=corpora.check_settings(task, dataset_settings) | ({"confirmed": True} if by.confirmed else {}),
        reason=reason,
        pmids=ids,
        report={"warnings": [str(problem) for problem in problems]},
        requested_by=by.user,
        via=by.via,
        alive_at=timezone.now(),
    )
    job.full_clean()
    _check_can_start(task.challenge, slug, replace)
    for name, given in (("files", files), ("gold", gold), ("vocabulary", vocabulary)):
        if given and not any(file.size for file in given):
            raise ValidationError({name: "The submitted file is empty."})
        if len({file.name for file in given}) < len(given):
            raise ValidationError({name: "Two files have the same name."})
    job.save()
    _store_files(job, files)
    _store_files(job, gold, gold=True)
    _store_files(job, vocabulary, vocabulary=True)
    with transaction.atomic():
        if CorpusImport.objects.filter(pk=job.pk, state=State.RECEIVING).update(state=State.WAITING):
            record(task.challenge, by, "requested", "import", f"{slug}, from {job.source}")
    job.refresh_from_db()
    return job


def _read_pmids(text: str) -> tuple[list[str], list[Problem]]:
    if not settings.EUTILS_URL:
        raise ValidationError({"pmids": capfirst(TURNED_OFF)})
    try:
        return read_pmids(text)
    except FormatError as error:
        raise ValidationError({"pmids": capfirst(str(error))}) from None


def _list_names(files: Sequence[File]) -> str:
    more = f" and {len(files) - NAMES_LISTED} more" if len(files) > NAMES_LISTED else ""
    return ", ".join(str(file.name) for file in files[:NAMES_LISTED]) + more


def _check_can_start(challenge: Challenge, slug: str, replace: bool) -> None:
    check_spelling(challenge, slug)
    unfinished = get_imports(challenge).filter(state__in=CorpusImport.UNFINISHED)
    if filter_by_name(unfinished, "slug", slug):
        raise ValidationError({"slug": "An import of this name is under way. Wait for it, or cancel it."})
    if unfinished.count() >= MAX_UNFINISHED:
        raise ValidationError(f"A challenge may have {MAX_UNFINISHED} imports under way. Wait for one to end.")
    if not replace and corpora.get_datasets(challenge).filter(slug=slug).exists():
        raise ValidationError({"slug": "A dataset has this short name. Choose another, or ask to replace it."})


def _store_files(job: CorpusImport, files: Sequence[File], *, gold: bool = False, vocabulary: bool = False) -> None:
    for file in files:
        file.seek(0)
        for _ in range(0, file.size or 1, PART_BYTES):
            with transaction.atomic():
                job.parts.create(gold=gold, vocabulary=vocabulary, name=str(file.name), data=file.read(PART_BYTES))
                CorpusImport.objects.filter(pk=job.pk).update(alive_at=timezone.now())
            yield_write_lock()


@transaction.atomic
def cancel_import(job: CorpusImport, by: Actor) -> bool:
    unfinished = CorpusImport.objects.filter(pk=job.pk, state__in=CorpusImport.UNFINISHED)
    if cancelled := fail(unfinished, f"Cancelled by {by.email}."):
        record(job.task.challenge, by, "cancelled", "import", job.slug)
    return cancelled


def run_import(job: CorpusImport, lease: Lease) -> None:
    try:
        _import_corpus(job, lease)
    except FormatError as error:
        raise JobFailed(str(error)) from None
    except NeedsConfirmation as error:
        advice = "To go on, import it again and allow published results to change (in the API, with ?confirm=true)."
        raise JobFailed(f"{error} {advice}") from None


def _import_corpus(job: CorpusImport, lease: Lease) -> None:
    values = dict(job.settings)
    by = Actor(job.requested_by, job.via, values.pop("confirmed", False))
    if upload := _read_upload(job, vocabulary=True):
        lease.progress("Reading the vocabulary", 0, 0)
        values["vocabulary"] = gold_files.import_vocabulary([upload], job.task.kind, settings.MAX_UPLOAD_BYTES)
    collection = _read_collection(job, lease.progress)
    imported = import_corpus(collection, job.provider, lease.progress)
    pmid_problems = [Problem("", warning) for warning in job.report.get("warnings", [])]
    report = corpora.build_import_report(collection, pmid_problems, imported.problems, collection.problems)
    with lease.finishing(report=report):
        corpora.save_corpus(job.task, job.slug, imported, by, values, job.reason)


def _read_collection(job: CorpusImport, progress: Progress) -> Collection:
    gold, limit = _read_upload(job, gold=True), settings.MAX_UPLOAD_BYTES
    if job.pmids:
        return gold_files.add_gold(eutils.fetch(job.pmids, progress), gold, job.task, limit)
    files = _read_upload(job)
    progress("Reading and checking", 0, 0)  # this also makes sure that no part was removed meanwhile
    if files:
        return gold_files.add_gold(load_texts(files, job.format or None, limit, on_disk=True), gold, job.task, limit)
    if (shared := corpora.get_datasets(job.task.challenge).filter(slug=job.texts).first()) is None:
        raise JobFailed(f"The corpus {job.texts} has been deleted.")
    stored, is_own = gold_files.load_stored_content(shared), job.texts == job.slug
    if is_own and gold is None:
        return stored
    return gold_files.add_gold(gold_files.strip_gold(stored, shared.task, shared=not is_own), gold, job.task, limit)


def _read_upload(job: CorpusImport, *, gold: bool = False, vocabulary: bool = False) -> Upload | None:
    files: dict[str, Spool] = defaultdict(Spool)
    stored = job.parts.filter(gold=gold, vocabulary=vocabulary).order_by("pk")
    for name, data in stored.values_list("name", "data").iterator(16):
        files[name].write(bytes(data))
    uploads = [Upload(name, OnDisk(spool, spool.size)) for name, spool in files.items()]
    if len(uploads) <= 1:
        return uploads[0] if uploads else None
    if gold:
        return bundle_uploads("the gold", uploads)
    return bundle_uploads("the vocabulary" if vocabulary else "the corpus", uploads)
