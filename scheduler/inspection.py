"""One request as one reader may see it. Only the server's team sees its secrets, wherever they turn up."""

from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import httpx
import msgspec

from challenges.access import is_member, organizes
from challenges.models import User
from documents.providers import ServedText
from scheduler import resends
from scheduler.annotations import wire_annotations
from scheduler.models import Request, Resend, Response
from scheduler.timelines import Moment, timeline_of
from servers import keys
from servers.causes import NEVER_DELIVERED, Cause
from servers.client import request_headers
from servers.protocols import CALLBACK_PROTOCOLS as PROTOCOLS
from servers.protocols.becalm.diagnosis import doubts_in
from servers.protocols.becalm.errors import CallbackError
from servers.protocols.becalm.offsets import CheckedAnnotation, check_annotations

SHOWN_BODY_BYTES = 20_000
Verdict = Response.Verdict


class Excerpt(NamedTuple):
    response: Response
    text: str
    size: int
    cut: bool


class Inspection:
    def __init__(self, request: Request, reader: User) -> None:
        assert request.entry
        self.request, self.entry = request, request.entry
        self.sees_secrets = is_member(reader, self.entry.server.team)
        self.sees_documents = resends.was_attempted(request) or organizes(reader, self.entry.challenge)
        self.responses = list(request.responses.order_by("pk"))
        self._target = request.version.target()

    def mask(self, text: str) -> str:
        return text if self.sees_secrets else self._target.mask(text)

    @property
    def documents(self) -> list[str] | None:
        return self.request.documents if self.sees_documents else None

    @property
    def undelivered(self) -> bool:
        return self.request.failure in NEVER_DELIVERED

    @property
    def timeline(self) -> list[Moment]:
        return timeline_of(self.request, self.responses, self.mask)

    @cached_property
    def original_id(self) -> int | None:
        return Resend.objects.filter(request=self.request).values_list("original", flat=True).first()

    @property
    def resend_ids(self) -> list[int]:
        return list(self.request.resends.order_by("-pk").values_list("request", flat=True)[:20])

    @property
    def obstacle_to_resending(self) -> str:
        return resends.obstacle_to_resending(self.request)

    @cached_property
    def sent_body(self) -> str | None:
        """Written again from the stored facts: keeping it would double the size of a request."""
        request = self.request
        if not (request.sent_at and self.sees_documents):
            return None
        target = replace(self._target, secret=keys.secret_at(self.entry.server, request.sent_at))
        if not self.sees_secrets:
            hidden = {"[custom parameters]": "hidden"} if target.custom_parameters else {}
            target = replace(target, api_key="[API key]", secret="[request secret]", custom_parameters=hidden)
        deadline = request.sent_at + timedelta(seconds=request.allowance)
        write = PROTOCOLS[target.protocol].annotation_request
        return write(target, request.pk, request.provider, request.documents, deadline).decode()

    @property
    def sent_head(self) -> str | None:
        """Its Content-Length is that of the body as this reader sees it."""
        if self.sent_body is None:
            return None
        url = httpx.URL(self._target.url)
        headers = request_headers(url, self.sent_body.encode(), PROTOCOLS[self._target.protocol].CONTENT_TYPE)
        return "\n".join([f"POST {url.raw_path.decode()} HTTP/1.1", *map(": ".join, headers.items())])

    def body_of(self, response: Response) -> bytes:
        if self.sees_secrets:
            return response.body()
        return self.mask(response.body().decode(errors="surrogateescape")).encode(errors="surrogateescape")

    @property
    def excerpts(self) -> list[Excerpt]:
        excerpts = []
        for response in self.responses:
            body = response.body()
            # Masked before it is cut, so that no key is cut in two.
            text = self.mask(body[: 2 * SHOWN_BODY_BYTES].decode(errors="replace"))
            cut = len(text) > SHOWN_BODY_BYTES or len(body) > 2 * SHOWN_BODY_BYTES
            excerpts.append(Excerpt(response, text[:SHOWN_BODY_BYTES].replace("\0", "\ufffd"), len(body), cut))
        return excerpts

    @cached_property
    def texts(self) -> dict[str, ServedText]:
        return dict(resends.texts_of(self.request)) if self.sees_documents else {}

    @cached_property
    def annotations(self) -> list[CheckedAnnotation] | None:
        """Of the accepted response, or else of a late one. None if there is no readable one."""
        accepted = [each for each in self.responses if each.verdict == Verdict.ACCEPTED]
        late = [each for each in self.responses if each.verdict == Verdict.LATE and not each.raw_removed_at]
        for response in (*accepted, *late[:1]):
            try:
                wire = [each for each in wire_annotations(response) if each.document_id in self.texts]
            except CallbackError:
                continue
            return [self._masked(each) for each in check_annotations(wire, self.texts, self.request.version.offsets)]
        return None

    @property
    def doubts(self) -> list[tuple[Cause, str]]:
        return list(doubts_in(self.annotations or [], self.request.version.offsets).items())

    def _masked(self, annotation: CheckedAnnotation) -> CheckedAnnotation:
        if self.sees_secrets:
            return annotation
        wire, mask = annotation.wire, self.mask
        identifier = wire.database_id and mask(wire.database_id)
        texts = {"annotated_text": mask(wire.annotated_text), "type": mask(wire.type), "database_id": identifier}
        wire = msgspec.structs.replace(wire, **texts)
        return msgspec.structs.replace(annotation, wire=wire, text=mask(annotation.text), doubt=mask(annotation.doubt))
