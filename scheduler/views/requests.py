"""The pages for the incident log, a server's requests, one request, and Ping."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST
from django_filters import FilterSet

from challenges.access import SignedInRequest, challenges_visible_to, open_challenge
from challenges.rate_limits import RateLimited
from common.downloads import build_download
from common.form_errors import show_errors_on, show_outcome
from common.keyset_pages import MAX_SEARCHED, KeysetPage, get_page
from scheduler.access import incidents_visible_to, open_request, requests_visible_to
from scheduler.filters import IncidentFilter, RequestFilter
from scheduler.probes import pings, resends
from scheduler.results.request_details import RequestDetails, draw_document, group_by_document
from scheduler.transports.base import get_transport
from servers.access import entries_visible_to, open_entry
from textmining.providers import ABSTRACTS, PROVIDERS

DOCUMENTS_A_PAGE = 10


def _build_list_context(filters: FilterSet, time_field: str, among: QuerySet[Any] | None = None) -> dict[str, Any]:
    page = KeysetPage([], None)
    for name in ("since", "until"):
        filters.form.fields[name].label = f"{filters.form.fields[name].label} ({timezone.get_current_timezone_name()})"
    if filters.is_valid():
        with show_errors_on(filters.form):
            page = get_page(filters.qs, time_field, filters.data.get("cursor", ""), among=among)
    return {"form": filters.form, "page": page, "filtered": filters.form.has_changed()}


def incident_log(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_visible_to(request.user), slug)
    entries = entries_visible_to(request.user).filter(challenge=challenge).order_by("server__name")
    filters = IncidentFilter(request.GET, incidents_visible_to(request.user).filter(entry__challenge=challenge))
    filters.form.fields["server"].widget.choices = [("", "All"), *entries.values_list("pk", "server__name")]
    context = {"challenge": challenge} | _build_list_context(filters, "last_at")
    return render(request, "scheduler/incident_log.html", context)


def request_list(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    entry = open_entry(request.user, slug, entry_id)
    filters = RequestFilter(request.GET, requests_visible_to(request.user).filter(entry=entry))
    context: dict[str, Any] = {"challenge": entry.challenge, "entry": entry, "searched": MAX_SEARCHED}
    context |= _build_list_context(filters, "planned_at", filters.searched())
    return render(request, "scheduler/requests.html", context)


def ping(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    """Render the Ping panel of the server's page."""
    entry, refusal = open_entry(request.user, slug, entry_id), ""
    if request.method == "POST":
        provider = request.POST.get("provider", ABSTRACTS)
        try:
            pings.start_ping(entry, provider if provider in PROVIDERS else ABSTRACTS, request.POST.get("text", ""))
        except RateLimited as error:
            refusal = str(error)
        except ValidationError as error:
            refusal = error.messages[0]
    latest = entry.pings.select_related("request__version").order_by("pk").last()
    steps = pings.list_ping_steps(latest) if latest else []
    diagnosis = pings.diagnose(latest, steps) if latest else None
    context = {
        "challenge": entry.challenge,
        "entry": entry,
        "ping": latest,
        "steps": steps,
        "diagnosis": diagnosis,
        "under_way": pings.is_under_way(steps) or (diagnosis and diagnosis.code == "waiting"),
        "is_new": request.headers.get("HX-Trigger") == "steps",
        "refusal": refusal,
        "text": request.POST.get("text", ""),
        "limit": pings.PINGS,
        "providers": PROVIDERS if get_transport(entry.server.current_version().protocol).fetches_texts else {},
        "chosen": latest.request.provider if latest else ABSTRACTS,
    }
    return render(request, "scheduler/ping.html", context)


def request_detail(request: SignedInRequest, slug: str, request_id: int) -> HttpResponse:
    details = RequestDetails(open_request(request.user, slug, request_id), request.user)
    documents = [] if details.annotations is None else group_by_document(details.texts, details.annotations)
    page = Paginator(documents, DOCUMENTS_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "challenge": details.entry.challenge,
        "sent": details.request,
        "details": details,
        "page": page,
        "documents": [draw_document(text, found, details.request.version.mapped_types) for text, found in page],
        "limit": resends.RESENDS,
    }
    return render(request, "scheduler/request.html", context)


@require_POST
def resend(request: SignedInRequest, slug: str, request_id: int) -> HttpResponse:
    shown = open_request(request.user, slug, request_id)
    with show_outcome(request):
        shown = resends.resend(shown)
    return redirect("request", slug, shown.pk)


def download_body(details: RequestDetails, response_id: int) -> HttpResponse:
    response = next((each for each in details.responses if each.pk == response_id), None)
    if response is None or response.raw_removed_at:
        raise Http404
    filename = f"response-{details.request.pk}-{response_id}.txt"
    return build_download(details.body_of(response), filename, "application/octet-stream")


def response_body(request: SignedInRequest, slug: str, request_id: int, response_id: int) -> HttpResponse:
    return download_body(RequestDetails(open_request(request.user, slug, request_id), request.user), response_id)
