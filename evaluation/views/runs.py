"""The pages that upload, list, show and withdraw runs, and that show their rankings."""

from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt, csrf_protect
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

from challenges.access import SignedInRequest, is_organizer_of, open_task
from challenges.audit import page_actor
from challenges.models import Task, User
from challenges.rate_limits import RateLimited
from challenges.repeated_posts import refuse_repeats
from common.form_errors import read_reason, show_errors_on, show_outcome
from common.long_jobs import State
from common.uploads import get_arrival_time, is_too_large
from documents import blinding
from documents.access import datasets_visible_to, open_dataset
from documents.models import Dataset
from evaluation.forms import RunImportForm, RunUploadForm
from evaluation.reports.access import open_as_organizer, reports_visible_to
from evaluation.runs import content, uploads
from evaluation.runs.access import open_challenge_of_runs, open_ranking, open_run, rankings_visible_to, runs_visible_to
from evaluation.runs.descriptions import RunDescriber, order_for_list
from evaluation.runs.file_checks import MAX_LISTED
from evaluation.runs.models import Run, ScoringJob
from evaluation.runs.periodic_job import request_rescoring
from evaluation.runs.ranking_table import RankingTable, download_ranking
from evaluation.runs.submissions import explain_no_marking, explain_no_withdrawal, mark_run, withdraw_run
from evaluation.runs.uploads import UploadConditions
from evaluation.views.common import refuse_bad_queries
from textmining.scoring.results import Rejected

PAGE_SIZE = 50
LATEST_RUNS = 10


def runs(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_challenge_of_runs(request.user, slug)
    datasets = list(datasets_visible_to(request.user).filter(task__challenge=challenge).order_by("task", "slug"))
    chosen = [each for each in datasets if each.slug == request.GET.get("corpus")] or datasets
    visible = order_for_list(runs_visible_to(request.user).filter(dataset__in=chosen))
    if only_final := bool(request.GET.get("final")):
        visible = visible.filter(final=True, withdrawn_at=None)
    page = Paginator(visible, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"challenge": challenge, "sets": datasets, "only_final": only_final, "page": page}
    return render(
        request, "runs/list.html", context | {"rows": RunDescriber(request.user).summarize_all(page.object_list)}
    )


def task_runs(request: SignedInRequest, slug: str, task_slug: str) -> HttpResponse:
    """Render the task's latest runs, which the task's page loads as a fragment."""
    task = open_task(request.user, slug, task_slug)
    ranked = set(rankings_visible_to(request.user).filter(task=task).values_list("pk", flat=True))
    datasets = datasets_visible_to(request.user).filter(task=task).order_by("blinded", "pk")
    latest = order_for_list(runs_visible_to(request.user).filter(dataset__task=task))[:LATEST_RUNS]
    context = {
        "challenge": task.challenge,
        "task": task,
        "organizes": is_organizer_of(request.user, task.challenge),
        "sets": [(UploadConditions.of(request.user, each), each.pk in ranked) for each in datasets],
        "rows": RunDescriber(request.user).summarize_all(latest),
    }
    return render(request, "runs/of_task.html", context)


def run(request: SignedInRequest, slug: str, run_id: int) -> HttpResponse:
    opened, describer = open_run(request.user, slug, run_id), RunDescriber(request.user)
    dataset, shown, permissions = opened.dataset, describer.describe(opened), describer.permissions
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
        "may_download": permissions.may_download(opened) and content.has_files(opened),
        "counts": figures.get("micro") or figures.get("total") or figures,
        "report": reports_visible_to(request.user, dataset).filter(run=opened).first(),
        "awaits_report": opened.report_jobs.filter(state__in=ScoringJob.UNFINISHED).exists(),
        "has_ranking": rankings_visible_to(request.user).filter(pk=dataset.pk).exists(),
        "may_withdraw": not explain_no_withdrawal(opened, permissions.organizes(opened)),
        "organizes": permissions.organizes(opened),
        "conditions": UploadConditions.of(request.user, dataset),
    }
    return render(request, "runs/run.html", context)


@require_POST
def withdraw(request: SignedInRequest, slug: str, run_id: int) -> HttpResponse:
    opened = open_run(request.user, slug, run_id)
    with show_outcome(request, f"{opened.name} is withdrawn."):
        withdraw_run(opened, page_actor(request.user, request.GET), read_reason(request), get_arrival_time(request))
    return redirect("run", slug, run_id)


@require_POST
def mark(request: SignedInRequest, slug: str, run_id: int) -> HttpResponse:
    opened = open_run(request.user, slug, run_id)
    with show_outcome(request, f"{opened.name} is the run that ranks for your team."):
        mark_run(opened, page_actor(request.user), get_arrival_time(request))
    return redirect("run", slug, run_id)


