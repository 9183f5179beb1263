"""Reads a project's documents and their annotations in batches, to limit the memory used."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

from django.db.models import QuerySet

from curation.models import DocumentSpan, Project, ProjectDocument

S = TypeVar("S", bound=DocumentSpan)


def read_batches(project: Project, size: int = 200, start: int = 0) -> Iterator[list[ProjectDocument]]:
    for first in range(start, project.size, size):
        some = project.documents.filter(position__gte=first, position__lt=first + size)
        yield list(some.select_related("document").order_by("position"))


def group_by_position(rows: QuerySet[S], batch: Sequence[ProjectDocument]) -> defaultdict[int, list[S]]:
    """Return the rows that belong to a batch's documents, by document position and in reading order."""
    found = defaultdict(list)
    within = rows.filter(position__range=(batch[0].position, batch[-1].position))
    for row in within.order_by("position", "section", "start", "-end", "pk"):
        found[row.position].append(row)
    return found
