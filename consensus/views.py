"""The pages that start, show, download and delete annotation queries and silver corpora."""

from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HTMX_STOP_POLLING

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from challenges.rate_limits import RateLimited
from common.form_errors import get_post_data, show_errors_on, show_outcome
from consensus import downloads, highlights, limits
from consensus.access import get_visible_comparison, queries_visible_to, silver_visible_to
from consensus.answers import ANSWERED, QueryResult
from consensus.available_servers import list_available_servers
from consensus.forms import SOURCES, AnnotateForm, BudgetForm, RuleForm, SilverForm
from consensus.models import Silver
from consensus.queries import discard, start_query
from consensus.silver import control
from consensus.texts import get_open_dataset
from textmining.consensus.comparison import SystemSet
from textmining.consensus.files import describe_provenance
from textmining.consensus.merge import METHODS, UNMEASURED_WEIGHT, WEIGHTED, VotingRule, type_key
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
    preselected = {name: request.GET.getlist(name) for name in ("servers", "types")}
    text = EXAMPLE if "example" in request.GET else ""
    form = AnnotateForm(get_post_data(request), user, list_available_servers(), preselected | {"text": text})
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
def download_query(request: SignedInRequest, inquiry_id: int) -> HttpResponse:
    result, form = _load_result(request, inquiry_id)
    if not form.errors:
        with show_outcome(request):
            format, server = request.GET.get("to", DEFAULT_FORMAT), request.GET.get("server", "")
            return downloads.download_query(result, format, server)
    return redirect("inquiry", inquiry_id)


@require_POST
def delete_query(request: SignedInRequest, inquiry_id: int) -> HttpResponse:
    discard(get_object_or_404(queries_visible_to(request.user), pk=inquiry_id))
    messages.success(request, "The text and its annotations are deleted here. We cannot recall it from the servers.")
    return redirect("annotate")


@require_http_methods(["GET", "POST"])
def silver_corpora(request: SignedInRequest) -> HttpResponse:
    user = request.user
    form = SilverForm(get_post_data(request), user, [each for each in list_available_servers() if each.votes])
    if form.is_valid():
        with show_errors_on(form):
            values = form.cleaned_data
            choice = get_open_dataset(user, values["corpus"]), values["servers"], values["types"]
            started = control.start_silver(user, *choice, form.build_rule(), values["size"], values["batch"])
            return redirect("silver", started.pk)
    page = Paginator(silver_visible_to(user).defer("comparison").order_by("-pk"), 20).get_page(request.GET.get("page"))
    return render(request, "consensus/silver_corpora.html", {"form": form, "page": page, "limits": limits})


def _get_silver_or_404(request: SignedInRequest, silver_id: int) -> Silver:
    return get_object_or_404(silver_visible_to(request.user), pk=silver_id)


def _build_option_url(silver: Silver, option: SystemSet) -> str:
    server_ids = silver.voters.filter(name__in=option.systems).values_list("version__server", flat=True)
    return build_annotate_url(server_ids, silver.types, VotingRule(option.method, boundaries=silver.boundaries))


@require_GET
def silver_page(request: SignedInRequest, silver_id: int) -> HttpResponse:
    found, form = _get_silver_or_404(request, silver_id), BudgetForm(request.GET, label_suffix="")
    comparison = get_visible_comparison(request.user, found)
    budget = form.cleaned_data["budget"] if form.is_valid() else None
    recommended = comparison.recommend(budget) if comparison else None
    types = sorted(found.summary.get("mentions", ()))
    context = {
        "silver": found,
        "voters": found.voters.order_by("pk"),
        "note": found.provenance and describe_provenance(found.provenance),
        "mentions": sum(found.summary.get("mentions", {}).values()),
        "comparison": comparison,
        "form": form,
        "budget": budget,
        "recommended": recommended,
        "as_recommended": recommended and _build_option_url(found, recommended),
        "options": [(each, METHODS[each.method]) for each in comparison.options] if comparison else [],
        "formats": [each for each in downloads.FORMATS if each not in (downloads.LEXICON, downloads.COOCCURRENCES)],
        "pairs": [(first, second) for index, first in enumerate(types) for second in types[index:]],
        "limits": limits,
    }
    return render_live_page(request, "consensus/silver.html", context, found.unfinished)


@require_GET
def download_silver(request: SignedInRequest, silver_id: int) -> HttpResponse:
    found = _get_silver_or_404(request, silver_id)
    with show_outcome(request):
        format, pair = request.GET.get("to", DEFAULT_FORMAT), request.GET.get("pair", "")
        return downloads.download_silver(request.user, found, format, pair)
    return redirect("silver", silver_id)


@require_POST
def stop_silver(request: SignedInRequest, silver_id: int) -> HttpResponse:
    control.stop(_get_silver_or_404(request, silver_id))
    messages.success(request, "No more documents are sent. The answers so far are being merged.")
    return redirect("silver", silver_id)


@require_POST
def delete_silver(request: SignedInRequest, silver_id: int) -> HttpResponse:
    control.discard(found := _get_silver_or_404(request, silver_id), page_actor(request.user))
    messages.success(request, f"{found.title} is deleted.")
    return redirect("silver-corpora")
