"""The pages of one workspace: its editor, its exports, and the form that publishes it as gold."""

from itertools import islice
from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.text import slugify
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from common.form_errors import get_post_data, show_errors_on, show_outcome
from curation import access
from curation.annotations.suggestions import has_suggestions
from curation.editor import documents, search
from curation.forms import SplitForm, VersionForm
from curation.models import Effort, Project
from curation.output import exports, gold
from curation.output.gold import SETS
from curation.rounds.adjudication import count_disputes, describe_disputes
from curation.views.rounds import redirect_to_round
from textmining.files.format import DEFAULT_FORMAT

MAX_DISPUTED_DOCUMENTS = 500  # The page stops counting here, to load sooner.


@require_safe
@ensure_csrf_cookie
def editor(request: SignedInRequest, workspace_id: int) -> HttpResponse:
    user = request.user
    workspace = documents.get_workspace_or_404(user, workspace_id)
    project = workspace.round.project
    requested = request.GET.get("document", "").strip()
    try:
        number = search.find_document_numbers(project, requested)[0] if requested.isprintable() and requested else None
    except ValidationError:
        raise Http404 from None
    settings = {
        "api": reverse("api-editor-progress", args=[workspace.pk]).removesuffix("progress/"),
        # The time tells this project from one with the same id in an earlier installation at this address.
        "owner": f"{user.pk}:{workspace.pk}:{project.created_at.timestamp():.0f}",
        "login": f"{reverse('login')}?next={request.path}",
        "number": number or search.find_starting_document(workspace),
        "documents": project.size,
        "types": [{"id": str(each.pk), "name": each.name, "colour": each.colour} for each in project.classes.all()],
        "fields": [
            {"id": str(field.pk), "name": field.name, "identifier": field.identifier}
            for field in project.extra_fields.all()
        ],
        "nesting": project.nesting,
        "parts_of_words": project.partial_words,
    }
    context = {"editor": settings, "workspace": workspace, "round": workspace.round, "project": project}
    return render(request, "curation/editor.html", context | {"suggests": has_suggestions(workspace)})


@require_safe
def export(request: SignedInRequest, workspace_id: int) -> HttpResponseBase:
    workspace = get_object_or_404(access.workspaces_visible_to(request.user), pk=workspace_id)
    with show_outcome(request):
        return exports.export(workspace, request.GET.get("format", DEFAULT_FORMAT))
    return redirect_to_round(workspace.round)


@require_safe
def suggestions(request: SignedInRequest, workspace_id: int) -> HttpResponseBase:
    return exports.export_suggestions(get_object_or_404(access.workspaces_visible_to(request.user), pk=workspace_id))


def _get_initial_split(project: Project) -> dict[str, Any]:
    if (last := project.splits.order_by("pk").last()) is None:
        return dict(zip(SETS, (60, 20, 20), strict=True), name=slugify(project.name)[:38], seed=1)
    return dict(zip(SETS, last.shares, strict=True), task=last.task_id, name=last.name, seed=last.seed)


def publish(request: SignedInRequest, workspace_id: int) -> HttpResponse:
    user = request.user
    workspace = get_object_or_404(access.workspaces_managed_by(user), pk=workspace_id)
    project, by = workspace.round.project, page_actor(user, request.GET)
    tasks = {each.pk: each for each in gold.get_publishable_tasks(user)}
    datasets = {each.pk: each for each in gold.get_publishable_datasets(user, project)}
    is_version = "dataset" in request.POST
    unread = project.size - len(workspace.get_covered_positions(Effort.EDITED))
    initial = _get_initial_split(project) | {"only_done": unread > 0}
    split: Any = SplitForm(None if is_version else get_post_data(request), initial=initial)
    version: Any = VersionForm(request.POST if is_version else None)
    split.fields["task"].choices = [(pk, f"{each.title}, in {each.challenge.name}") for pk, each in tasks.items()]
    version.fields["dataset"].choices = [
        (pk, f"{each.slug}, in {each.task.challenge.name}") for pk, each in datasets.items()
    ]
    if split.is_valid():
        with show_errors_on(split):
            values = split.cleaned_data
            values |= {"task": tasks[values["task"]], "shares": [values.pop(name) for name in SETS]}
            gold.publish_split(workspace, by, **values)
            return redirect_to_round(workspace.round)
    if version.is_valid():
        with show_errors_on(version):
            gold.publish_version(workspace, by, dataset=datasets[version.cleaned_data["dataset"]])
            return redirect_to_round(workspace.round)
    context: dict[str, Any] = {"project": project, "round": workspace.round, "workspace": workspace, "unread": unread}
    disputed = list(islice((count for _, count in count_disputes(workspace) if count), MAX_DISPUTED_DOCUMENTS))
    context["warnings"] = describe_disputes(disputed, at_least=len(disputed) == MAX_DISPUTED_DOCUMENTS)
    offered = {"split": split if tasks else None, "version": version if datasets else None}
    return render(request, "curation/publish.html", context | offered)
