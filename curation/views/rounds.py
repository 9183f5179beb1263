"""The pages that start, show, close and adjudicate a round, and that compare its annotators."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from common.form_errors import get_post_data, show_errors_on, show_outcome
from curation import access
from curation.forms import ComparisonForm, RoundForm
from curation.models import Project, Round
from curation.output import exports
from curation.projects import sources
from curation.rounds import agreement, control
from curation.rounds.adjudication import VOTES
from curation.views.projects import build_jobs_context, get_managed_project, redirect_to_project, render_form

DOCUMENTS_PER_PAGE = 5


def get_round_or_404(projects: QuerySet[Project], project_id: int, number: int) -> Round:
    return get_object_or_404(get_object_or_404(projects, pk=project_id).rounds, number=number)


def redirect_to_round(round: Round) -> HttpResponse:
    return redirect("curation-round", round.project_id, round.number)


def new_round(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    form = RoundForm(get_post_data(request), initial=request.GET.dict())
    start: Any = form.fields["start"]
    offered = sources.list_round_sources(request.user, project)
    start.choices = [("", "Nothing"), *((each.key, each.title) for each in offered)]
    if form.is_valid():
        with show_errors_on(form):
            return redirect_to_round(control.start_round(project, page_actor(request.user), **form.cleaned_data))
    lead = "Each annotator works alone, on a copy of what the round starts from."
    return render_form(request, project, form, title="Start a round", lead=lead, verb="Start the round")


def round_page(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_visible_to(request.user), project_id, round_number)
    project, workspaces = round.project, control.list_workspaces(request.user, round)
    classes = list(project.classes.all())
    own = set(access.workspaces_owned_by(request.user).filter(round=round).values_list("pk", flat=True))
    context = build_jobs_context(round.jobs.all(), access.is_manager_of(request.user, project)) | {
        "project": project,
        "round": round,
        "classes": classes,
        "rows": [
            (each, each.pk in own, [(kind.name, each.counts.get(kind.pk, 0)) for kind in classes])
            for each in workspaces
        ],
        "hidden": round.workspaces.count() - len(workspaces),
        "formats": exports.FORMATS,
        "votes": VOTES,
        "under_way": project.rounds.exclude(state="closed").first(),
    }
    return render(request, "curation/round.html", context)


@require_POST
def close_round(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_managed_by(request.user), project_id, round_number)
    with show_outcome(request):
        control.close_round(round, page_actor(request.user))
    return redirect_to_round(round)


@require_POST
def discard_round(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_managed_by(request.user), project_id, round_number)
    with show_outcome(request):
        control.discard_round(round, page_actor(request.user))
    return redirect_to_project(round.project)


@require_POST
def adjudicate(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_managed_by(request.user), project_id, round_number)
    with show_outcome(request):
        round = control.adjudicate(round, page_actor(request.user), request.POST.get("vote", "majority"))
    return redirect_to_round(round)


def _build_choice_field(label: str, choices: list[tuple[Any, str]], required: bool = False) -> forms.Field:
    return forms.TypedChoiceField(label=label, choices=choices, coerce=int, empty_value=None, required=required)


def agreement_page(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_visible_to(request.user), project_id, round_number)
    others = [(each.number, each.name) for each in round.project.rounds.exclude(pk=round.pk)]
    form = ComparisonForm(request.GET)
    form.fields = {"against": _build_choice_field("Compare", [("", "its annotators"), *others]), **form.fields}
    found = agreement.compare_round(request.user, round, **form.cleaned_data) if form.is_valid() else []
    context = {"project": round.project, "round": round, "form": form, "comparisons": found}
    return render(request, "curation/agreement.html", context)


def disagreements_page(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_object_or_404(access.projects_visible_to(request.user), pk=project_id)
    visible = access.workspaces_visible_to(request.user).filter(round__project=project)
    workspaces = list(visible.select_related("round", "annotator").order_by("-round__number", "pk"))
    choices = [(each.pk, f"{each.round.name}: {each.name}") for each in workspaces]
    query = request.GET.copy()
    for name, each in zip(("first", "second"), workspaces, strict=False):
        query.setdefault(name, str(each.pk))
    form = ComparisonForm(query)
    form.fields = {
        "first": _build_choice_field("Left", choices, required=True),
        "second": _build_choice_field("Right", choices, required=True),
        "class_id": _build_choice_field("Class", [("", "any"), *project.classes.values_list("pk", "name")]),
        **form.fields,
    }
    context: dict[str, Any] = {"project": project, "form": form if len(workspaces) > 1 else None}
    if len(workspaces) > 1 and form.is_valid():
        class_id = form.cleaned_data.pop("class_id")
        comparison = agreement.compare_workspaces(request.user, project, **form.cleaned_data)
        pages = Paginator(comparison.list_differing_positions(class_id), DOCUMENTS_PER_PAGE)
        page = pages.get_page(request.GET.get("page"))
        adjudications = access.workspaces_owned_by(request.user).filter(annotator=None, writable=True)
        context |= {
            "comparison": comparison,
            "page": page,
            "found": agreement.list_disagreements(comparison, list(page)),
            "adjudication": adjudications.filter(round__project=project).first(),
        }
    return render(request, "curation/disagreements.html", context)
