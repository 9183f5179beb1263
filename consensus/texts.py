"""Finds the texts of an annotation query: pasted, named in a dataset, or listed by PMID."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from django.core.exceptions import ValidationError
from django.utils.text import capfirst

from challenges import rate_limits
from challenges.models import User
from consensus.access import has_open_gold, list_known_blinded_corpora, list_open_datasets
from consensus.blinding import is_blinded_copy, quotes_blinded
from consensus.limits import MAX_CHARACTERS, MAX_DOCUMENTS, PUBMED_LOOK_UPS
from documents import eutils
from documents.models import CorpusMember, Dataset, Document
from textmining.files.pmid_lists import read_pmids
from textmining.files.syntax import quote_value, require_storable
from textmining.formats import plain
from textmining.model import FormatError, Section, title_and_abstract
from textmining.providers import PUBMED, build_served_text

PASTED_NAME = "text"
# A longer first line is taken for a paragraph, not a title.
_MAX_TITLE = 300


class InputText(NamedTuple):
    name: str
    sections: list[Section]
    original: Document | None = None


class InputTexts(NamedTuple):
    found: list[InputText]
    dataset: Dataset | None = None
    notes: Sequence[str] = ()


def read_pasted(user: User, text: str) -> InputTexts:
    if len(text) > MAX_CHARACTERS:
        raise ValidationError({"text": f"A text may have {MAX_CHARACTERS:,} characters. This has {len(text):,}."})
    try:
        require_storable(text)
    except FormatError as error:
        raise ValidationError({"text": capfirst(error.message)}) from None
    if not (documents := plain.read(text, PASTED_NAME).documents):
        raise ValidationError({"text": "Paste some text."})
    sections = documents[0].sections
    if len(sections[0].text) > _MAX_TITLE:
        sections = title_and_abstract("", text)
    if not _filter_sendable(user, [InputText(PASTED_NAME, sections)]):
        raise ValidationError({"text": "This text cannot be sent: a challenge keeps it, or a passage of it, blinded."})
    return InputTexts([InputText(PASTED_NAME, sections)])


def get_open_dataset(user: User, name: str) -> Dataset:
    for dataset in list_open_datasets(user):
        if dataset.full_name == name:
            return dataset
    raise ValidationError({"corpus": "This corpus does not exist, is hidden from you, or is blinded."})


def split_ids(text: str) -> list[str]:
    return [id for id in re.split(r"[\s,;\"]+", text) if id]


def read_from_dataset(user: User, corpus: str, ids: Sequence[str]) -> InputTexts:
    """Return the documents with these ids, or the dataset's first document if there are no ids."""
    dataset, ids = get_open_dataset(user, corpus), list(dict.fromkeys(ids))
    _check_count("documents", ids)
    members = dataset.corpus.members.select_related("document").order_by("position")
    stored = [
        _build_text(each.document) for each in (members.filter(document__source_id__in=ids) if ids else members[:1])
    ]
    found = {text.name: text for text in _filter_sendable(user, stored)}
    if (missing := [id for id in ids if id not in found]) or not found:
        which = quote_value(missing[0]) if missing else "Its first document"
        raise ValidationError({"documents": f"{which} is not in this corpus, or a challenge keeps it blinded."})
    return InputTexts(_check_length("documents", [found[id] for id in ids or found]), dataset)


def read_from_pubmed(user: User, listed: str) -> InputTexts:
    """Take each document from a PubMed dataset that the user may send from, or else fetch it from NCBI."""
    try:
        pmids, problems = read_pmids(listed)
        _check_count("pmids", pmids)
        # A query by PMID names no dataset, so nothing would keep one with terms from a server that may not get it.
        free = [each for each in list_open_datasets(user) if not each.task.challenge.terms]
        datasets = [each for each in free if each.corpus.provider == PUBMED]
        corpora = [each.corpus_id for each in datasets]
        members = CorpusMember.objects.filter(corpus__in=corpora, document__source_id__in=pmids)
        stored = {each.document.source_id: _build_text(each.document) for each in members.select_related("document")}
        if absent := [pmid for pmid in pmids if pmid not in stored]:
            rate_limits.count_use(PUBMED_LOOK_UPS, "all")
            stored |= {each.id: InputText(each.id, each.sections) for each in eutils.look_up(absent)}
    except FormatError as error:
        raise ValidationError({"pmids": capfirst(str(error))}) from None
    members = CorpusMember.objects.filter(corpus__in=list_known_blinded_corpora(user), document__source_id__in=pmids)
    blinded = set(members.values_list("document__source_id", flat=True))
    found = _filter_sendable(user, [stored[pmid] for pmid in pmids if pmid in stored and pmid not in blinded])
    left_out = [pmid for pmid in pmids if pmid not in {text.name for text in found}]
    refusals = [f"PMID {pmid} is not in PubMed, or a challenge keeps it blinded." for pmid in left_out]
    if not found:
        raise ValidationError({"pmids": refusals})
    notes = [*(capfirst(str(each)) for each in problems[:5]), *refusals]
    return InputTexts(_check_length("pmids", found), _find_dataset_with_gold(user, datasets, found), notes)


def _find_dataset_with_gold(user: User, datasets: Sequence[Dataset], texts: Sequence[InputText]) -> Dataset | None:
    """Among the datasets whose gold is open, return the one that holds most of the texts."""
    originals = [text.original for text in texts if text.original]
    counts = {each: each.corpus.members.filter(document__in=originals).count() for each in datasets}
    usable = [each for each in datasets if counts[each] and has_open_gold(user, each)]
    return max(usable, key=counts.__getitem__, default=None)


def _build_text(document: Document) -> InputText:
    return InputText(document.source_id, msgspec.convert(document.sections, list[Section]), document)


def _filter_sendable(user: User, texts: list[InputText]) -> list[InputText]:
    """Leave out blinded texts. A document of an open dataset is public already, so it may quote a blinded one."""
    corpora = list_known_blinded_corpora(user)
    sendable = []
    for text in texts:
        is_blinded = is_blinded_copy if text.original else quotes_blinded
        if not is_blinded(build_served_text("", text.sections), corpora):
            sendable.append(text)
    return sendable


def _check_count(field: str, ids: Sequence[str]) -> None:
    if len(ids) > MAX_DOCUMENTS:
        raise ValidationError({field: f"Name {MAX_DOCUMENTS} documents at most. For more, make a silver corpus."})


def _check_length(field: str, texts: list[InputText]) -> list[InputText]:
    for text in texts:
        if sum(len(section.text) for section in text.sections) > MAX_CHARACTERS:
            message = f"Document {text.name} has over {MAX_CHARACTERS:,} characters. Make a silver corpus of it."
            raise ValidationError({field: message})
    return texts
