"""The page that publishes a workspace as gold."""

from itertools import islice
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.text import slugify

from challenges.access import SignedInRequest
from challenges.audit import page_actor
from common.form_errors import get_post_data, show_errors_on
from curation import access
from curation.forms import SplitForm, VersionForm
from curation.models import Effort, Project
from curation.output import gold
from curation.output.splits import SETS
from curation.rounds.disputes import count_disputes, describe_disputes
from curation.views.common import redirect_to_round

MAX_DISPUTED_DOCUMENTS = 500  # The page stops counting here, to load sooner.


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
    split: Any = SplitForm(None if is_version else get_post_data(request), initial=_get_initial_split(project))
    version: Any = VersionForm(request.POST if is_version else None)
    split.fields["task"].choices = [(pk, f"{each.title}, in {each.challenge.name}") for pk, each in tasks.items()]
    version.fields["dataset"].choices = [(pk, f"{x.slug}, in {x.task.challenge.name}") for pk, x in datasets.items()]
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
    context: dict[str, Any] = {"project": project, "round": workspace.round, "workspace": workspace}
    context["unread"] = project.size - len(workspace.get_covered_positions(Effort.EDITED))
    disputed = list(islice((count for _, count in count_disputes(workspace) if count), MAX_DISPUTED_DOCUMENTS))
    context["warnings"] = describe_disputes(disputed, at_least=len(disputed) == MAX_DISPUTED_DOCUMENTS)
    offered = {"split": split if tasks else None, "version": version if datasets else None}
    return render(request, "curation/publish.html", context | offered)
