"""getState and getAnnotations, and the replies that real servers give to them."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from textmining.files.syntax import parse_json
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.connection import Reply
from textmining.model import FormatError
from textmining.protocols.base import CallbackProtocol, ServerState, Target, require_http_success
from textmining.providers import ABSTRACTS, PATENTS, PUBMED

SOURCES = {PATENTS: "PATENT SERVER", ABSTRACTS: "ABSTRACT SERVER", PUBMED: "PUBMED"}
UP_STATES = ("Running", "Working", "Overloaded")


class BeCalm(CallbackProtocol):
    name = "becalm"
    CONTENT_TYPE = "application/json"
    label = "BeCalm (BioCreative V.5, TIPS)"
    url_help = "Where we POST getState and getAnnotations."

    def scoring_kinds(self, types: Sequence[str]) -> tuple[str, ...]:
        return "mentions", "concepts"

    def state_request(self, target: Target) -> bytes:
        return _call(target, "getState", {})

    def annotation_request(
        self, target: Target, request_id: int, provider: str, documents: Sequence[str], deadline: datetime
    ) -> bytes:
        parameters = {
            "documents": [{"document_id": id, "source": SOURCES[provider]} for id in documents],
            "types": list(target.types),
            # Rounded down, so that a server that keeps to it is never late.
            "expired": deadline.astimezone(UTC).isoformat(timespec="seconds"),
            "communication_id": request_id,
        }
        return _call(target, "getAnnotations", parameters)

    def read_acknowledgement(self, target: Target, reply: Reply) -> None:
        _successful(target, reply)

    def read_state(self, target: Target, reply: Reply) -> ServerState:
        message = _successful(target, reply)
        data = message.get("data")
        if not isinstance(data, dict) or not isinstance(data.get("state"), str):
            raise ExchangeFailed(Cause.UNREADABLE_REPLY, "The reply to getState has no data.state.")
        state = data["state"].strip().capitalize()
        if state not in UP_STATES:
            raise ExchangeFailed(Cause.NOT_RUNNING, f"Its state is {target.quote(data['state'])}.")
        limit = str(data.get("max_analyzable_documents", data.get("max_analizable_documents")))
        key = next((message[name] for name in ("key", "becalm_key", "becalmKey") if name in message), None)
        return ServerState(
            state,
            target.quote(str(data.get("version") or ""))[:80],
            int(limit) if limit.isdecimal() and len(limit) < 12 else None,
            None if key is None else bool(key) and key in (target.api_key, target.next_keys[0]),
        )


def _call(target: Target, method: str, parameters: dict[str, Any]) -> bytes:
    # One line and no further fields: some servers read one line only, others refuse what they do not know.
    message = {
        "name": "BeCalm",
        "method": method,
        "becalm_key": target.secret,
        "custom_parameters": target.custom_parameters,
        "parameters": parameters,
    }
    return json.dumps(message, separators=(",", ":")).encode()


def _successful(target: Target, reply: Reply) -> dict[str, Any]:
    require_http_success(target, reply)
    text = reply.body.decode("utf-8-sig", errors="replace").strip()
    if not text:
        raise ExchangeFailed(Cause.EMPTY_REPLY, f"HTTP {reply.status} with no body.")
    try:
        message = parse_json(text)
    except FormatError:
        cause = Cause.HTML_REPLY if text.startswith("<") else Cause.UNREADABLE_REPLY
        raise ExchangeFailed(cause, f"HTTP {reply.status} {target.quote(text)}") from None
    if not isinstance(message, dict) or not isinstance(message.get("success"), bool):
        raise ExchangeFailed(Cause.UNREADABLE_REPLY, f"HTTP {reply.status} {target.quote(text)}")
    if not message["success"]:
        cause = Cause.UNAUTHORIZED if message.get("status") in (401, 403) else Cause.DECLINED
        raise ExchangeFailed(cause, target.quote(text))
    return message
