"""The pages that start, show, close, adjudicate and export a round."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST, require_safe

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from common.form_errors import get_post_data, show_errors_as_messages
from curation import access
from curation.forms import RoundForm
from curation.output import exports
from curation.projects import sources
from curation.rounds import control
from curation.rounds.votes import VOTES
from curation.views.common import (
    build_jobs_context,
    get_managed_project,
    get_round_or_404,
    handle_form,
    redirect_to_project,
    redirect_to_round,
)
from textmining.files.format import DEFAULT_FORMAT


def new_round(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    form = RoundForm(get_post_data(request), initial=request.GET.dict())
    start: Any = form.fields["start"]
    start.choices = [
        ("", "Nothing"),
        *((each.key, each.title) for each in sources.list_round_sources(request.user, project)),
    ]
    return handle_form(
        request,
        form,
        lambda values: redirect_to_round(control.start_round(project, page_actor(request.user), **values)),
        project=project,
        title="Start a round",
        lead="Each annotator works alone, on a copy of what the round starts from.",
        verb="Start the round",
    )


def round_page(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_visible_to(request.user), project_id, round_number)
    project, workspaces = round.project, control.list_workspaces(request.user, round)
    classes = list(project.classes.all())
    own = set(access.workspaces_owned_by(request.user).filter(round=round).values_list("pk", flat=True))
    context = build_jobs_context(round.jobs.all(), access.is_manager_of(request.user, project)) | {
        "project": project,
        "round": round,
        "classes": classes,
        "rows": [(each, each.pk in own, [(x.name, each.counts.get(x.pk, 0)) for x in classes]) for each in workspaces],
        "hidden": round.workspaces.count() - len(workspaces),
        "formats": exports.FORMATS,
        "votes": VOTES,
        "under_way": project.rounds.exclude(state="closed").first(),
    }
    return render(request, "curation/round.html", context)


@require_POST
def close_round(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_managed_by(request.user), project_id, round_number)
    with show_errors_as_messages(request):
        control.close_round(round, page_actor(request.user))
    return redirect_to_round(round)


@require_POST
def discard_round(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_managed_by(request.user), project_id, round_number)
    with show_errors_as_messages(request):
        control.discard_round(round, page_actor(request.user))
    return redirect_to_project(round.project)


@require_POST
def adjudicate(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = get_round_or_404(access.projects_managed_by(request.user), project_id, round_number)
    with show_errors_as_messages(request):
        round = control.adjudicate(round, page_actor(request.user), request.POST.get("vote", "majority"))
    return redirect_to_round(round)


@require_safe
def export(request: SignedInRequest, workspace_id: int) -> HttpResponseBase:
    workspace = get_object_or_404(access.workspaces_visible_to(request.user), pk=workspace_id)
    with show_errors_as_messages(request):
        return exports.export(workspace, request.GET.get("format", DEFAULT_FORMAT))
    return redirect_to_round(workspace.round)


@require_safe
def suggestions(request: SignedInRequest, workspace_id: int) -> HttpResponseBase:
    return exports.export_suggestions(get_object_or_404(access.workspaces_visible_to(request.user), pk=workspace_id))
