"""Scores one run and stores its result and error report."""

import zlib
from typing import Any, NamedTuple

import msgspec
from django.utils import timezone

from common.long_jobs import JobFailed, Lease
from documents.corpus_import import Progress
from documents.models import AnnotationSet, Dataset
from evaluation.reports.store import store_report
from evaluation.runs.content import predictions_of, store_on_texts
from evaluation.runs.file_checks import MAX_LISTED
from evaluation.runs.freshness import basis_of, outdate_table
from evaluation.runs.models import Ranking, Result, Run, ScoringJob, Tally
from evaluation.scoring_setup import AnswerKey, measure_of
from textmining.analysis.packed_report import Packed, pack_report
from textmining.model import FormatError
from textmining.scoring.bootstrap import bootstrap
from textmining.scoring.json_output import score_data
from textmining.scoring.options import OptionError
from textmining.scoring.results import Score
from textmining.tasks import get_kind


class Scored(NamedTuple):
    predictions: AnnotationSet
    result: dict[str, Any] | None = None  # none while the set has no gold
    tally: bytes = b""
    report: Packed | None = None


def score_first_time(job: ScoringJob, lease: Lease) -> None:
    run = job.run
    key = AnswerKey(run.dataset)
    scored = score_run(run, key, lease.progress)
    with lease.finishing():
        # Under this lock, either we see a correction that came meanwhile, or the job that it starts sees this result.
        Ranking.objects.select_for_update().get(dataset=run.dataset)
        store(run, key, scored)
        if run.final or basis_of(Dataset.objects.get(pk=run.dataset_id)) != basis_of(key.dataset):
            outdate_table(run.dataset)


def score_run(run: Run, key: AnswerKey, progress: Progress) -> Scored:
    """Compute the result without storing it. The message of a `JobFailed` from here may quote the gold."""
    dataset = run.dataset = key.dataset
    progress("Reading the predictions", 0, 0)
    stored = store_on_texts(run, progress)
    if dataset.gold_id is None:
        return Scored(stored)
    progress("Comparing with the gold", 0, 0)
    predicted = predictions_of(run).documents
    if is_answers := run.source == Run.Source.QUEUE:
        predicted = key.keep_gold_types(predicted)
    try:
        score = key.score_answers(predicted) if is_answers else key.score(predicted)
        progress("Resampling", 0, 0)
        estimate = bootstrap(score, measure_of(dataset.task))
    except (FormatError, OptionError) as error:
        raise JobFailed(str(error)) from None
    figures = score_data(msgspec.structs.replace(score, warnings=score.warnings[:MAX_LISTED]))
    result = {
        "gold_id": dataset.gold_id,
        "gold_version": dataset.gold_version,
        "basis": basis_of(dataset),
        "scored_at": timezone.now(),
        "headline": _headline(score),
        "estimate": msgspec.to_builtins(estimate),
        "figures": figures,
    }
    progress("Writing the report", 0, 0)
    return Scored(stored, result, _tally(score), pack_report(score, key.gold, predicted))


def store(run: Run, key: AnswerKey, scored: Scored) -> None:
    """Call this within a transaction."""
    Run.objects.filter(pk=run.pk).update(predictions=scored.predictions)
    if scored.result:
        result, _ = Result.objects.update_or_create(scored.result, run=run)
        Tally(result=result, data=scored.tally).save()
    if scored.report:
        store_report(scored.report, key.dataset, run=run)


def _headline(score: Score) -> dict[str, float | None]:
    kind = get_kind(score.kind)
    micro, macro = kind.get_micro_figures(score), kind.get_macro_figures(score)
    return {measure.name: measure.get_value(micro, macro) for measure in kind.measures}


def _tally(score: Score) -> bytes:
    bare = [each.without_items() for each in score.documents]
    # Not JSON, since an order may be infinite.
    return zlib.compress(msgspec.msgpack.encode(Score(score.kind, score.options, {}, bare)))


def tallied(result: Result) -> Score:
    """Return the result's counts by document, without its measures and annotations."""
    return msgspec.msgpack.decode(zlib.decompress(result.tally.data), type=Score)
