"""Tells whether a run's result or a dataset's ranking is still up to date."""

import hashlib

import msgspec
from django.db.models import F

from documents.models import Dataset
from evaluation.runs.models import Ranking, Result
from evaluation.scoring_setup import get_task_measure, hash_scoring_setup


def hash_result_inputs(dataset: Dataset) -> str:
    """Hash everything that a result depends on, apart from its run. This makes no query."""
    inputs = f"{hash_scoring_setup(dataset)} {dataset.corpus_id} {get_task_measure(dataset.task)}".encode()
    extra = b"".join(msgspec.json.encode(each, order="sorted") for each in dataset.task.extra_measures)
    return hashlib.sha256(inputs + extra).hexdigest()


def is_current(result: Result) -> bool:
    return result.basis == hash_result_inputs(result.run.dataset)


def build_ranking_stamp(dataset: Dataset, revision: int) -> str:
    return f"{hash_result_inputs(dataset)} {revision}"


def create_ranking(dataset: Dataset) -> None:
    """Create the dataset's `Ranking` row, which the periodic job then keeps up to date."""
    fresh = build_ranking_stamp(dataset, 0)
    Ranking.objects.get_or_create(dataset=dataset, defaults={"requested": fresh, "finished": fresh})


def mark_ranking_outdated(dataset: Dataset) -> None:
    Ranking.objects.filter(dataset=dataset).update(revision=F("revision") + 1)
