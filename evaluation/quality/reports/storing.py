from challenges.models import Phase
from documents.models import Dataset
from evaluation.quality.answer_key import scoring_digest
from evaluation.quality.reports.models import PARTS, Report
from evaluation.quality.reports.packing import Packed
from evaluation.quality.runs.models import Run
from servers.models import Entry


def store_report(
    packed: Packed, dataset: Dataset, *, run: Run | None = None, entry: Entry | None = None, phase: Phase | None = None
) -> Report:
    """Of a run, or of a server in a phase. `dataset` is the very object that it was scored by. Its address stays."""
    values = packed._asdict() | {"basis": scoring_digest(dataset)}
    return Report.objects.defer(*PARTS).update_or_create(values, dataset=dataset, run=run, entry=entry, phase=phase)[0]
