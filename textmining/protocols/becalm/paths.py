"""The paths that a BeCalm server calls on the gateway, with an example of each call."""

import json
from urllib.parse import urlencode

from textmining.http.messages import Call
from textmining.protocols.base import Example, Target
from textmining.protocols.becalm.errors import TRIAL_ID
from textmining.providers import ABSTRACTS, PATENTS, PUBMED, SAMPLES

PROVIDER_PATHS = {
    PATENTS: "/patentserver/json",
    ABSTRACTS: "/abstractserver/json",
    PUBMED: "/entrez/eutils/efetch.fcgi",
}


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
