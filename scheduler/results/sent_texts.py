"""Finds the texts that were sent or served for a request."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from documents.queries import load_served_texts
from scheduler.models import Canary, Request
from textmining.measurement.canaries import revise_text
from textmining.providers import ServedText


def read_sent_texts(requests: Collection[Request]) -> dict[int, Mapping[str, ServedText]]:
    """Return the texts by request and then by served id. A cache probe has the revision of its request."""
    wanted = defaultdict(set)
    for request in requests:
        wanted[request.provider].update(request.documents)
    stored = {provider: load_served_texts(provider, ids) for provider, ids in wanted.items()}
    texts = {request.pk: _select(stored[request.provider], request.documents) for request in requests}
    changed = Canary.objects.filter(request__in=texts, revision__gt=0)
    for request_id, id, revision in changed.values_list("request", "document__served_id", "revision"):
        texts[request_id][id] = revise_text(texts[request_id][id], revision)
    return dict(texts)


def _select(texts: Mapping[str, ServedText], ids: list[str]) -> dict[str, ServedText]:
    return {id: texts[id] for id in ids if id in texts}
