"""The document providers' routes, in every form that real servers use."""

import re
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from documents import providers
from documents.formats.model import FormatError
from documents.formats.syntax import decode, parse_json
from documents.providers import ABSTRACTS, PATENTS, PUBMED, ServedText
from scheduler.gateway.catalogue import Catalogue

MAX_QUERY_BYTES = 256 * 1024
MAX_IDS = 2000
_PREFIXES = {"/patentserver": PATENTS, "/abstractserver": ABSTRACTS}


async def read_at_most(request: Request, limit: int) -> bytes | None:
    """The raw body, whatever its content type says; None if it passes the limit."""
    if int(request.headers.get("Content-Length", 0)) > limit:
        return None
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            return None
    return b"".join(chunks)


async def _query_body(request: Request) -> bytes:
    if (body := await read_at_most(request, MAX_QUERY_BYTES)) is None:
        raise HTTPException(413, f"The body may take {MAX_QUERY_BYTES:,} bytes at most.")
    return body


class Provider:
    def __init__(self, name: str, catalogue: Catalogue) -> None:
        self._name, self._catalogue = name, catalogue

    async def one(self, request: Request) -> Response:
        if not (texts := await self._texts([request.path_params["id"]])):
            raise HTTPException(404, "No such document is being served.")
        return Response(providers.as_json_object(self._name, texts[0]), media_type="application/json")

    async def json(self, request: Request) -> Response:
        return Response(providers.as_json(self._name, await self._listed(request)), media_type="application/json")

    async def tsv(self, request: Request) -> Response:
        return Response(providers.as_tsv(await self._listed(request)), media_type="text/tab-separated-values")

    async def efetch(self, request: Request) -> Response:
        form = parse_qsl((await _query_body(request)).decode(errors="replace"))
        pairs = [(name.lower(), value) for name, value in (*request.query_params.multi_items(), *form)]
        options = {name: value.lower() for name, value in pairs}
        if options.get("db", "pubmed") != "pubmed":
            raise HTTPException(400, "Only db=pubmed is served.")
        if not (ids := [id for name, value in pairs if name == "id" for id in re.findall(r"[^,\s]+", value)]):
            raise HTTPException(400, "Name the documents in id, separated by commas.")
        texts = await self._texts(ids)
        if options.get("rettype") == "medline" and options.get("retmode") != "xml":
            return Response(providers.as_medline(texts), media_type="text/plain")
        return Response(providers.as_pubmed_xml(texts), media_type="text/xml")

    async def _listed(self, request: Request) -> list[ServedText]:
        try:
            message = parse_json(decode(await _query_body(request)))
        except FormatError as error:
            raise HTTPException(400, str(error)) from None
        ids = message.get(self._name) if isinstance(message, dict) else None
        if not isinstance(ids, list) or not all(isinstance(id, str | int) for id in ids):
            raise HTTPException(400, f'Send {{"{self._name}": ["id", ...]}}.')
        return await self._texts([str(id).strip() for id in ids])

    async def _texts(self, ids: list[str]) -> list[ServedText]:
        if len(ids) > MAX_IDS:
            raise HTTPException(413, f"Ask for {MAX_IDS:,} documents at most.")
        return await self._catalogue.texts(self._name, list(dict.fromkeys(ids)))


def routes(catalogue: Catalogue) -> list[Route]:
    found = [Route("/entrez/eutils/efetch.fcgi", Provider(PUBMED, catalogue).efetch, methods=["GET", "POST"])]
    for prefix, name in _PREFIXES.items():
        provider = Provider(name, catalogue)
        for slash in ("", "/"):
            found += [
                Route(f"{prefix}/json{slash}", provider.json, methods=["POST"]),
                Route(f"{prefix}/tsv{slash}", provider.tsv, methods=["POST"]),
                Route(f"{prefix}/json/{{id}}{slash}", provider.one),
            ]
    return found
