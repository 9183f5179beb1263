"""The long jobs that score a new run, write its report, and rescore and rank a dataset's runs."""

import zlib
from collections import Counter
from typing import Any, NamedTuple

import msgspec
from django.db import Error as DatabaseError
from django.db import transaction
from django.utils import timezone

from challenges.models import Task
from common.long_jobs import JobFailed, Lease, State, describe_error, fail
from documents.corpus_import import Progress
from documents.models import Dataset
from evaluation.reports.access import store_report
from evaluation.runs.content import load_predictions
from evaluation.runs.file_checks import MAX_LISTED
from evaluation.runs.models import Ranking, RankingJob, ReportJob, Result, Run, ScoringJob, Tally
from evaluation.runs.periodic_job import IS_RUSH
from evaluation.runs.standings import (
    Difference,
    Standings,
    StandingsRow,
    build_ranking_stamp,
    hash_result_inputs,
    mark_ranking_outdated,
)
from evaluation.runs.submissions import find_chosen_runs, get_final_runs
from evaluation.scoring_setup import DatasetScorer, get_task_measure
from textmining.analysis.packed_report import PackedReport, pack_report
from textmining.model import FormatError
from textmining.scoring.bootstrap import bootstrap, rank
from textmining.scoring.options import SAMPLES, OptionError
from textmining.scoring.results import Score, find_rank, score_data
from textmining.tasks import get_kind

SEED = 0  # The same as the command line's default.


class ScoredRun(NamedTuple):
    result: dict[str, Any] | None = None  # None while the dataset has no gold.
    tally: bytes = b""
    report: PackedReport | None = None


def score_first_time(job: ScoringJob, lease: Lease) -> None:
    run = job.run
    scorer = DatasetScorer(run.dataset)
    # The report takes longer than the score, so in a rush every run gets its score first.
    is_rush = ScoringJob.objects.filter(IS_RUSH, pk=job.pk).exists()
    scored = score_run(run, scorer, lease.progress, with_report=not is_rush)
    with lease.finishing():
        is_current = _lock_and_check_inputs(scorer.dataset)
        store_result(run, scorer, scored)
        if scored.result and not scored.report:
            run.report_jobs.create()
        if run.final or not is_current:
            mark_ranking_outdated(run.dataset)


def write_report(job: ReportJob, lease: Lease) -> None:
    scorer = DatasetScorer(job.run.dataset)
    report = score_run(job.run, scorer, lease.progress).report
    with lease.finishing():
        if _lock_and_check_inputs(scorer.dataset) and report:  # otherwise the run is scored again, with its report
            store_report(report, scorer.dataset, run=job.run)


def _lock_and_check_inputs(dataset: Dataset) -> bool:
    """Return whether the gold and the rules are still these.

    Under this lock, either we see a correction that came meanwhile, or the job that it starts sees what we store.
    """
    Ranking.objects.select_for_update().get(dataset=dataset)
    return hash_result_inputs(Dataset.objects.get(pk=dataset.pk)) == hash_result_inputs(dataset)


def score_run(run: Run, scorer: DatasetScorer, progress: Progress, *, with_report: bool = True) -> ScoredRun:
    """Compute the result without storing it. The message of a `JobFailed` from here may quote the gold."""
    dataset = run.dataset = scorer.dataset
    if dataset.gold_id is None:
        return ScoredRun()
    progress("Comparing with the gold", 0, 0)
    predicted = load_predictions(run).documents
    if is_from_queue := run.source == Run.Source.QUEUE:
        predicted = scorer.keep_gold_types(predicted)
    try:
        score = scorer.score(predicted, refusing=not is_from_queue)  # a server cannot correct a fault such as a repeat
        extra = {
            each.key: _get_measure_values(scorer.score(predicted, each.options, refusing=False))[each.measure]
            for each in dataset.task.list_extra_measures()
        }
        progress("Resampling", 0, 0)
        estimate = bootstrap(score, get_task_measure(dataset.task))
    except (FormatError, OptionError) as error:
        raise JobFailed(str(error)) from None
    figures = score_data(msgspec.structs.replace(score, warnings=score.warnings[:MAX_LISTED]))
    result = {
        "gold_id": dataset.gold_id,
        "gold_version": dataset.gold_version,
        "basis": hash_result_inputs(dataset),
        "scored_at": timezone.now(),
        "headline": _get_measure_values(score) | extra,
        "estimate": msgspec.to_builtins(estimate),
        "figures": figures,
    }
    if not with_report:
        return ScoredRun(result, _pack_tally(score))
    progress("Writing the report", 0, 0)
    return ScoredRun(result, _pack_tally(score), pack_report(score, scorer.gold, predicted))


