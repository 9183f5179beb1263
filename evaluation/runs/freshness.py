"""Tells whether a run's result or a dataset's ranking is still up to date."""

import hashlib

from django.db.models import F

from documents.models import Dataset
from evaluation.runs.models import Ranking, Result
from evaluation.scoring_setup import measure_of, scoring_digest


def basis_of(dataset: Dataset) -> str:
    """Hash everything that a result depends on, apart from its run. This makes no query."""
    return hashlib.sha256(
        f"{scoring_digest(dataset)} {dataset.corpus_id} {measure_of(dataset.task)}".encode()
    ).hexdigest()


def is_current(result: Result) -> bool:
    return result.basis == basis_of(result.run.dataset)


def stamp(dataset: Dataset, revision: int) -> str:
    return f"{basis_of(dataset)} {revision}"


def watch(dataset: Dataset) -> None:
    """Create the dataset's `Ranking` row, which the periodic job then keeps up to date."""
    fresh = stamp(dataset, 0)
    Ranking.objects.get_or_create(dataset=dataset, defaults={"requested": fresh, "finished": fresh})


def outdate_table(dataset: Dataset) -> None:
    Ranking.objects.filter(dataset=dataset).update(revision=F("revision") + 1)
