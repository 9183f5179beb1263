"""Stores a corpus and its gold, in short transactions so that the dispatcher and the gateway never wait long."""

import hashlib
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, TypeVar

import msgspec
from django.db import connection
from django.db.models import Max
from msgspec.structs import replace

from documents.fingerprints import compute_fingerprint
from documents.models import AnnotationSet, Corpus, CorpusMember, Document, Markup
from textmining import model
from textmining.files.corpus import serialise_annotations
from textmining.files.disk_lists import list_like
from textmining.model import Collection, Problem
from textmining.progress import track
from textmining.providers import PUBMED, build_served_text, find_sample

T = TypeVar("T")
Progress = Callable[[str, int, int], None]
CHUNK = 100
PAUSE = 0.02
# Servers put ids in URLs, comma-separated lists and even shell commands.
_SERVABLE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


@dataclass
class ImportResult:
    corpus: Corpus
    gold: AnnotationSet | None
    problems: list[Problem]


def ignore_progress(stage: str, done: int, total: int) -> None:
    """Do nothing. This is the `Progress` of an import that nobody watches."""


def import_corpus(collection: Collection, provider: str, progress: Progress = ignore_progress) -> ImportResult:
    """Store what is new. Importing the same documents and gold again returns the same rows."""
    sources, digests = _match_stored_texts(collection.documents, provider, progress)
    digest = _compute_list_digest(digests)
    problems: list[Problem] = list_like(sources)
    corpus = Corpus.objects.filter(provider=provider, digest=digest, ready=True).order_by("pk").first()
    if corpus is None:
        corpus = Corpus.objects.create(
            provider=provider, digest=digest, size=len(sources), attributes=collection.attributes
        )
        own_ids = {source.id for source in sources}
        for positions in iterate_in_chunks(range(len(sources)), "Storing the documents", progress):
            chunk = {each: sources[each] for each in positions}
            stored = _store_documents(provider, {digests[each]: source for each, source in chunk.items()}, own_ids)
            CorpusMember.objects.bulk_create(
                CorpusMember(corpus=corpus, document=stored[digests[each]], position=each) for each in positions
            )
            for each, source in chunk.items():
                if (served_id := stored[digests[each]].served_id) != source.id:
                    problems.append(_warn_of_alias(source, served_id, provider))
        corpus.ready = True
        corpus.save(update_fields=["ready"])
    found = zip(_report_each(sources, "Checking the gold", progress), _find_differences(corpus, sources), strict=True)
    if any(source.has_markup for source in sources):
        markups = list_like(sources, (_build_markup(source, differences) for source, differences in found))
        return ImportResult(corpus, _store_set(corpus, AnnotationSet.Kind.GOLD, markups, progress), problems)
    if differing := next((source for source, differences in found if any(differences.values())), None):
        message = "this text is stored already; the sentences, section names and attributes of that import stand."
        problems.append(Problem(differing.place, message))
    return ImportResult(corpus, None, problems)


def _match_stored_texts(
    sources: list[model.Document], provider: str, progress: Progress
) -> tuple[list[model.Document], list[str]]:
    """Return the documents and the digests of their texts.

    The texts lose their last line breaks if that matches a stored corpus. Release 0.1 stored text files that way.
    """
    digests, trimmed_digests = [], []
    for source in _report_each(sources, "Checking the texts", progress):
        digests.append(_compute_text_digest(source))
        trimmed = _trim(source)
        trimmed_digests.append(digests[-1] if trimmed == source else _compute_text_digest(trimmed))
    stored = Corpus.objects.filter(provider=provider, digest=_compute_list_digest(trimmed_digests), ready=True)
    if trimmed_digests != digests and stored.exists():
        return list_like(sources, map(_trim, sources)), trimmed_digests
    return sources, digests


def _trim(source: model.Document) -> model.Document:
    """Drop the line breaks at the end of a title and abstract."""
    if len(source.sections) != 2:
        return source
    title, abstract = source.sections
    if abstract.text:
        return replace(source, sections=[title, replace(abstract, text=abstract.text.rstrip("\n"))])
    text = title.text.rstrip("\n")
    abstract = replace(abstract, offset=abstract.offset - len(title.text) + len(text))
    return replace(source, sections=[replace(title, text=text), abstract])


def _compute_digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()


def _compute_list_digest(items: Iterable[object]) -> str:
    """Return the digest of a list of the items, without holding them all in memory."""
    digest = hashlib.sha256(b"[")
    for position, item in enumerate(items):
        digest.update((b"," if position else b"") + msgspec.json.encode(item))
    digest.update(b"]")
    return digest.hexdigest()


def _compute_text_digest(source: model.Document) -> str:
    # Stored documents are found by this digest, so it must stay the same in every release.
    served = build_served_text(source.id, source.sections).on_one_line()
    return _compute_digest([served, [section.text for section in source.sections]])


def iterate_in_chunks(items: Sequence[T], stage: str, progress: Progress) -> Iterator[Sequence[T]]:
    """Yield the items in chunks and report progress. On SQLite, pause between chunks so that others can write."""
    for start in track(range(0, len(items), CHUNK), stage):
        if start and connection.vendor == "sqlite":
            time.sleep(PAUSE)
        progress(stage, start, len(items))
        yield items[start : start + CHUNK]


