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
from challenges.audit import page_actor
from challenges.repeated_posts import refuse_repeats
from common.form_errors import get_post_data, show_errors_as_messages, show_errors_on
from common.uploads import is_too_large
from curation import access, jobs
from curation.forms import CorpusForm, ProjectForm
from curation.models import Project, Round
from curation.projects import corpus, deletion, members, setup, sources
from curation.views.common import build_jobs_context, get_managed_project, handle_form, redirect_to_project


def project_list(request: SignedInRequest) -> HttpResponse:
    visible = access.projects_visible_to(request.user).defer("guidelines").order_by("-pk").prefetch_related("rounds")
    context = {"projects": visible, "may_create": access.may_create_projects(request.user)}
    return render(request, "curation/projects.html", context)


def new_project(request: SignedInRequest) -> HttpResponse:
    if not access.may_create_projects(request.user):
        raise PermissionDenied
    return handle_form(
        request,
        ProjectForm(get_post_data(request)),
        lambda values: redirect_to_project(setup.create_project(values, request.user)),
        title="A new curation project",
        lead="Its corpus, classes and annotators come next.",
        verb="Create the project",
    )


def project_page(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_object_or_404(access.projects_visible_to(request.user), pk=project_id)
    is_manager = access.is_manager_of(request.user, project)
    own = {each.round_id: each for each in access.workspaces_owned_by(request.user).filter(round__project=project)}
    rounds = list(project.rounds.select_related("adjudicates").order_by("-number"))
    context = build_jobs_context(project.jobs.all(), is_manager) | {
        "project": project,
        "rounds": [(each, own.get(each.pk)) for each in rounds],
        "all_closed": all(each.state == Round.State.CLOSED for each in rounds),
        "has_annotators": project.annotators.filter(active=True).exists(),
        "annotators": project.annotators.select_related("invitation") if is_manager else (),
        "locked_out": members.find_locked_out(project) if is_manager else (),
    }
    return render(request, "curation/project.html", context)


def project_settings(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    if "delete" in request.POST:
        deletion.delete_project(project, page_actor(request.user))
        messages.success(request, f"{project.name} is deleted.")
        return redirect("curation-projects")
    return handle_form(
        request,
        ProjectForm(get_post_data(request), instance=Project.objects.get(pk=project.pk)),
        lambda values: redirect_to_project(setup.update_project(project, values)),
        project=project,
        title="Settings",
        lead="A rule can be relaxed at any time, and made stricter between rounds. Closed rounds stay as they are.",
        verb="Save",
        delete="Delete the project, with every round's annotations? Gold that it published stays.",
    )


@csrf_exempt  # The token is checked after the length, because finding it reads the whole body.
def add_corpus(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    if is_too_large(request):
        return render(request, "organizer/too_large.html", {"refusal": corpus.describe_upload_limit()}, status=413)
    return _corpus_page(request, project)


@csrf_protect
@refuse_repeats
def _corpus_page(request: SignedInRequest, project: Project) -> HttpResponse:
    form = CorpusForm(get_post_data(request), request.FILES or None)
    stored: Any = form.fields["source"]
    stored.choices = [("", "none"), *((each.key, each.title) for each in sources.list_corpus_sources(request.user))]
    if form.is_valid():
        with show_errors_on(form):
            corpus.add_corpus(project, page_actor(request.user), **form.cleaned_data)
            response = redirect_to_project(project)
            return HttpResponseClientRedirect(response["Location"]) if request.headers.get("HX-Request") else response
    context = {
        "project": project,
        "form": form,
        "max_bytes": settings.MAX_UPLOAD_BYTES,
        "limit": corpus.describe_upload_limit(),
    }
    return render(request, "curation/corpus.html", context)


@require_POST
def retry_job(request: SignedInRequest, project_id: int, job_id: int) -> HttpResponse:
    job = get_object_or_404(get_managed_project(request, project_id).jobs, pk=job_id)
    with show_errors_as_messages(request):
        jobs.retry(job, page_actor(request.user))
    return redirect_to_project(job.project)
