"""The BeCalm protocol's class: it builds getState and getAnnotations, reads the replies, and gives example calls."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from textmining.files.syntax import parse_json
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.messages import Call, Reply
from textmining.model import FormatError
from textmining.protocols.annotations import SentAnnotation
from textmining.protocols.base import (
    STARTERS,
    Example,
    Protocol,
    ServerState,
    Target,
    require_http_success,
    suggest_protocol,
)
from textmining.protocols.becalm.errors import TRIAL_ID
from textmining.protocols.becalm.responses import FORMATS
from textmining.protocols.offsets import CONVENTIONS, CheckedAnnotation, check_annotations, find_offset_doubts
from textmining.protocols.settings import Setting
from textmining.providers import ABSTRACTS, PATENTS, PUBMED, SAMPLES, ServedText

SOURCES = {PATENTS: "PATENT SERVER", ABSTRACTS: "ABSTRACT SERVER", PUBMED: "PUBMED"}
UP_STATES = ("Running", "Working", "Overloaded")
CALLBACK_FORMATS = Setting(
    "formats",
    "Formats",
    "The formats in which a BeCalm server sends its results.",
    default=("JSON",),
    choices={name: name for name in FORMATS},
    required=True,
)
OFFSETS = Setting(
    "offsets",
    "Offsets",
    "Choose how your server counts offsets only if they are right, but the annotated text that it sends is not.",
    choices={"": "detect the convention", **CONVENTIONS},
    value_names={"": "detected", **CONVENTIONS},
    advanced=True,
)
PROVIDER_PATHS = {
    PATENTS: "/patentserver/json",
    ABSTRACTS: "/abstractserver/json",
    PUBMED: "/entrez/eutils/efetch.fcgi",
}


class BeCalm(Protocol):
    """We name the documents. The server fetches them from the gateway, and sends its result there."""

    name = "becalm"
    transport = "callback"
    uses_gateway = True
    kinds = ("mentions", "concepts", "linking")
    label = "BeCalm (BioCreative V.5, TIPS)"
    url_help = "Where we POST getState and getAnnotations."
    firewall_help = "The callback is a new connection that your server opens, so letting us in is not enough."
    reply_pattern = rb'^\s*\{(?=.*"status"\s*:).*"success"\s*:'
    starter = STARTERS / "becalm_server.py"
    settings = (CALLBACK_FORMATS, OFFSETS)
    takes_custom_parameters = True

    def list_callback_urls(self, settings: Mapping[str, Any], gateway_url: str) -> dict[str, str]:
        return {format: gateway_url + build_callback_path(format) for format in CALLBACK_FORMATS.read(settings)}

    def list_provider_urls(self, gateway_url: str) -> dict[str, str]:
        return {provider: gateway_url + path for provider, path in PROVIDER_PATHS.items()}

    def list_examples(self, target: Target, gateway_url: str) -> list[Example]:
        deadline = datetime.now(UTC) + timedelta(days=1)
        request = self.build_call(target, TRIAL_ID, ABSTRACTS, [SAMPLES[ABSTRACTS].id], deadline)
        return [
            Example(
                "Ask your server for its state",
                self.build_state_call(target),
                'Run it from outside your network. Expect "state": "Running".',
            ),
            Example(
                "Send your server a request",
                request,
                'Expect "success": true. Its callback is checked and answered, but not stored.',
            ),
            *list_gateway_examples(target, gateway_url),
        ]

    def check(
        self, annotations: Sequence[SentAnnotation], texts: Mapping[str, ServedText], settings: Mapping[str, Any]
    ) -> list[CheckedAnnotation]:
        return check_annotations(annotations, texts, OFFSETS.read(settings))

    def find_doubts(self, annotations: Sequence[CheckedAnnotation], settings: Mapping[str, Any]) -> dict[Cause, str]:
        return find_offset_doubts(annotations, OFFSETS.read(settings))

    def build_state_call(self, target: Target) -> Call:
        return _build_call(target, "getState", {})

    def build_call(
        self, target: Target, request_id: int, provider: str, documents: Sequence[str], deadline: datetime
    ) -> Call:
        parameters = {
            "documents": [{"document_id": id, "source": SOURCES[provider]} for id in documents],
            "types": list(target.types),
            # Rounded down, so that a server that keeps to it is never late.
            "expired": deadline.astimezone(UTC).isoformat(timespec="seconds"),
            "communication_id": request_id,
        }
        return _build_call(target, "getAnnotations", parameters)

    def read_acknowledgement(self, target: Target, reply: Reply) -> None:
        _read_success(target, reply)

    def read_state(self, target: Target, reply: Reply) -> ServerState:
        message = _read_success(target, reply)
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


def _build_call(target: Target, method: str, parameters: dict[str, Any]) -> Call:
    # Keep this to one line and these fields. Some servers read only one line, and others refuse unknown fields.
    message = {
        "name": "BeCalm",
        "method": method,
        "becalm_key": target.secret,
        "custom_parameters": target.custom_parameters,
        "parameters": parameters,
    }
    return Call("POST", target.url, json.dumps(message, separators=(",", ":")).encode(), "application/json")


def _read_success(target: Target, reply: Reply) -> dict[str, Any]:
    require_http_success(target, reply)
    text = reply.body.decode("utf-8-sig", errors="replace").strip()
    if not text:
        raise ExchangeFailed(Cause.EMPTY_REPLY, f"HTTP {reply.status} with no body.")

    def detail() -> str:
        return f"HTTP {reply.status} {target.quote(text)}{suggest_protocol(target, reply.body)}"

    try:
        message = parse_json(text)
    except FormatError:
        cause = Cause.HTML_REPLY if text.startswith("<") else Cause.UNREADABLE_REPLY
        raise ExchangeFailed(cause, detail()) from None
    if not isinstance(message, dict) or not isinstance(message.get("success"), bool):
        raise ExchangeFailed(Cause.UNREADABLE_REPLY, detail())
    if not message["success"]:
        cause = Cause.UNAUTHORIZED if message.get("status") in (401, 403) else Cause.DECLINED
        raise ExchangeFailed(cause, target.quote(text))
    return message


def build_callback_path(format: str) -> str:
    return f"/api/saveAnnotations/{format}"


def list_gateway_examples(target: Target, gateway_url: str) -> list[Example]:
    def post(path: str, body: object) -> Call:
        return Call("POST", gateway_url + path, json.dumps(body).encode(), "application/json")

    sample = SAMPLES[ABSTRACTS]
    word = sample.title.split()[0]
    mention = {"document_id": sample.id, "section": "T", "init": 0, "end": len(word), "annotated_text": word}
    query = urlencode({"apikey": target.api_key, "communicationId": TRIAL_ID})
    return [
        Example(
            "Fetch a patent",
            post(PROVIDER_PATHS[PATENTS], {PATENTS: [SAMPLES[PATENTS].id]}),
            "Run this and those below on your server's machine.",
        ),
        Example(
            "Fetch an abstract",
            post(PROVIDER_PATHS[ABSTRACTS], {ABSTRACTS: [sample.id]}),
            "The abstract is in text here, and in abstractText for a patent.",
        ),
        Example(
            "Fetch from PubMed",
            Call("GET", f"{gateway_url}{PROVIDER_PATHS[PUBMED]}?db=pubmed&retmode=xml&id={SAMPLES[PUBMED].id}"),
            "Expect PubMed's XML.",
        ),
        Example(
            "Call back",
            post(f"{build_callback_path('JSON')}?{query}", [mention | {"type": "CHEMICAL"}]),
            'Expect "success": true. This communicationId is for trials: try your own body with it.',
        ),
    ]
