"""Gives a project its corpus, from uploaded files or from a stored corpus. It cannot be changed afterwards."""

from collections.abc import Sequence

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.files import File
from django.utils import timezone

from challenges.audit import Actor
from common.chunks import chunks
from common.long_jobs import Lease
from curation import jobs
from curation.models import Project, ProjectDocument, ProjectJob
from curation.projects import sources
from curation.projects.corpus_files import FORMATS, MAX_ID_LENGTH, read_corpus
from documents.corpus_import import import_corpus, store_annotations
from documents.models import AnnotationSet, Corpus, Dataset, Markup
from scheduler.locks import yield_write_lock
from textmining.files.sources import Upload
from textmining.model import Collection, Document
from textmining.providers import ABSTRACTS, PROVIDERS

State = ProjectJob.State
PART_BYTES = 256 * 1024


def describe_upload_limit() -> str:
    return f"An upload may take {settings.MAX_UPLOAD_BYTES / 1024**2:g} MiB at most."


def add_corpus(
    project: Project, by: Actor, *, files: Sequence[File] = (), source: str = "", format: str = "", provider: str = ""
) -> ProjectJob:
    """Store the upload and queue its import. Call this outside a transaction, since it makes many short ones."""
    assert by.user
    if bool(files) == bool(source):
        raise ValidationError("Give either files or a stored corpus.")
    if sum(file.size for file in files) > settings.MAX_UPLOAD_BYTES:
        raise ValidationError({"files": describe_upload_limit()})
    if len({file.name for file in files}) < len(files):
        raise ValidationError({"files": "Two files have the same name."})
    if format not in ("", *FORMATS) or provider not in ("", *PROVIDERS):
        raise ValidationError("There is no such format or provider.")
    stored = sources.get_source(sources.list_corpus_sources(by.user), source, "source") if source else None
    with jobs.lock_project(project):
        jobs.require_idle(project)
        if project.corpus_id:
            raise ValidationError("This project has its corpus. For other texts, make another project.")
        if stored:
            assert stored.dataset
            given = {"dataset": stored.dataset.pk, "corpus": stored.corpus_id}
            return jobs.queue_job(project, ProjectJob.Kind.IMPORT, by, None, **given, **stored.seed)
        job = jobs.queue_job(project, ProjectJob.Kind.IMPORT, by, format=format, provider=provider or ABSTRACTS)
        receiving = ProjectJob.objects.filter(pk=job.pk)
        receiving.update(state=State.RECEIVING, alive_at=timezone.now())
    for file in files:
        for data in file.chunks(PART_BYTES) if file.size else [b""]:
            for start in range(0, len(data) or 1, PART_BYTES):  # A file in memory comes as one chunk.
                job.parts.create(name=str(file.name), data=data[start : start + PART_BYTES])
                receiving.update(alive_at=timezone.now())
                yield_write_lock()
    receiving.filter(state=State.RECEIVING).update(state=State.WAITING)
    return receiving.get()


def run_import(job: ProjectJob, lease: Lease) -> None:
    project, given = job.project, job.arguments
    warnings: list[str] = []
    if "corpus" in given:
        corpus, annotations = Corpus.objects.get(pk=given["corpus"]), given.get("annotations")
    else:
        corpus, annotations, warnings = _import_files(job, lease)
    while stale := list(project.documents.values_list("pk", flat=True)[:500]):  # left by a failed attempt
        with jobs.job_transaction(lease):
            project.documents.filter(pk__in=stale).delete()
    chosen = corpus.members.order_by("position")
    if annotations:  # A silver corpus may cover only some of its corpus's documents.
        chosen = chosen.filter(document__in=Markup.objects.filter(annotation_set=annotations).values("document"))
    members = list(enumerate(chosen.values_list("document", "document__source_id")))
    for some in chunks(members, 250):
        lease.progress("Listing the documents", some[0][0], len(members))
        rows = [
            ProjectDocument(project=project, position=position, document_id=id, name=name[:MAX_ID_LENGTH])
            for position, (id, name) in some
        ]
        with jobs.job_transaction(lease):
            ProjectDocument.objects.bulk_create(rows)
    summary = f"Added {jobs.format_count(len(members), 'document')}."
    if annotations:
        summary += " A round can start from the annotations that came with them."
    with jobs.finish_job(job, lease, summary, warnings):
        Project.objects.filter(pk=project.pk).update(corpus=corpus, size=len(members), came_with=annotations)
        project.datasets.add(*Dataset.objects.filter(pk=given.get("dataset")))


def _import_files(job: ProjectJob, lease: Lease) -> tuple[Corpus, int | None, list[str]]:
    parts: dict[str, list[bytes]] = {}
    for name, data in job.parts.order_by("pk").values_list("name", "data").iterator(16):
        parts.setdefault(name, []).append(bytes(data))
    lease.progress("Reading and checking")
    uploads = [Upload(name, b"".join(pieces)) for name, pieces in parts.items()]
    read = read_corpus(uploads, job.arguments["format"] or None, settings.MAX_UPLOAD_BYTES)
    # Import the texts without their annotations, which would be stored as gold.
    texts = [Document(each.id, each.sections, attributes=each.attributes) for each in read.documents]
    corpus = import_corpus(
        Collection(texts, attributes=read.attributes), job.arguments["provider"], lease.progress
    ).corpus
    annotations = None
    if any(each.mentions for each in read.documents):
        annotations = store_annotations(corpus, read.documents, AnnotationSet.Kind.CURATION, lease.progress).pk
    return corpus, annotations, [str(problem) for problem in read.problems]