def store_result(run: Run, scorer: DatasetScorer, scored: ScoredRun) -> None:
    """Call this within a transaction."""
    if scored.result:
        result, _ = Result.objects.update_or_create(scored.result, run=run)
        Tally(result=result, data=scored.tally).save()
    if scored.report:
        store_report(scored.report, scorer.dataset, run=run)


def _get_measure_values(score: Score) -> dict[str, float | None]:
    kind = get_kind(score.kind)
    averages = kind.get_averages(score)
    return {measure.name: measure.get_value(averages) for measure in kind.measures}


def _pack_tally(score: Score) -> bytes:
    counts = [each.without_items() for each in score.documents]
    # Not JSON, since an order may be infinite.
    return zlib.compress(msgspec.msgpack.encode(Score(score.kind, score.options, {}, counts)))


def load_tally(result: Result) -> Score:
    """Return the result's counts by document, without its measures and annotations."""
    return msgspec.msgpack.decode(zlib.decompress(result.tally.data), type=Score)


def rescore_and_rank(job: RankingJob, lease: Lease) -> None:
    """If the runs or the gold change meanwhile, the stamp is outdated and the periodic job queues another job."""
    revision = Ranking.objects.get(dataset=job.dataset_id).revision
    dataset = Dataset.objects.select_related("task").get(pk=job.dataset_id)
    table = None
    if dataset.gold_id:
        _rescore(dataset, lease)
        lease.progress("Ranking")
        table = msgspec.to_builtins(_build_standings(dataset))
    with lease.finishing():
        Ranking.objects.filter(dataset=dataset).update(table=table, finished=build_ranking_stamp(dataset, revision))


def _rescore(dataset: Dataset, lease: Lease) -> None:
    scorer = DatasetScorer(dataset)
    outdated = dataset.runs.filter(job__state=State.DONE).exclude(result__basis=hash_result_inputs(dataset))
    runs: list[Run] = list(outdated.order_by("-final", "-pk"))
    for number, run in enumerate(runs):
        lease.progress("Scoring again", number, len(runs))
        try:
            scored = score_run(run, scorer, lambda stage, done, total: None)
        except DatabaseError:
            raise
        except Exception as error:  # One failing run must not prevent the ranking of the others.
            fail(ScoringJob.objects.filter(run=run), describe_error(error, f"rescoring of run {run.pk}"))
            continue
        with transaction.atomic():
            lease.update(done=number + 1)
            store_result(run, scorer, scored)


def _build_standings(dataset: Dataset) -> Standings:
    basis, measure = hash_result_inputs(dataset), get_task_measure(dataset.task)
    current = Result.objects.filter(run__in=get_final_runs(dataset), basis=basis).select_related("run").defer("figures")
    values = [each.estimate["value"] for each in current]
    # If two runs of a team tie, the earlier one counts as its best.
    ranks = {each.pk: find_rank(each.estimate["value"], values) for each in current}
    results = sorted(current, key=lambda each: (ranks[each.pk], each.run.submitted_at, each.pk))
    best_by_team = {result.run.team_id: result for result in reversed(results)}
    best = {str(result.pk): result for result in best_by_team.values()}
    if dataset.task.ranked_run != Task.RankedRun.BEST:
        chosen = find_chosen_runs(dataset)
        best = {str(result.pk): result for result in results if result.pk in chosen}
    runs_by_team = Counter(each.run.team_id for each in results)
    ranking = rank({name: load_tally(result) for name, result in best.items()}, measure, SAMPLES, SEED)
    rows = [
        StandingsRow(
            int(each.name),
            each.rank,
            each.group,
            each.within,
            each.estimate.value,
            each.estimate.sd,
            each.estimate.interval,
            best[each.name].headline,
            runs_by_team[best[each.name].run.team_id],
        )
        for each in ranking.standings
    ]
    differences = [
        Difference(int(each.first), int(each.second), each.difference, each.interval, each.p_value)
        for each in ranking.comparisons
    ]
    documents = ranking.standings[0].estimate.documents if rows else 0
    considered = [each.pk for each in results]
    return Standings(
        basis, dataset.gold_version, measure, timezone.now(), SAMPLES, SEED, documents, rows, differences, considered
    )