@require_safe
def download_files(request: SignedInRequest, slug: str, run_id: int) -> HttpResponseBase:
    return content.download_files(request.user, open_run(request.user, slug, run_id))


@require_safe
def download_all_files(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponseBase:
    return content.download_all_files(request.user, open_as_organizer(request.user, slug, corpus_slug))


@csrf_exempt  # The token is checked after the length, because looking for it reads the whole body.
def new_run(request: SignedInRequest, slug: str, corpus_slug: str, imported: bool = False) -> HttpResponse:
    dataset = (open_as_organizer if imported else open_dataset)(request.user, slug, corpus_slug)
    if is_too_large(request, uploads.get_max_bytes()):
        context = {"challenge": dataset.task.challenge, "refusal": uploads.describe_size_limit()}
        return render(request, "runs/too_large.html", context, status=413)
    return _handle_form(request, dataset, imported)


@csrf_protect
@refuse_repeats
def _handle_form(request: SignedInRequest, dataset: Dataset, imported: bool) -> HttpResponse:
    _ = request.FILES  # Read the body now, since a run arrives with its last byte.
    conditions = UploadConditions.on_arrival(request.user, dataset, get_arrival_time(request))
    form = RunImportForm(request, dataset) if imported else RunUploadForm(request, conditions)
    context: dict[str, Any] = {
        "challenge": dataset.task.challenge,
        "task": dataset.task,
        "dataset": dataset,
        "conditions": None if imported else conditions,
        "form": form,
        "max_bytes": uploads.get_max_bytes(),
        "limit": uploads.describe_size_limit(),
        "hourly": uploads.UPLOADS.times,
        "daily": blinding.NEW_SCORES_OF_ACCOUNT.times,
        "daily_for_all": blinding.NEW_SCORES_OF_DATASET.times,
    }
    if form.is_valid():
        try:
            with show_errors_on(form):
                if (run := _save_upload(request, conditions, form.cleaned_data, imported)).pk:
                    response = redirect("run", dataset.task.challenge.slug, run.pk)
                    return HttpResponseClientRedirect(response.url) if request.headers.get("HX-Request") else response
                context["checked"] = run.summary
                form.fields["files"].widget.attrs["hx-preserve"] = True
        except Rejected as error:
            context |= {"faults": error.problems[:MAX_LISTED], "fault_count": len(error.problems)}
        except RateLimited as error:
            if not request.headers.get("HX-Request"):
                raise
            form.add_error(None, str(error))
    return render(request, "runs/upload.html", context)


def _save_upload(request: SignedInRequest, conditions: UploadConditions, given: dict[str, Any], imported: bool) -> Run:
    if imported:
        return uploads.import_run(conditions.dataset, page_actor(request.user), **given)
    return uploads.upload_run(request.user, conditions, **given, check_only="check" in request.POST)


@login_not_required
def rankings(request: HttpRequest, slug: str) -> HttpResponse:
    datasets = list(rankings_visible_to(request.user).filter(task__challenge__slug=slug).order_by("task", "slug"))
    published = Task.objects.filter(challenge__slug=slug, published=True, results_published=True)
    if (task := datasets[0].task if datasets else published.first()) is None:
        raise Http404
    timezone.activate(task.challenge.zone)
    return render(request, "runs/rankings.html", {"challenge": task.challenge, "boards": map(RankingTable, datasets)})


@login_not_required
@refuse_bad_queries
def ranking(request: HttpRequest, slug: str, corpus_slug: str) -> HttpResponse:
    board = RankingTable(dataset := open_ranking(request.user, slug, corpus_slug))
    if file := download_ranking(board, request.GET):
        return file
    context = {"challenge": board.task.challenge, "task": board.task, "dataset": dataset, "board": board}
    if isinstance(user := request.user, User):
        visible = runs_visible_to(user).filter(dataset=dataset)
        own = order_for_list(visible.filter(source=Run.Source.POST, submitted_by=user))[:LATEST_RUNS]
        context |= {
            "organizes": is_organizer_of(user, board.task.challenge),
            "linked": set(visible.values_list("pk", flat=True)),
            "rows": RunDescriber(user).summarize_all(own),
        }
    tables = {name: board.simplify(name) for name in board.tables}
    return render(request, "runs/ranking.html", context | tables | {"chart": board.chart()})


@require_POST
def rescore(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    request_rescoring(open_as_organizer(request.user, slug, corpus_slug), page_actor(request.user))
    messages.success(request, "The runs that failed are tried again, and the table is made anew.")
    is_ranked = rankings_visible_to(request.user).filter(task__challenge__slug=slug, slug=corpus_slug).exists()
    return redirect("ranking", slug, corpus_slug) if is_ranked else redirect("runs", slug)
