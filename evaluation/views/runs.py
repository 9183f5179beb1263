"""The pages that list runs, show one run with its progress and score, and withdraw it."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from challenges.access import SignedInRequest, is_organizer_of, open_task
from challenges.audit import page_actor
from common.form_errors import show_errors_as_messages
from common.long_jobs import State
from common.uploads import get_arrival_time
from documents.access import datasets_visible_to
from evaluation.reports.access import open_as_organizer, reports_visible_to
from evaluation.runs import sent_files
from evaluation.runs.access import (
    RunPermissions,
    open_challenge_of_runs,
    open_run,
    rankings_visible_to,
    runs_visible_to,
)
from evaluation.runs.descriptions import RunDescriber, order_for_list
from evaluation.runs.models import Run, ScoringJob
from evaluation.runs.submissions import explain_no_marking, explain_no_withdrawal, mark_run, withdraw_run
from evaluation.runs.uploads import UploadConditions

PAGE_SIZE = 50
LATEST = 10


def _describe_runs(request: SignedInRequest, runs: Iterable[Run]) -> list[dict[str, Any]]:
    return list(map(RunDescriber(RunPermissions(request.user)).summarize, runs))


def runs(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge_of_runs(request.user, slug)
    sets = list(datasets_visible_to(request.user).filter(task__challenge=challenge).order_by("task", "slug"))
    chosen = [each for each in sets if each.slug == request.GET.get("corpus")] or sets
    visible = order_for_list(runs_visible_to(request.user).filter(dataset__in=chosen))
    if only_final := bool(request.GET.get("final")):
        visible = visible.filter(final=True, withdrawn_at=None)
    page = Paginator(visible, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"challenge": challenge, "sets": sets, "only_final": only_final, "page": page}
    return render(request, "runs/list.html", context | {"rows": _describe_runs(request, page.object_list)})


def task_runs(request: SignedInRequest, slug: str, task_slug: str) -> HttpResponse:
    """Render the task's latest runs, which the task's page loads as a fragment."""
    task = open_task(request.user, slug, task_slug)
    ranked = set(rankings_visible_to(request.user).filter(task=task).values_list("pk", flat=True))
    sets = datasets_visible_to(request.user).filter(task=task).order_by("blinded", "pk")
    context = {
        "challenge": task.challenge,
        "task": task,
        "organizes": is_organizer_of(request.user, task.challenge),
        "sets": [(UploadConditions.of(request.user, each), each.pk in ranked) for each in sets],
        "rows": _describe_runs(
            request, order_for_list(runs_visible_to(request.user).filter(dataset__task=task))[:LATEST]
        ),
    }
    return render(request, "runs/of_task.html", context)


def run(request: SignedInRequest, slug: str, run_id: int) -> HttpResponse:
    opened, permissions = open_run(request.user, slug, run_id), RunPermissions(request.user)
    dataset, shown = opened.dataset, RunDescriber(permissions).describe(opened)
    labels = {each.name: each.label for each in dataset.task.task_kind.measures}
    labels |= {each.key: each.name for each in dataset.task.list_extra_measures()}
    values = shown["score"]["measures"] if shown["score"] else {}
    earlier = ScoringJob.objects.filter(state__in=(State.WAITING, State.RUNNING), pk__lt=opened.job.pk)
    figures = shown["figures"] or {}
    context = {
        "challenge": dataset.task.challenge,
        "task": dataset.task,
        "dataset": dataset,
        "run": shown,
        "unfinished": opened.job.unfinished,
        "ahead": earlier.count() if opened.job.unfinished else 0,
        "measures": [(name, label, values[name]) for name, label in labels.items() if name in values],
        "may_mark": not opened.marked and not explain_no_marking(opened, request.user),
        "may_download": permissions.may_download(opened) and sent_files.has_files(opened),
        "counts": figures.get("micro") or figures.get("total") or figures,
        "report": reports_visible_to(request.user, dataset).filter(run=opened).first(),
        "has_ranking": rankings_visible_to(request.user).filter(pk=dataset.pk).exists(),
        "may_withdraw": not explain_no_withdrawal(opened, permissions.organizes(opened)),
        "organizes": permissions.organizes(opened),
        "terms": UploadConditions.of(request.user, dataset),
    }
    return render(request, "runs/run.html", context)


@require_POST
def withdraw(request: SignedInRequest, slug: str, run_id: int) -> HttpResponse:
    opened = open_run(request.user, slug, run_id)
    with show_errors_as_messages(request):
        reason = forms.CharField(max_length=500, required=False).clean(request.POST.get("reason"))
        withdraw_run(opened, page_actor(request.user, request.GET), reason, get_arrival_time(request))
        messages.success(request, f"{opened.name} is withdrawn.")
    return redirect("run", slug, run_id)


@require_POST
def mark(request: SignedInRequest, slug: str, run_id: int) -> HttpResponse:
    opened = open_run(request.user, slug, run_id)
    with show_errors_as_messages(request):
        mark_run(opened, page_actor(request.user), get_arrival_time(request))
        messages.success(request, f"{opened.name} is the run that ranks for your team.")
    return redirect("run", slug, run_id)


@require_safe
def download_files(request: SignedInRequest, slug: str, run_id: int) -> HttpResponseBase:
    return sent_files.download_files(request.user, open_run(request.user, slug, run_id))


@require_safe
def download_all_files(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponseBase:
    return sent_files.download_all_files(request.user, open_as_organizer(request.user, slug, corpus_slug))
