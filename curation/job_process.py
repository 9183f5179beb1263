"""The entry point of the process that runs a curation project's long job."""

from collections.abc import Callable

from common.long_jobs import JobFailed, Lease
from curation.models import ProjectJob
from curation.output import gold
from curation.projects import corpus, deletion
from curation.rounds import control, initial_annotations
from textmining.model import FormatError

Kind = ProjectJob.Kind
_WORK: dict[str, Callable[[ProjectJob, Lease], None]] = {
    Kind.IMPORT: corpus.run_import,
    Kind.SEED: initial_annotations.prepare_round,
    Kind.CLOSE: control.accept_suggestions,
    Kind.PUBLISH: gold.publish,
    Kind.DISCARD: deletion.remove_round,
    Kind.DELETE: deletion.remove_project,
}


def run_job(job: ProjectJob, lease: Lease) -> None:
    try:
        _WORK[job.kind](job, lease)
    except FormatError as error:
        raise JobFailed(str(error)) from None
