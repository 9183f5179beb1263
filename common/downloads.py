from collections.abc import Iterable

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "json": "application/json",
    "tex": "application/x-tex; charset=utf-8",
    "svg": "image/svg+xml",
    "zip": "application/zip",
}


def attachment(content: str | bytes, format: str, stem: str) -> HttpResponse:
    return HttpResponse(content, _TYPES[format], headers=_saved_as(format, stem))


def streamed_attachment(pieces: Iterable[str], format: str, stem: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(pieces, _TYPES[format], headers=_saved_as(format, stem))


def _saved_as(format: str, stem: str) -> dict[str, str]:
    return {"Content-Disposition": content_disposition_header(as_attachment=True, filename=f"{stem}.{format}") or ""}
