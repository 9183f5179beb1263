"""The periodic job for runs. It queues ranking jobs, notices changed gold or options, and sends e-mails."""

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, Q
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from challenges import mail
from challenges.audit import Actor, record
from common.long_jobs import Runner, State
from documents.models import Dataset
from evaluation.runs.access import runs_visible_to
from evaluation.runs.descriptions import RunDescriber
from evaluation.runs.models import Ranking, RankingJob, ReportJob, Run, ScoringJob
from evaluation.runs.standings import build_ranking_stamp, hash_result_inputs, mark_ranking_outdated
from scheduler.runtime.models import WorkerCall

# In a rush, runs wait to be checked or scored. Reports and rankings would take their processor time, so they wait too.
_WAITING_CHECKS = WorkerCall.objects.filter(state=State.WAITING, is_download=False)
IS_RUSH = Q(Exists(_WAITING_CHECKS)) | Q(Exists(ScoringJob.objects.filter(state=State.WAITING)))
SCORING = Runner(ScoringJob, "evaluation.runs.long_jobs.score_first_time")
RANKING = Runner(RankingJob, "evaluation.runs.long_jobs.rescore_and_rank", at_once=1, ready=~IS_RUSH, one_per="dataset")
REPORTS = Runner(ReportJob, "evaluation.runs.long_jobs.write_report", at_once=1, ready=~IS_RUSH)


def follow_runs() -> None:
    if request_rankings():
        send_result_mails()


def run_pending() -> None:
    """Run every job that is due, in this process."""
    request_rankings()
    SCORING.run_waiting()
    request_rankings()
    RANKING.run_waiting()
    REPORTS.run_waiting()


def request_rankings() -> bool:
    """Queue a job for each outdated ranking. Return whether any dataset has runs."""
    rankings = list(Ranking.objects.select_related("dataset__task").defer("table", "dataset__task__description"))
    for ranking in rankings:
        dataset = ranking.dataset
        if ranking.requested == (wanted := build_ranking_stamp(dataset, ranking.revision)):
            continue
        with transaction.atomic():
            if not Ranking.objects.filter(pk=ranking.pk, requested=ranking.requested).update(requested=wanted):
                continue
            if not ranking.requested.startswith(hash_result_inputs(dataset)):
                _retry_failed_runs(dataset)
            dataset.ranking_jobs.exclude(state__in=RankingJob.UNFINISHED).delete()
            if not dataset.ranking_jobs.filter(state=State.WAITING).exists():
                dataset.ranking_jobs.create()
    return bool(rankings)


def _retry_failed_runs(dataset: Dataset) -> None:
    for model in (ScoringJob, ReportJob):
        failed = model.objects.filter(run__dataset=dataset, state=State.FAILED)
        failed.update(state=State.WAITING, attempts=0, error="", finished_at=None)


@transaction.atomic
def request_rescoring(dataset: Dataset, by: Actor) -> None:
    """Try the failed runs and the ranking again. A corrected gold is rescored without this."""
    mark_ranking_outdated(dataset)
    _retry_failed_runs(dataset)
    record(dataset.task.challenge, by, "requested", "rescoring", dataset.slug)


def send_result_mails() -> None:
    due = ScoringJob.objects.filter(mail_due_at__lte=timezone.now()).exclude(finished_at=None)
    for job in due.order_by("mail_due_at"):
        with transaction.atomic():
            if due.filter(pk=job.pk).update(mail_due_at=None) and mail.is_set_up():
                _queue_mail(job.run)


def _queue_mail(run: Run) -> None:
    """The e-mail says only what the user would see on the run's page."""
    user, challenge = run.submitted_by, run.dataset.task.challenge
    if not (user and user.is_active and runs_visible_to(user).filter(pk=run.pk).exists()):
        return
    shown = RunDescriber(user).describe(run)
    page = settings.PUBLIC_URL + reverse("run", args=[challenge.slug, run.pk])
    with timezone.override(challenge.zone):
        body = render_to_string("runs/mail.txt", {"run": shown, "task": run.dataset.task, "page": page})
    outcome = "is scored" if shown["score"] else "is received"
    if shown["state"] == State.FAILED:
        outcome = "could not be scored"
    mail.queue([user.email], f"[{challenge.name}] Your run {run.name} {outcome}", body)
