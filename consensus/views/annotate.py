"""The Annotate page, and the page that shows an annotation query's result."""

from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HTMX_STOP_POLLING

from challenges.access import SignedInRequest
from challenges.rate_limits import RateLimited
from common.form_errors import get_post_data, show_errors_as_messages, show_errors_on
from consensus import downloads, highlights, limits
from consensus.access import queries_visible_to
from consensus.answers import ANSWERED, QueryResult
from consensus.available_servers import list_available_servers
from consensus.forms import SOURCES, AnnotateForm, RuleForm
from consensus.queries import discard, start_query
from textmining.consensus.ballots import METHODS, UNMEASURED_WEIGHT, WEIGHTED, VotingRule
from textmining.consensus.merge import type_key
from textmining.files.format import DEFAULT_FORMAT

EXAMPLE = (
    "Cisplatin and nephrotoxicity in patients with lung cancer\n"
    "Cisplatin remains a first choice in non-small cell lung cancer, but nephrotoxicity limits its dose. In mice, "
    "metformin lowered TNF and IL-6 in the kidney and prevented acute kidney injury, whereas aspirin and ibuprofen "
    "did not. Patients with type 2 diabetes or hypertension reported more nausea, and tumours with a mutated EGFR or "
    "TP53 responded less."
)
RECENT = 8


def render_live_page(request: SignedInRequest, template: str, context: dict[str, Any], is_open: bool) -> HttpResponse:
    """Render a page that refreshes itself, and tell it to stop once the work has ended."""
    status = HTMX_STOP_POLLING if request.headers.get("HX-Request") and not is_open else 200
    return render(request, template, context | {"is_live": is_open or status != 200}, status=status)


def build_annotate_url(server_ids: Iterable[int], types: Iterable[str], rule: VotingRule) -> str:
    """Return the address of the Annotate page with these servers, types and rule chosen."""
    chosen = {"servers": [*server_ids], "types": [*types], "method": rule.method, "boundaries": rule.boundaries}
    return reverse("annotate", query=chosen | {"min_votes": rule.min_votes or ""})


@require_http_methods(["GET", "POST"])
def annotate(request: SignedInRequest) -> HttpResponse:
    user, status = request.user, 200
    ticked = {name: request.GET.getlist(name) for name in ("servers", "types")}
    text = EXAMPLE if "example" in request.GET else ""
    form = AnnotateForm(get_post_data(request), user, list_available_servers(), ticked | {"text": text})
    if form.is_valid():
        try:
            with show_errors_on(form):
                values = form.cleaned_data
                query = start_query(user, lambda: form.read(user), values["servers"], values["types"])
                rule = {name: request.GET[name] for name in RuleForm.base_fields if request.GET.get(name)}
                return redirect(reverse("inquiry", args=[query.pk], query=rule))
        except RateLimited as refusal:  # Show it on the form, which keeps the pasted text.
            form.add_error(None, str(refusal))
            status = 429
    recent = queries_visible_to(user).prefetch_related("texts__document").order_by("-pk")[:RECENT]
    context = {"form": form, "sources": SOURCES, "recent": recent, "limits": limits}
    return render(request, "consensus/annotate.html", context, status=status)


def _load_result(request: SignedInRequest, inquiry_id: int) -> tuple[QueryResult, RuleForm]:
    query = get_object_or_404(queries_visible_to(request.user), pk=inquiry_id)
    form = RuleForm(request.GET, label_suffix="")
    form.full_clean()
    return QueryResult(query, request.user, form.build_rule()), form


@require_GET
def query_page(request: SignedInRequest, inquiry_id: int) -> HttpResponse:
    result, form = _load_result(request, inquiry_id)
    types, colours = result.query.types, highlights.assign_type_colours(result.query.types)
    documents = [highlights.highlight_document(result, document) for document in result.documents]
    drawn = {entity.highlight.merged.type for each in documents for entity in each.kept}
    weights = {
        system.name: [(name, system.weights.get(type_key(name))) for name in system.types or ()]
        for system in (result.systems if result.rule.method == WEIGHTED else ())
    }
    context = {
        "result": result,
        "query": result.query,
        "form": form,
        "methods": METHODS,
        "servers": list(zip(result.answers, highlights.list_server_styles(result), strict=True)),
        "answered": [each for each in result.answers if each.state == ANSWERED],
        "types": [(name, colours[type_key(name)]) for name in types if name in drawn],
        "documents": documents,
        "weights": weights,
        "lacks_weights": weights and not any(system.weights for system in result.systems),
        "another": build_annotate_url([each.version.server_id for each in result.answers], types, result.rule),
        "unmeasured": UNMEASURED_WEIGHT,
        "formats": downloads.FORMATS,
        "limits": limits,
    }
    return render_live_page(request, "consensus/query.html", context, result.is_open)


@require_GET
def download(request: SignedInRequest, inquiry_id: int) -> HttpResponse:
    result, form = _load_result(request, inquiry_id)
    if not form.errors:
        with show_errors_as_messages(request):
            return downloads.download_query(
                result, request.GET.get("to", DEFAULT_FORMAT), request.GET.get("server", "")
            )
    return redirect("inquiry", inquiry_id)


@require_POST
def delete(request: SignedInRequest, inquiry_id: int) -> HttpResponse:
    discard(get_object_or_404(queries_visible_to(request.user), pk=inquiry_id))
    messages.success(request, "The text and its annotations are deleted here. We cannot recall it from the servers.")
    return redirect("annotate")
