"""Saves the error report of a run or of a live server."""

from challenges.models import Phase
from documents.models import Dataset
from evaluation.reports.models import PARTS, Report
from evaluation.runs.models import Run
from evaluation.scoring_setup import hash_scoring_setup
from servers.models import Entry
from textmining.analysis.packed_report import PackedReport


def store_report(
    packed: PackedReport,
    dataset: Dataset,
    *,
    run: Run | None = None,
    entry: Entry | None = None,
    phase: Phase | None = None,
) -> Report:
    """Replace any earlier report, keeping its id. `dataset` must be the very object that was used for scoring."""
    values = packed._asdict() | {"basis": hash_scoring_setup(dataset)}
    return Report.objects.defer(*PARTS).update_or_create(values, dataset=dataset, run=run, entry=entry, phase=phase)[0]
