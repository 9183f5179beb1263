"""Looks up the texts that servers are sent, by their ids."""

from collections.abc import Iterable

from common.chunks import chunks
from documents.models import Document
from textmining.providers import ServedText, find_sample


def load_served_texts(provider: str, ids: Iterable[str]) -> dict[str, ServedText]:
    wanted = set(ids)
    texts = {id: sample for id in wanted if (sample := find_sample(provider, id))}
    for chunk in chunks(wanted):
        for document in Document.objects.filter(provider=provider, served_id__in=chunk).only("served_id", "sections"):
            texts[document.served_id] = document.served()
    return texts