def _report_each(items: Sequence[T], stage: str, progress: Progress) -> Iterator[T]:
    for position, item in enumerate(track(items, stage)):
        if position and position % (10 * CHUNK) == 0:
            progress(stage, position, len(items))
        yield item


def _store_documents(provider: str, sources: dict[str, model.Document], reserved: set[str]) -> dict[str, Document]:
    """Store each document under the first id that is free. Unique constraints make simultaneous imports safe."""
    known = Document.objects.filter(provider=provider, digest__in=sources).only("digest", "served_id")
    candidates = {
        digest: (id for id in _list_candidate_ids(source.id, digest, reserved) if not find_sample(provider, id))
        for digest, source in sources.items()
    }
    while True:
        stored = {document.digest: document for document in known.all()}
        if len(stored) == len(sources):
            return stored
        rows = [
            Document(
                provider=provider,
                served_id=next(candidates[digest]),
                source_id=source.id,
                sections=msgspec.to_builtins(source.sections),
                attributes=source.attributes,
                digest=digest,
                fingerprint=compute_fingerprint(section.text for section in source.sections),
                size=build_served_text(source.id, source.sections).size,
            )
            for digest, source in sources.items()
            if digest not in stored
        ]
        Document.objects.bulk_create(rows, ignore_conflicts=True)


def _list_candidate_ids(source_id: str, digest: str, reserved: set[str]) -> Iterator[str]:
    """Yield the ids to try: the document's own, then aliases. A number's alias is a number, as some servers need."""
    if _SERVABLE_ID.fullmatch(source_id):
        yield source_id
    stem = re.sub(r"[^A-Za-z0-9]+", "-", source_id).strip("-")[:48] or "document"
    for attempt in count():
        number = int(_compute_digest([digest, attempt]), 16) % 10**8
        alias = f"9{number:08}" if source_id.isdigit() else f"{stem}-{number:08}"
        if alias not in reserved:
            yield alias


def _warn_of_alias(source: model.Document, served_id: str, provider: str) -> Problem:
    reason = "another text has that id" if _SERVABLE_ID.fullmatch(source.id) else "servers cannot take that id"
    caution = " A server that fetches from NCBI will not find it." if provider == PUBMED else ""
    return Problem(source.place, f"document {source.id} is served as {served_id}: {reason}.{caution}")


def _find_differences(corpus: Corpus, sources: list[model.Document]) -> Iterator[dict[str, Any]]:
    """Yield each source's sections and attributes where they differ from those that its text was first stored with."""
    members = corpus.members.order_by("position").values_list("document__sections", "document__attributes")
    # One query for each chunk, since progress cannot be written on SQLite while an older query is still open.
    chunks = (members.filter(position__range=(start, start + CHUNK - 1)) for start in range(0, len(sources), CHUNK))
    for source, (sections, attributes) in zip(sources, chain.from_iterable(chunks), strict=True):
        found: dict[str, Any] = {}
        if msgspec.convert(sections, list[model.Section]) != source.sections:
            found["sections"] = msgspec.to_builtins([replace(section, text="") for section in source.sections])
        if attributes != source.attributes:
            found["attributes"] = source.attributes
        yield found


def _build_markup(source: model.Document, differences: dict[str, Any]) -> dict[str, Any]:
    layers = serialise_annotations(source)
    markup: dict[str, Any] = {"mentions": layers.pop("mentions"), "relations": layers.pop("relations")}
    # Left out when empty, so that gold which an earlier release stored keeps its digest.
    if rest := {name: items for name, items in layers.items() if items} | differences:
        markup["rest"] = rest
    return markup


def store_annotations(
    corpus: Corpus, documents: Sequence[model.Document], kind: str, progress: Progress = ignore_progress
) -> AnnotationSet:
    """Store an annotation set, or return an equal one. `documents` must be the corpus's own, in its order."""
    return _store_set(corpus, kind, [_build_markup(document, {}) for document in documents], progress)


def _store_set(corpus: Corpus, kind: str, markups: list[dict[str, Any]], progress: Progress) -> AnnotationSet:
    digest = _compute_list_digest(markups)
    versions = corpus.annotation_sets.filter(kind=kind, ready=True)
    if known := versions.filter(digest=digest).order_by("pk").first():
        return known
    version = (versions.aggregate(last=Max("version"))["last"] or 0) + 1
    stored = corpus.annotation_sets.create(kind=kind, version=version, digest=digest)
    document_ids = list(corpus.members.order_by("position").values_list("document_id", flat=True))
    stage = "Storing the gold" if kind == AnnotationSet.Kind.GOLD else "Storing the annotations"
    if len(document_ids) != len(markups):
        raise ValueError("The annotations are not of this corpus's documents.")
    for positions in iterate_in_chunks(range(len(markups)), stage, progress):
        rows = (Markup(annotation_set=stored, document_id=document_ids[each], **markups[each]) for each in positions)
        Markup.objects.bulk_create(rows)
    stored.ready = True
    stored.save(update_fields=["ready"])
    return stored
