"""Serves web applications, such as a fake PubMed, from threads of the demo, which start faster than processes."""

import threading
from collections.abc import Sequence

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request

from metaserver.demo import SAMPLE_DIR
from metaserver.startup import listen
from textmining.files.corpus import load_corpus
from textmining.protocols.becalm.provider_routes import build_provider_routes
from textmining.providers import ServedText, build_served_text


def serve_in_thread(app: Starlette) -> str:
    """Serve the application on loopback until the demo ends, and return its URL."""
    server = uvicorn.Server(uvicorn.Config(app, access_log=False, log_config=None, ws="none", lifespan="off"))
    socket = listen("127.0.0.1", 0)
    threading.Thread(target=server.run, args=[[socket]], daemon=True).start()
    return f"http://127.0.0.1:{socket.getsockname()[1]}"


def load_pubmed_records() -> dict[str, ServedText]:
    documents = load_corpus(SAMPLE_DIR / "pubmed.pubtator").documents
    return {each.id: build_served_text(each.id, each.sections) for each in documents}


def serve_fake_pubmed() -> str:
    """Serve the sample's texts under made-up PMIDs, as NCBI's E-utilities would. Return METASERVER_EUTILS_URL."""
    records = load_pubmed_records()

    async def fetch(provider: str, ids: Sequence[str], call: Request) -> list[ServedText]:
        return [records[id] for id in ids if id in records]

    return serve_in_thread(Starlette(routes=build_provider_routes(fetch))) + "/entrez/eutils"
