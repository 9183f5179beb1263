"""A stored response's annotations. The raw body is the record; they are read from it when needed."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec

from common.chunks import chunks
from documents.collections import document_of
from documents.models import Document
from scheduler.models import Canary, Request, Response
from scheduler.results.body_compression import pack, unpack
from scheduler.results.sent_texts import texts_sent
from servers.models import ServerVersion
from textmining import model
from textmining.http.causes import Cause
from textmining.protocols import DIRECT_PROTOCOLS, is_direct
from textmining.protocols.becalm.diagnosis import describe_token_tags, doubts_in
from textmining.protocols.becalm.offsets import CheckedAnnotation, check_annotations
from textmining.protocols.becalm.responses import WireAnnotation, read_body
from textmining.protocols.direct import annotations_in, parts_in
from textmining.protocols.predictions import predicted
from textmining.providers import ServedText, sample_named

# The columns of a compact body, which is part of the database format: add at the end, with a default.
_KEPT = ("document_id", "section", "init", "end", "annotated_text", "type", "score", "database_id", "passage_offset")
_KEPT_OF_DIRECT = (*_KEPT, "rank", "pieces")
_PER_QUERY = 500


def wire_annotations(answer: Response, texts: Mapping[str, ServedText] | None = None) -> list[WireAnnotation]:
    """Of an accepted response; the same before and after its raw body is removed."""
    if not answer.raw_removed_at:
        return _read_direct(answer, texts) if answer.is_direct else read_body(answer.body(), answer.format).annotations
    rows = zip(*msgspec.json.decode(unpack(answer.compressed_body)), strict=True)
    return msgspec.convert([dict(zip(_KEPT_OF_DIRECT, row, strict=False)) for row in rows], list[WireAnnotation])


def _read_direct(answer: Response, texts: Mapping[str, ServedText] | None) -> list[WireAnnotation]:
    request, parts = answer.request, parts_in(unpack(answer.compressed_body))
    texts = texts or texts_sent([request])[request.pk]
    return annotations_in(DIRECT_PROTOCOLS[answer.format], parts, texts, request.version.types)


def compact_body(response: Response) -> bytes:
    """What stays of a body past the retention age. By column, since like values compress better side by side."""
    if response.verdict != Response.Verdict.ACCEPTED:
        return b""
    annotations, names = wire_annotations(response), _KEPT_OF_DIRECT if response.is_direct else _KEPT
    return pack(msgspec.json.encode([[getattr(each, name) for each in annotations] for name in names]))


def checked(
    annotations: Sequence[WireAnnotation], texts: Mapping[str, ServedText], version: ServerVersion
) -> list[CheckedAnnotation]:
    if (protocol := DIRECT_PROTOCOLS[version.protocol]).transport == "direct":
        return protocol.check(annotations, texts)
    return check_annotations(annotations, texts, version.offsets)


def annotations_of(request: Request, answer: Response, texts: Mapping[str, ServedText]) -> list[CheckedAnnotation]:
    if answer.is_direct:
        answer.request = request  # which spares reading it again
    return checked(wire_annotations(answer, texts), texts, request.version)


def doubts_about(request: Request, annotations: Sequence[CheckedAnnotation]) -> dict[Cause, str]:
    """What the team should hear about an answer that counts all the same."""
    doubts = doubts_in(annotations, request.version.offsets)
    if is_direct(request.version.protocol):  # BioC's offsets decide no score, and PubAnnotation's are never converted
        doubts.pop(Cause.OFFSETS_CONVERTED, None)
    if token_tags := describe_token_tags(annotations, request.version.types):
        doubts[Cause.TOKEN_TAGS] = token_tags
    return doubts


def predictions_of(requests: Collection[Request], kind: str = "") -> dict[int, dict[str, model.Document]]:
    """By request, then by served id, whatever the protocol. Load the requests with their versions.

    Only requests with an accepted response are there, settled or not, each with all its documents but its canaries.
    A document has the id and sections of its file, as gold has. The kind `act` or `imt` keeps only that task's labels.
    """
    found: dict[int, dict[str, model.Document]] = {}
    for batch in chunks(requests, _PER_QUERY):
        found.update(_predictions({request.pk: request for request in batch}, kind))
    return found


def _predictions(requests: Mapping[int, Request], kind: str) -> Iterator[tuple[int, dict[str, model.Document]]]:
    texts, blanks = texts_sent(requests.values()), _blank_documents(requests.values())
    canaries = set(Canary.objects.filter(request__in=requests).values_list("request", "document__served_id"))
    for answer in Response.objects.filter(request__in=requests, verdict=Response.Verdict.ACCEPTED).iterator(20):
        request, by_document = requests[answer.request_id], defaultdict(list)
        for annotation in annotations_of(request, answer, texts[request.pk]):
            by_document[annotation.wire.document_id].append(annotation)
        ids = [id for id in request.documents if (request.pk, id) not in canaries]
        yield request.pk, {id: predicted(blanks[request.provider, id], by_document[id], kind) for id in ids}


def _blank_documents(requests: Collection[Request]) -> dict[tuple[str, str], model.Document]:
    wanted, blanks = defaultdict(set), {}
    for request in requests:
        wanted[request.provider].update(request.documents)
    for provider, ids in wanted.items():
        for sample in filter(None, (sample_named(provider, id) for id in ids)):
            blanks[provider, sample.id] = model.Document(sample.id, model.title_and_abstract(*sample[1:]))
        for chunk in chunks(ids):
            for stored in Document.objects.filter(provider=provider, served_id__in=chunk):
                blanks[provider, stored.served_id] = document_of(stored)
    return blanks
