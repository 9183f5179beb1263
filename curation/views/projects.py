"""The pages that list, create and set up projects: their corpus, classes, fields and members."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from challenges import invitations
from challenges.access import SignedInRequest
from challenges.audit import page_actor
from challenges.repeated_posts import refuse_repeats
from common.form_errors import get_post_data, show_errors_on, show_outcome
from common.stale_edits import EditForm
from common.uploads import is_too_large
from curation import access, jobs
from curation.forms import AddressForm, ClassForm, CorpusForm, FieldForm, ProjectForm
from curation.models import EntityClass, ExtraField, Project, ProjectJob, Round
from curation.projects import corpus, deletion, setup, sources

JOBS_SHOWN = 8


def get_managed_project(request: SignedInRequest, project_id: int) -> Project:
    return get_object_or_404(access.projects_managed_by(request.user), pk=project_id)


def redirect_to_project(project: Project) -> HttpResponse:
    return redirect("curation-project", project.pk)


def render_form(request: SignedInRequest, project: Project | None, form: forms.BaseForm, **texts: str) -> HttpResponse:
    """`texts` has the page's `title` and the button's `verb`, and may have `lead` and `delete`."""
    return render(request, "curation/form.html", {"project": project, "form": form, **texts})


def build_jobs_context(of: QuerySet[ProjectJob], is_manager: bool) -> dict[str, Any]:
    """Only managers see the jobs' reports, which quote annotations. Every user's page refreshes while a job runs."""
    latest = of.select_related("round").order_by("-pk")[:JOBS_SHOWN] if is_manager else ()
    return {
        "jobs": [(job, jobs.can_retry(job)) for job in latest],
        "busy": of.filter(state__in=ProjectJob.UNFINISHED).exists(),
        "is_manager": is_manager,
    }


def project_list(request: SignedInRequest) -> HttpResponse:
    visible = access.projects_visible_to(request.user).defer("guidelines").order_by("-pk").prefetch_related("rounds")
    context = {"projects": visible, "may_create": access.may_create_projects(request.user)}
    return render(request, "curation/projects.html", context)


def new_project(request: SignedInRequest) -> HttpResponse:
    if not access.may_create_projects(request.user):
        raise PermissionDenied
    form = ProjectForm(get_post_data(request))
    if form.is_valid():
        with show_errors_on(form):
            return redirect_to_project(setup.create_project(form.cleaned_data, request.user))
    lead = "Its corpus, classes and annotators come next."
    return render_form(request, None, form, title="A new curation project", lead=lead, verb="Create the project")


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
        "locked_out": setup.find_locked_out(project) if is_manager else (),
    }
    return render(request, "curation/project.html", context)


def project_settings(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    if "delete" in request.POST:
        deletion.delete_project(project, page_actor(request.user))
        messages.success(request, f"{project.name} is deleted.")
        return redirect("curation-projects")
    form = ProjectForm(get_post_data(request), instance=Project.objects.get(pk=project.pk))
    if form.is_valid():
        with show_errors_on(form):
            return redirect_to_project(setup.update_project(project, form.cleaned_data))
    lead = "A rule can be relaxed at any time, and made stricter between rounds. Closed rounds stay as they are."
    delete = "Delete the project, with every round's annotations? Gold that it published stays."
    return render_form(request, project, form, title="Settings", lead=lead, verb="Save", delete=delete)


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
    limit = {"max_bytes": settings.MAX_UPLOAD_BYTES, "limit": corpus.describe_upload_limit()}
    return render(request, "curation/corpus.html", {"project": project, "form": form, **limit})


@require_POST
def retry_job(request: SignedInRequest, project_id: int, job_id: int) -> HttpResponse:
    job = get_object_or_404(get_managed_project(request, project_id).jobs, pk=job_id)
    with show_outcome(request):
        jobs.retry(job, page_actor(request.user))
    return redirect_to_project(job.project)


def entity_class(request: SignedInRequest, project_id: int, class_id: int | None = None) -> HttpResponse:
    project = get_managed_project(request, project_id)
    new_class = EntityClass(colour=setup.choose_colour(project))
    row = new_class if class_id is None else get_object_or_404(project.classes, pk=class_id)
    return _edit(request, project, row, ClassForm, "class")


def extra_field(request: SignedInRequest, project_id: int, field_id: int | None = None) -> HttpResponse:
    project = get_managed_project(request, project_id)
    row = ExtraField() if field_id is None else get_object_or_404(project.extra_fields, pk=field_id)
    return _edit(request, project, row, FieldForm, "field")


def _edit(
    request: SignedInRequest, project: Project, row: setup.Named, form_class: type[EditForm], noun: str
) -> HttpResponse:
    if row.pk and "delete" in request.POST:
        with show_outcome(request):
            setup.delete_unused(row)
        return redirect_to_project(project)
    form = form_class(get_post_data(request), initial=forms.model_to_dict(row))
    form.is_new, title = row.pk is None, f"The {noun} {row.name}"
    if form.is_valid():
        with show_errors_on(form):
            return redirect_to_project(setup.save_class_or_field(project, row, form.cleaned_data).project)
    if form.is_new:
        return render_form(request, project, form, title=f"A new {noun}", verb=f"Add the {noun}")
    lead = "A change shows in every round. It can be deleted while no annotation uses it."
    return render_form(request, project, form, title=title, lead=lead, verb="Save", delete=f"Delete this {noun}?")


def add_annotator(request: SignedInRequest, project_id: int) -> HttpResponse:
    project, form = get_managed_project(request, project_id), AddressForm(get_post_data(request))
    if form.is_valid():
        with show_errors_on(form):
            added = setup.add_annotator(project, form.cleaned_data["email"], page_actor(request.user))
            if added.link:
                context = {"project": project, "added": added, "days": invitations.VALID_FOR.days}
                return render(request, "curation/invited.html", context)
            messages.success(request, f"{added.annotator.email} is an annotator.")
            return redirect_to_project(project)
    lead = "They need no account yet. Inviting an address again gives it a new link."
    return render_form(request, project, form, title="Invite an annotator", lead=lead, verb="Invite")


@require_POST
def remove_annotator(request: SignedInRequest, project_id: int, annotator_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    setup.remove_annotator(get_object_or_404(project.annotators, pk=annotator_id))
    return redirect_to_project(project)


def add_manager(request: SignedInRequest, project_id: int) -> HttpResponse:
    project, form = get_managed_project(request, project_id), AddressForm(get_post_data(request))
    if form.is_valid():
        with show_errors_on(form):
            setup.add_manager(project, form.cleaned_data["email"])
            return redirect_to_project(project)
    lead = "Another organizer, who can then do all that you can."
    return render_form(request, project, form, title="Add a manager", lead=lead, verb="Add")


@require_POST
def remove_manager(request: SignedInRequest, project_id: int, manager_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    with show_outcome(request):
        setup.remove_manager(project, get_object_or_404(project.managers, pk=manager_id))
    return redirect("curation-projects") if manager_id == request.user.pk else redirect_to_project(project)
