"""A fake of NCBI's E-utilities for the demo, which serves the sample's texts under made-up PMIDs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from starlette.applications import Starlette

from metaserver.demo import SAMPLE_DIR
from metaserver.demo.threaded_server import serve_in_thread
from textmining.files.corpus import load_corpus
from textmining.protocols.becalm.provider_routes import build_provider_routes
from textmining.providers import ServedText, build_served_text


def load_records() -> dict[str, ServedText]:
    documents = load_corpus(SAMPLE_DIR / "pubmed.pubtator").documents
    return {each.id: build_served_text(each.id, each.sections) for each in documents}


@contextmanager
def serve_fake_pubmed() -> Iterator[str]:
    """Yields the value for METASERVER_EUTILS_URL."""
    held = load_records()

    async def fetch(provider: str, ids: Sequence[str], caller: str) -> list[ServedText]:
        return [held[id] for id in ids if id in held]

    with serve_in_thread(Starlette(routes=build_provider_routes(fetch))) as url:
        yield f"{url}/entrez/eutils"
