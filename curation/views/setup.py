"""The pages that edit a project's classes, extra fields, annotators and managers."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from challenges import invitations
from challenges.access import SignedInRequest
from challenges.audit import page_actor
from common.form_errors import get_post_data, show_errors_as_messages
from common.stale_edits import EditForm
from curation.forms import AddressForm, ClassForm, FieldForm
from curation.models import EntityClass, ExtraField, Project
from curation.projects import members, setup
from curation.views.common import get_managed_project, handle_form, redirect_to_project


def entity_class(request: SignedInRequest, project_id: int, class_id: int | None = None) -> HttpResponse:
    project = get_managed_project(request, project_id)
    fresh = EntityClass(colour=setup.choose_colour(project))
    row = fresh if class_id is None else get_object_or_404(project.classes, pk=class_id)
    return _edit(request, project, row, ClassForm, setup.save_class, "class")


def extra_field(request: SignedInRequest, project_id: int, field_id: int | None = None) -> HttpResponse:
    project = get_managed_project(request, project_id)
    row = ExtraField() if field_id is None else get_object_or_404(project.extra_fields, pk=field_id)
    return _edit(request, project, row, FieldForm, setup.save_field, "field")


def _edit(
    request: SignedInRequest,
    project: Project,
    row: EntityClass | ExtraField,
    form_class: type[EditForm],
    save: Callable[[Project, Any, dict[str, Any]], EntityClass | ExtraField],
    noun: str,
) -> HttpResponse:
    if row.pk and "delete" in request.POST:
        with show_errors_as_messages(request):
            setup.delete_unused(row)
        return redirect_to_project(project)
    form = form_class(get_post_data(request), initial=forms.model_to_dict(row))
    form.is_new = row.pk is None
    return handle_form(
        request,
        form,
        lambda values: redirect_to_project(save(project, row, values).project),
        project=project,
        title=f"The {noun} {row.name}" if row.pk else f"A new {noun}",
        lead="A change shows in every round. It can be deleted while no annotation uses it." if row.pk else "",
        verb="Save" if row.pk else f"Add the {noun}",
        delete=f"Delete this {noun}?" if row.pk else "",
    )


def add_annotator(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)

    def save(values: dict[str, Any]) -> HttpResponse:
        added = members.add_annotator(project, values["email"], page_actor(request.user))
        if added.link is None:
            messages.success(request, f"{added.annotator.email} is an annotator.")
            return redirect_to_project(project)
        context = {"project": project, "added": added, "days": invitations.VALID_FOR.days}
        return render(request, "curation/invited.html", context)

    lead = "They need no account yet. Inviting an address again gives it a new link."
    form = AddressForm(get_post_data(request))
    return handle_form(request, form, save, project=project, title="Invite an annotator", lead=lead, verb="Invite")


@require_POST
def remove_annotator(request: SignedInRequest, project_id: int, annotator_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    members.remove_annotator(get_object_or_404(project.annotators, pk=annotator_id))
    return redirect_to_project(project)


def add_manager(request: SignedInRequest, project_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)

    def save(values: dict[str, Any]) -> HttpResponse:
        members.add_manager(project, values["email"])
        return redirect_to_project(project)

    lead = "Another organizer, who can then do all that you can."
    form = AddressForm(get_post_data(request))
    return handle_form(request, form, save, project=project, title="Add a manager", lead=lead, verb="Add")


@require_POST
def remove_manager(request: SignedInRequest, project_id: int, manager_id: int) -> HttpResponse:
    project = get_managed_project(request, project_id)
    with show_errors_as_messages(request):
        members.remove_manager(project, get_object_or_404(project.managers, pk=manager_id))
    return redirect("curation-projects") if manager_id == request.user.pk else redirect_to_project(project)
