"""The pages that start, show, close, adjudicate and export a round."""

from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST, require_safe

from challenges.access import SignedInRequest
from challenges.audit import on_page
from common.form_errors import refusals_as_messages, submitted
from curation import access
from curation.forms import RoundForm
from curation.output import exports
from curation.projects import sources
from curation.rounds import control
from curation.rounds.votes import VOTES
from curation.views.common import activity, form_page, managed, round_in, to_project, to_round
from textmining.files.format import DEFAULT_FORMAT


def new_round(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = managed(request, project_id)
    form = RoundForm(submitted(request), initial=request.GET.dict())
    start: Any = form.fields["start"]
    start.choices = [("", "Nothing"), *((each.key, each.title) for each in sources.starts_for(request.user, project))]
    return form_page(
        request,
        form,
        lambda values: to_round(control.start_round(project, on_page(request.user), **values)),
        project=project,
        title="Start a round",
        lead="Each annotator works alone, on a copy of what the round starts from.",
        verb="Start the round",
    )


def round_page(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = round_in(access.projects_visible_to(request.user), project_id, round_number)
    project, workspaces = round.project, control.progress_of(request.user, round)
    classes = list(project.classes.all())
    own = set(access.workspaces_owned_by(request.user).filter(round=round).values_list("pk", flat=True))
    context = activity(round.jobs.all(), access.manages(request.user, project)) | {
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
    round = round_in(access.projects_managed_by(request.user), project_id, round_number)
    with refusals_as_messages(request):
        control.close_round(round, on_page(request.user))
    return to_round(round)


@require_POST
def discard_round(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = round_in(access.projects_managed_by(request.user), project_id, round_number)
    with refusals_as_messages(request):
        control.discard_round(round, on_page(request.user))
    return to_project(round.project)


@require_POST
def adjudicate(request: SignedInRequest, project_id: int, round_number: int) -> HttpResponse:
    round = round_in(access.projects_managed_by(request.user), project_id, round_number)
    with refusals_as_messages(request):
        round = control.adjudicate(round, on_page(request.user), request.POST.get("vote", "majority"))
    return to_round(round)


@require_safe
def export(request: SignedInRequest, workspace_id: int) -> HttpResponseBase:
    workspace = get_object_or_404(access.workspaces_visible_to(request.user), pk=workspace_id)
    with refusals_as_messages(request):
        return exports.export(workspace, request.GET.get("format", DEFAULT_FORMAT))
    return to_round(workspace.round)


@require_safe
def suggestions(request: SignedInRequest, workspace_id: int) -> HttpResponseBase:
    return exports.suggestions_file(get_object_or_404(access.workspaces_visible_to(request.user), pk=workspace_id))
