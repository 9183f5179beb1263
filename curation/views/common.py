"""Look-ups, redirects and a general form page that the curation views share."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from challenges.access import SignedInRequest
from common.form_errors import show_errors_on
from curation import jobs
from curation.access import projects_managed_by
from curation.models import Project, ProjectJob, Round

JOBS_SHOWN = 8


def get_managed_project(request: SignedInRequest, project_id: int) -> Project:
    return get_object_or_404(projects_managed_by(request.user), pk=project_id)


def get_round_or_404(projects: QuerySet[Project], project_id: int, number: int) -> Round:
    return get_object_or_404(get_object_or_404(projects, pk=project_id).rounds, number=number)


def redirect_to_project(project: Project) -> HttpResponse:
    return redirect("curation-project", project.pk)


def redirect_to_round(round: Round) -> HttpResponse:
    return redirect("curation-round", round.project_id, round.number)


def handle_form(
    request: SignedInRequest, form: forms.BaseForm, save: Callable[[dict[str, Any]], HttpResponse], **context: Any
) -> HttpResponse:
    """`context` has the page's `title` and the button's `verb`, and may have `project`, `lead` and `delete`."""
    if form.is_valid():
        with show_errors_on(form):
            return save(form.cleaned_data)
    return render(request, "curation/form.html", context | {"form": form})


def build_jobs_context(of: QuerySet[ProjectJob], is_manager: bool) -> dict[str, Any]:
    """Only managers see the jobs' reports, which quote annotations. Every user's page refreshes while a job runs."""
    latest = of.select_related("round").order_by("-pk")[:JOBS_SHOWN] if is_manager else ()
    return {
        "jobs": [(job, jobs.can_retry(job)) for job in latest],
        "busy": of.filter(state__in=ProjectJob.UNFINISHED).exists(),
        "is_manager": is_manager,
    }
