from django.http import HttpResponse
from django.utils.http import content_disposition_header

_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "json": "application/json",
    "tex": "application/x-tex; charset=utf-8",
    "svg": "image/svg+xml",
    "zip": "application/zip",
}


def attachment(content: str | bytes, format: str, stem: str) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{stem}.{format}")
    return HttpResponse(content, _TYPES[format], headers={"Content-Disposition": disposition or ""})
