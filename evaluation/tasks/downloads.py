"""Writes a dataset's texts, gold and vocabulary as files, for the users who may download them."""

from typing import NamedTuple

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from msgspec.structs import replace

from challenges import rate_limits
from challenges.access import (
    organizes,
)
from challenges.models import Task, User
from common.downloads import build_download
from documents.access import datasets_visible_to, may_see_gold, may_see_texts
from documents.blinding import why_withheld
from documents.collections import collection_of
from documents.models import Dataset
from documents.vocabularies import archive_of
from textmining.files.losses import LOST_MENTIONS
from textmining.files.table import tab_line
from textmining.files.writer import Written, write
from textmining.model import Collection, Document, FormatError, Mention
from textmining.scoring.label_lists import LIST

PARTS = ("texts", "gold", "vocabulary")
DOWNLOADS = rate_limits.Rate("downloads of datasets", 200, 3600)


class Offer(NamedTuple):
    """What one user can download of one dataset."""

    dataset: Dataset
    text_formats: tuple[str, ...]
    gold_formats: tuple[str, ...]
    has_vocabulary: bool
    gold_notice: str


def offer_to(user: User, dataset: Dataset) -> Offer:
    task = dataset.task
    has_texts, has_gold = may_see_texts(user, dataset), bool(dataset.gold_id) and may_see_gold(user, dataset)
    is_organizer = organizes(user, task.challenge)
    notice = why_withheld(dataset, for_organizers=is_organizer) if has_texts else ""
    if is_organizer and dataset.gold_id and not has_gold:
        notice = "A team of yours competes on this gold, so it is hidden from you."
    return Offer(
        dataset,
        task.task_kind.text_formats if has_texts else (),
        task.task_kind.gold_formats if has_gold else (),
        has_texts and dataset.vocabulary_id is not None,
        notice,
    )


def download(user: User, dataset: Dataset, part: str, format: str, version: str = "") -> HttpResponse:
    """`part` is texts, gold or vocabulary. Only organizers get an earlier version of the gold."""
    offer = offer_to(user, dataset)
    if part == "vocabulary":
        if not offer.has_vocabulary or dataset.vocabulary is None:
            raise Http404
        rate_limits.spend(DOWNLOADS, str(user.pk))
        return build_download(archive_of(dataset.vocabulary).data, f"{dataset.slug}-vocabulary.zip")
    formats = offer.gold_formats if part == "gold" else offer.text_formats
    if not formats:
        raise PermissionDenied(offer.gold_notice or f"The {part} of {dataset.slug} cannot be downloaded.")
    if (format := format.lower() or formats[0]) not in formats:
        raise UnfitFormat(f"The {part} of {dataset.slug} can be had as: {', '.join(formats)}.")
    rate_limits.spend(DOWNLOADS, str(user.pk))
    try:
        name, written = _gold(user, dataset, format, version) if part == "gold" else _texts(dataset, format)
    except FormatError:  # whose message may quote the corpus
        raise UnfitFormat(f"The {part} of {dataset.slug} cannot be written as {format}. Choose another.") from None
    charset = "; charset=utf-8" if written.media_type.startswith("text/") else ""
    return build_download(written.data, f"{dataset.slug}-{name}{written.suffix}", written.media_type + charset)


class UnfitFormat(Exception):
    pass


def texts_for_teams(dataset: Dataset) -> Collection:
    """Drop attributes, which may be labels. Sort a blinded dataset by id, since a file's order may reveal its gold."""
    given = (dataset.gold or dataset.given) if dataset.task.task_kind.hands_out_given else None
    documents = [
        Document(
            each.id,
            [replace(section, attributes={}, sentence_attributes=[]) for section in each.sections],
            [Mention(m.section, m.spans, m.text, m.type, id=m.id, given=True) for m in each.mentions if m.given],
        )
        for each in collection_of(dataset.corpus, given).documents
    ]
    return Collection(sorted(documents, key=lambda each: each.id) if dataset.blinded else documents)


def _texts(dataset: Dataset, format: str) -> tuple[str, Written]:
    return "texts", write(texts_for_teams(dataset), format, texts_only=True)


def _gold(user: User, dataset: Dataset, format: str, version: str) -> tuple[str, Written]:
    gold, number = dataset.gold, dataset.gold_version
    if version and version != str(number):
        earlier = dataset.gold_versions.all() if organizes(user, dataset.task.challenge) else []
        if (found := next((each for each in earlier if str(each.number) == version), None)) is None:
            raise Http404
        gold, number = found.gold, found.number
    assert gold
    collection = collection_of(gold.corpus, gold)
    name = f"gold-v{number}"
    if format == LIST:
        rows = dict.fromkeys(dataset.task.task_kind.build_list_rows(collection.documents))
        return name, Written("".join(map(tab_line, rows)), [], ".tsv", "text/tab-separated-values")
    written = write(collection, format)
    # A download can show no warning, and scores against a gold that lacks mentions would be wrong.
    is_incomplete = any(LOST_MENTIONS in problem.message for problem in written.problems)
    return name, written.with_notice(f"{dataset.slug}-{name}") if is_incomplete else written


def list_offers(user: User, task: Task) -> list[Offer]:
    datasets = datasets_visible_to(user).filter(task=task)
    ordered = sorted(datasets, key=lambda each: (Dataset.Split.values.index(each.split), each.slug))
    return [offer_to(user, dataset) for dataset in ordered]
