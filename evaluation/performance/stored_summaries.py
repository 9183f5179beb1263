"""Summarizes final requests again from their stored responses, for a recount."""

from collections.abc import Iterator, Sequence

from common.chunks import chunks
from scheduler.models import Outcome, Request, Response
from scheduler.results.annotations import annotations_of
from scheduler.results.sent_texts import texts_sent
from textmining.measurement.response_summary import Content, content_of

_PER_QUERY = 200


def with_contents(requests: Sequence[Request]) -> Iterator[tuple[Request, Content | None]]:
    """Yield each request with the summary of its response. This parses bodies, so call it outside a transaction."""
    for batch in chunks(requests, _PER_QUERY):
        contents = _contents({request.pk: request for request in batch if request.outcome == Outcome.ANSWERED})
        yield from ((request, contents.get(request.pk)) for request in batch)


def _contents(answered: dict[int, Request]) -> dict[int, Content]:
    served = texts_sent(answered.values())
    contents = {}
    for answer in Response.objects.filter(request__in=answered, verdict=Response.Verdict.ACCEPTED).iterator(20):
        request = answered[answer.request_id]
        texts = served[request.pk]
        contents[request.pk] = content_of(request.documents, texts, annotations_of(request, answer, texts))
    return contents
