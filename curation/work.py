"""Carrying out a project's job, in a process of its own."""

from collections.abc import Callable

from django.core.exceptions import ValidationError

from challenges.long_jobs import JobFailed, Lease
from curation import closing, corpora, publishing, removing, seeding
from curation.models import ProjectJob
from documents.formats.model import FormatError

Kind = ProjectJob.Kind
_WORK: dict[str, Callable[[ProjectJob, Lease], None]] = {
    Kind.IMPORT: corpora.take_in,
    Kind.SEED: seeding.seed,
    Kind.CLOSE: closing.accept_suggestions,
    Kind.PUBLISH: publishing.publish,
    Kind.DISCARD: removing.remove_round,
    Kind.DELETE: removing.remove_project,
}


def carry_out(job: ProjectJob, lease: Lease) -> None:
    try:
        _WORK[job.kind](job, lease)
    except FormatError as error:
        raise JobFailed(str(error)) from None
    except ValidationError as error:
        raise JobFailed(" ".join(error.messages)) from None
