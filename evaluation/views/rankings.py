"""The pages of the rankings of final runs. With `format` or `chart`, a ranking is returned as a file."""

from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest, is_organizer_of
from challenges.audit import page_actor
from challenges.models import Task, User
from evaluation.reports.access import open_as_organizer
from evaluation.runs.access import RunPermissions, open_ranking, rankings_visible_to, runs_visible_to
from evaluation.runs.descriptions import RunDescriber, order_for_list
from evaluation.runs.models import Run
from evaluation.runs.periodic_job import request_rescoring
from evaluation.runs.ranking_files import download_ranking
from evaluation.runs.ranking_table import RankingTable
from evaluation.views.common import refuse_bad_queries

OWN_SHOWN = 10


@login_not_required
def rankings(request: HttpRequest, slug: str) -> HttpResponse:
    sets = list(rankings_visible_to(request.user).filter(task__challenge__slug=slug).order_by("task", "slug"))
    published = Task.objects.filter(challenge__slug=slug, published=True, results_published=True)
    if (task := sets[0].task if sets else published.first()) is None:
        raise Http404
    timezone.activate(task.challenge.zone)
    return render(request, "runs/rankings.html", {"challenge": task.challenge, "boards": map(RankingTable, sets)})


@login_not_required
@refuse_bad_queries
def ranking(request: HttpRequest, slug: str, corpus_slug: str) -> HttpResponse:
    board = RankingTable(dataset := open_ranking(request.user, slug, corpus_slug))
    if file := download_ranking(board, request.GET):
        return file
    context = {"challenge": board.task.challenge, "task": board.task, "dataset": dataset, "board": board}
    if isinstance(user := request.user, User):
        visible = runs_visible_to(user).filter(dataset=dataset)
        own = order_for_list(visible.filter(source=Run.Source.POST, submitted_by=user))[:OWN_SHOWN]
        context |= {
            "organizes": is_organizer_of(user, board.task.challenge),
            "linked": set(visible.values_list("pk", flat=True)),
            "rows": list(map(RunDescriber(RunPermissions(user)).summarize, own)),
        }
    tables = {name: board.simplify(name) for name in board.tables}
    return render(request, "runs/ranking.html", context | tables | {"chart": board.chart()})


@require_POST
def rescore(request: SignedInRequest, slug: str, corpus_slug: str) -> HttpResponse:
    request_rescoring(open_as_organizer(request.user, slug, corpus_slug), page_actor(request.user))
    messages.success(request, "The runs that failed are tried again, and the table is made anew.")
    is_ranked = rankings_visible_to(request.user).filter(task__challenge__slug=slug, slug=corpus_slug).exists()
    return redirect("ranking", slug, corpus_slug) if is_ranked else redirect("runs", slug)
