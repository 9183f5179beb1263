from collections.abc import Iterable
from itertools import islice

from documents.models import Document
from documents.providers import ServedText, sample_named

_IDS_PER_QUERY = 900


def served_texts(provider: str, ids: Iterable[str]) -> dict[str, ServedText]:
    wanted = set(ids)
    texts = {id: sample for id in wanted if (sample := sample_named(provider, id))}
    remaining = iter(wanted)
    while chunk := list(islice(remaining, _IDS_PER_QUERY)):
        for document in Document.objects.filter(provider=provider, served_id__in=chunk).only("served_id", "sections"):
            texts[document.served_id] = document.served()
    return texts
