from django import forms
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from challenges.access import SignedInRequest, challenges_visible_to, open_challenge, organizes
from documents.providers import ABSTRACTS, PROVIDERS
from documents.queries import served_texts
from scheduler import pings
from scheduler.access import incidents_visible_to, requests_visible_to
from scheduler.annotations import annotations_of
from scheduler.models import Request, Response
from servers.access import entries_visible_to, open_entry
from servers.causes import Cause

INCIDENTS_A_PAGE = 50
SHOWN_BODY_BYTES = 20_000
SHOWN_ANNOTATIONS = 500


def incident_log(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge(challenges_visible_to(request.user), slug)
    entries = entries_visible_to(request.user).filter(challenge=challenge).order_by("server__name")
    incidents = incidents_visible_to(request.user).filter(entry__challenge=challenge)
    seen = set(incidents.order_by().values_list("cause", flat=True).distinct())
    choices: dict[str, list[tuple[object, str]]] = {
        "server": list(entries.values_list("pk", "server__name")),
        "cause": [(cause.value, cause.label) for cause in Cause if cause in seen],
    }
    form = forms.Form(request.GET, label_suffix="")
    form.fields = {
        name: forms.ChoiceField(choices=[("", "All"), *each], required=False) for name, each in choices.items()
    }
    if not form.is_valid():
        incidents = incidents.none()
    if server := form.cleaned_data.get("server"):
        incidents = incidents.filter(entry=server)
    if cause := form.cleaned_data.get("cause"):
        incidents = incidents.filter(cause=cause)
    page = Paginator(incidents, INCIDENTS_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "scheduler/incident_log.html", {"challenge": challenge, "form": form, "page": page})


def ping(request: SignedInRequest, slug: str, entry_id: int) -> HttpResponse:
    """A fragment of the server's page."""
    entry, refusal = open_entry(request.user, slug, entry_id), ""
    if request.method == "POST":
        provider = request.POST.get("provider", ABSTRACTS)
        try:
            pings.start_ping(entry, provider if provider in PROVIDERS else ABSTRACTS)
        except pings.TooManyPings as error:
            refusal = str(error)
    latest = entry.pings.select_related("request__version").order_by("pk").last()
    steps = pings.steps_of(latest) if latest else []
    context = {
        "challenge": entry.challenge,
        "entry": entry,
        "ping": latest,
        "steps": steps,
        "under_way": pings.under_way(steps),
        "refusal": refusal,
        "providers": PROVIDERS,
        "chosen": latest.request.provider if latest else ABSTRACTS,
    }
    return render(request, "scheduler/ping.html", context)


def _open_request(request: SignedInRequest, slug: str, request_id: int) -> Request:
    challenge = open_challenge(challenges_visible_to(request.user), slug)
    due = requests_visible_to(request.user).filter(planned_at__lte=timezone.now())
    return get_object_or_404(due.select_related("entry__server", "version"), entry__challenge=challenge, pk=request_id)


def request_detail(request: SignedInRequest, slug: str, request_id: int) -> HttpResponse:
    sent = _open_request(request, slug, request_id)
    assert sent.entry
    responses = list(sent.responses.order_by("pk"))
    answer = next((each for each in responses if each.verdict == Response.Verdict.ACCEPTED), None)
    annotations = annotations_of(sent, answer, served_texts(sent.provider, sent.documents)) if answer else []
    bodies = (response.body() for response in responses)
    context = {
        "challenge": sent.entry.challenge,
        "sent": sent,
        "failure": Cause(sent.failure) if sent.failure else None,
        # An unsent request's documents may still be secret.
        "documents_shown": sent.sent_at or organizes(request.user, sent.entry.challenge),
        "responses": [
            (response, body[:SHOWN_BODY_BYTES].decode(errors="replace"), len(body), len(body) > SHOWN_BODY_BYTES)
            for response, body in zip(responses, bodies, strict=True)
        ],
        "annotations": sorted(annotations, key=lambda each: not each.doubt)[:SHOWN_ANNOTATIONS],
        "unshown": max(0, len(annotations) - SHOWN_ANNOTATIONS),
    }
    return render(request, "scheduler/request.html", context)


def response_body(request: SignedInRequest, slug: str, request_id: int, response_id: int) -> HttpResponse:
    if (response := _open_request(request, slug, request_id).responses.filter(pk=response_id).first()) is None:
        raise Http404
    headers = {"Content-Disposition": f'attachment; filename="response-{request_id}-{response_id}.txt"'}
    return HttpResponse(response.body(), content_type="application/octet-stream", headers=headers)
