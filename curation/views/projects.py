"""The pages that list, create and show projects, change their settings and add their corpus."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from challenges.access import SignedInRequest
from challenges.audit import on_page
from challenges.repeated_posts import refuse_repeats
from common.form_errors import refusals_as_messages, refusals_on, submitted
from common.uploads import is_too_large
from curation import access, jobs
from curation.forms import CorpusForm, ProjectForm
from curation.models import Project, Round
from curation.projects import corpus, deletion, members, setup, sources
from curation.views.common import activity, form_page, managed, to_project


def project_list(request: SignedInRequest) -> HttpResponse:
    visible = access.projects_visible_to(request.user).defer("guidelines").order_by("-pk").prefetch_related("rounds")
    context = {"projects": visible, "may_create": access.may_create_projects(request.user)}
    return render(request, "curation/projects.html", context)


def new_project(request: SignedInRequest) -> HttpResponse:
    if not access.may_create_projects(request.user):
        raise PermissionDenied
    return form_page(
        request,
        ProjectForm(submitted(request)),
        lambda values: to_project(setup.create_project(values, request.user)),
        title="A new curation project",
        lead="Its corpus, classes and annotators come next.",
        verb="Create the project",
    )


def project_page(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_object_or_404(access.projects_visible_to(request.user), pk=project_id)
    is_manager = access.manages(request.user, project)
    own = {each.round_id: each for each in access.workspaces_owned_by(request.user).filter(round__project=project)}
    rounds = list(project.rounds.select_related("adjudicates").order_by("-number"))
    context = activity(project.jobs.all(), is_manager) | {
        "project": project,
        "rounds": [(each, own.get(each.pk)) for each in rounds],
        "all_closed": all(each.state == Round.State.CLOSED for each in rounds),
        "has_annotators": project.annotators.filter(active=True).exists(),
        "annotators": project.annotators.select_related("invitation") if is_manager else (),
        "locked_out": members.locked_out(project) if is_manager else (),
    }
    return render(request, "curation/project.html", context)


def project_settings(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = managed(request, project_id)
    if "delete" in request.POST:
        deletion.delete_project(project, on_page(request.user))
        messages.success(request, f"{project.name} is deleted.")
        return redirect("curation-projects")
    return form_page(
        request,
        ProjectForm(submitted(request), instance=Project.objects.get(pk=project.pk)),
        lambda values: to_project(setup.update_project(project, values)),
        project=project,
        title="Settings",
        lead="A rule can be relaxed at any time, and made stricter between rounds. Closed rounds stay as they are.",
        verb="Save",
        delete="Delete the project, with every round's annotations? Gold that it published stays.",
    )


@csrf_exempt  # The token is checked after the length, because finding it reads the whole body.
def add_corpus(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = managed(request, project_id)
    if is_too_large(request):
        return render(request, "organizer/too_large.html", {"refusal": corpus.too_large()}, status=413)
    return _corpus_page(request, project)


@csrf_protect
@refuse_repeats
def _corpus_page(request: SignedInRequest, project: Project) -> HttpResponse:
    form = CorpusForm(submitted(request), request.FILES or None)
    stored: Any = form.fields["source"]
    stored.choices = [("", "none"), *((each.key, each.title) for each in sources.corpora_for(request.user))]
    if form.is_valid():
        with refusals_on(form):
            corpus.add_corpus(project, on_page(request.user), **form.cleaned_data)
            response = to_project(project)
            return HttpResponseClientRedirect(response["Location"]) if request.headers.get("HX-Request") else response
    context = {"project": project, "form": form, "max_bytes": settings.MAX_UPLOAD_BYTES, "limit": corpus.too_large()}
    return render(request, "curation/corpus.html", context)


@require_POST
def retry_job(request: SignedInRequest, project_id: int, job_id: int) -> HttpResponse:
    job = get_object_or_404(managed(request, project_id).jobs, pk=job_id)
    with refusals_as_messages(request):
        jobs.retry(job, on_page(request.user))
    return to_project(job.project)
