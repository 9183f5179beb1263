"""The periodic job for runs. It starts scoring and ranking jobs, notices changed gold or options, and sends e-mails."""

from django.db import transaction

from challenges.audit import Actor, record
from common.long_jobs import Runner, State
from documents.models import Dataset
from evaluation.runs.freshness import build_ranking_stamp, hash_result_inputs, mark_ranking_outdated
from evaluation.runs.models import Ranking, RankingJob, ScoringJob
from evaluation.runs.result_mail import send_notices

SCORING = Runner(ScoringJob, "evaluation.runs.scoring_job.score_first_time")
RANKING = Runner(RankingJob, "evaluation.runs.ranking_job.rescore_and_rank")


def start_run_jobs() -> None:
    if request_rankings():
        SCORING.start_pending()
        RANKING.start_pending()
        send_notices()


def run_pending() -> None:
    """Run every job that is due, in this process."""
    request_rankings()
    SCORING.run_waiting()
    request_rankings()
    RANKING.run_waiting()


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
                _try_again(dataset)
            dataset.ranking_jobs.exclude(state__in=RankingJob.UNFINISHED).delete()
            if not dataset.ranking_jobs.filter(state=State.WAITING).exists():
                dataset.ranking_jobs.create()
    return bool(rankings)


def _try_again(dataset: Dataset) -> None:
    failed = ScoringJob.objects.filter(run__dataset=dataset, state=State.FAILED)
    failed.update(state=State.WAITING, attempts=0, error="", finished_at=None)


@transaction.atomic
def request_rescoring(dataset: Dataset, by: Actor) -> None:
    """Try the failed runs and the ranking again. A corrected gold is rescored without this."""
    mark_ranking_outdated(dataset)
    _try_again(dataset)
    record(dataset.task.challenge, by, "requested", "rescoring", dataset.slug)
