"""The pages that start, show, download and delete silver corpora."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from common.form_errors import get_post_data, show_errors_as_messages, show_errors_on
from consensus import downloads, limits
from consensus.access import get_visible_comparison, silver_visible_to
from consensus.available_servers import list_available_servers
from consensus.forms import BudgetForm, SilverForm
from consensus.models import Silver
from consensus.silver import deletion, requests
from consensus.texts import get_open_dataset
from consensus.views.annotate import build_annotate_url, render_live_page
from textmining.consensus.ballots import METHODS, VotingRule
from textmining.consensus.comparison import SystemSet
from textmining.consensus.files import describe_provenance
from textmining.files.format import DEFAULT_FORMAT


@require_http_methods(["GET", "POST"])
def silver_corpora(request: SignedInRequest) -> HttpResponse:
    user = request.user
    form = SilverForm(get_post_data(request), user, [each for each in list_available_servers() if each.votes])
    if form.is_valid():
        with show_errors_on(form):
            values = form.cleaned_data
            what = get_open_dataset(user, values["corpus"]), values["servers"], values["types"]
            started = requests.start_silver(user, *what, form.build_rule(), values["size"], values["batch"])
            return redirect("silver", started.pk)
    page = Paginator(silver_visible_to(user).defer("comparison").order_by("-pk"), 20).get_page(request.GET.get("page"))
    return render(request, "consensus/silver_corpora.html", {"form": form, "page": page, "limits": limits})


def _get_silver_or_404(request: SignedInRequest, silver_id: int) -> Silver:
    return get_object_or_404(silver_visible_to(request.user), pk=silver_id)


def _build_option_url(silver: Silver, option: SystemSet) -> str:
    server_ids = silver.voters.filter(name__in=option.systems).values_list("version__server", flat=True)
    return build_annotate_url(server_ids, silver.types, VotingRule(option.method, boundaries=silver.boundaries))


@require_GET
def silver(request: SignedInRequest, silver_id: int) -> HttpResponse:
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
def download(request: SignedInRequest, silver_id: int) -> HttpResponse:
    found = _get_silver_or_404(request, silver_id)
    with show_errors_as_messages(request):
        return downloads.download_silver(
            request.user, found, request.GET.get("to", DEFAULT_FORMAT), request.GET.get("pair", "")
        )
    return redirect("silver", silver_id)


@require_POST
def stop(request: SignedInRequest, silver_id: int) -> HttpResponse:
    requests.stop(_get_silver_or_404(request, silver_id))
    messages.success(request, "No more is asked. What has come is merged.")
    return redirect("silver", silver_id)


@require_POST
def delete(request: SignedInRequest, silver_id: int) -> HttpResponse:
    deletion.discard(found := _get_silver_or_404(request, silver_id), page_actor(request.user))
    messages.success(request, f"{found.title} is deleted.")
    return redirect("silver-corpora")
