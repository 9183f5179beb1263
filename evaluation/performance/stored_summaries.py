"""Summarizes final requests again from their stored responses, for a recount."""

from collections.abc import Iterator, Sequence

from common.chunks import chunks
from scheduler.models import Outcome, Request, Response
from scheduler.results.annotations import summarize_answer
from scheduler.results.sent_texts import read_sent_texts
from textmining.measurement.response_summary import ResponseSummary

_PER_QUERY = 200


def pair_with_summaries(requests: Sequence[Request]) -> Iterator[tuple[Request, ResponseSummary | None]]:
    """Yield each request with the summary of its response. This parses bodies, so call it outside a transaction."""
    for batch in chunks(requests, _PER_QUERY):
        contents = _summarize_responses(
            {request.pk: request for request in batch if request.outcome == Outcome.ANSWERED}
        )
        yield from ((request, contents.get(request.pk)) for request in batch)


def _summarize_responses(answered: dict[int, Request]) -> dict[int, ResponseSummary]:
    served = read_sent_texts(answered.values())
    contents = {}
    for answer in Response.objects.filter(request__in=answered, verdict=Response.Verdict.ACCEPTED).iterator(20):
        request = answered[answer.request_id]
        _, contents[request.pk] = summarize_answer(request, answer, served[request.pk])
    return contents
