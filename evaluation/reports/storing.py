from challenges.models import Phase
from documents.models import Dataset
from evaluation.reports.models import PARTS, Report
from evaluation.runs.models import Run
from evaluation.scoring_setup import scoring_digest
from servers.models import Entry
from textmining.analysis.packed_report import Packed


def store_report(
    packed: Packed, dataset: Dataset, *, run: Run | None = None, entry: Entry | None = None, phase: Phase | None = None
) -> Report:
    """Of a run, or of a server in a phase. `dataset` is the very object that it was scored by. Its address stays."""
    values = packed._asdict() | {"basis": scoring_digest(dataset)}
    return Report.objects.defer(*PARTS).update_or_create(values, dataset=dataset, run=run, entry=entry, phase=phase)[0]
