"""The pages that show the agreement and the disagreements between annotators."""

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from challenges.access import SignedInRequest
from curation import access
from curation.forms import ComparisonForm
from curation.rounds import agreement, disagreements
from curation.views.common import get_round_or_404

DOCUMENTS_PER_PAGE = 5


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
    asked = request.GET.copy()
    for name, each in zip(("first", "second"), workspaces, strict=False):
        asked.setdefault(name, str(each.pk))
    form = ComparisonForm(asked)
    form.fields = {
        "first": _build_choice_field("Left", choices, required=True),
        "second": _build_choice_field("Right", choices, required=True),
        "class_id": _build_choice_field("Class", [("", "any"), *project.classes.values_list("pk", "name")]),
        **form.fields,
    }
    context: dict[str, Any] = {"project": project, "form": form if len(workspaces) > 1 else None}
    if len(workspaces) > 1 and form.is_valid():
        class_id = form.cleaned_data.pop("class_id")
        comparison = disagreements.compare_workspaces(request.user, project, **form.cleaned_data)
        page = Paginator(comparison.list_differing_positions(class_id), DOCUMENTS_PER_PAGE).get_page(
            request.GET.get("page")
        )
        adjudications = access.workspaces_owned_by(request.user).filter(annotator=None, writable=True)
        context |= {
            "comparison": comparison,
            "page": page,
            "found": disagreements.list_disagreements(comparison, list(page), form.cleaned_data["with_fields"]),
            "adjudication": adjudications.filter(round__project=project).first(),
        }
    return render(request, "curation/disagreements.html", context)
