"""The texts that requests were answered on."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from documents.queries import served_texts
from scheduler.models import Canary, Request
from textmining.measurement.canaries import revised
from textmining.providers import ServedText


def texts_sent(requests: Collection[Request]) -> dict[int, Mapping[str, ServedText]]:
    """By request, then by served id, with a canary in the revision that its request had."""
    wanted = defaultdict(set)
    for request in requests:
        wanted[request.provider].update(request.documents)
    stored = {provider: served_texts(provider, ids) for provider, ids in wanted.items()}
    texts = {request.pk: _among(stored[request.provider], request.documents) for request in requests}
    changed = Canary.objects.filter(request__in=texts, revision__gt=0)
    for request_id, id, revision in changed.values_list("request", "document__served_id", "revision"):
        texts[request_id][id] = revised(texts[request_id][id], revision)
    return dict(texts)


def _among(texts: Mapping[str, ServedText], ids: list[str]) -> dict[str, ServedText]:
    return {id: texts[id] for id in ids if id in texts}
