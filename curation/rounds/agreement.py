"""Measures the agreement between two workspaces. Two annotations match if their span and class are the same.

F is twice the matches over both sides' annotations, so it is the same whichever is taken as the reference.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

from django.core.exceptions import ValidationError

from challenges.models import User
from curation.access import workspaces_visible_to
from curation.models import Effort, EntityClass, Round, Workspace

DOCUMENT_SCOPES = {"done": "those that both marked done", "worked": "those that both worked on", "all": "all documents"}


class ComparedAnnotation(NamedTuple):
    position: int
    section: int
    start: int
    end: int
    class_id: int
    fields: tuple[tuple[str, str], ...] = ()


class AgreementCounts(NamedTuple):
    name: str
    first: int
    second: int
    matched: int

    @property
    def f1(self) -> float | None:
        return 2 * self.matched / (self.first + self.second) if self.first + self.second else None


class UnfinishedCounts(NamedTuple):
    """How many of the project's documents one side has not finished."""

    workspace: Workspace
    untouched: int  # neither changed by hand nor marked done in its round
    unfinished: int  # changed, but not marked done


class WorkspaceAnnotations:
    """One workspace's annotations, which are read only once for all of its comparisons."""

    def __init__(self, workspace: Workspace, with_fields: bool = False) -> None:
        self.workspace, self._with_fields = workspace, with_fields

    @cached_property
    def done(self) -> set[int]:
        return self.workspace.get_covered_positions()

    @cached_property
    def worked(self) -> set[int]:
        return self.workspace.get_covered_positions(Effort.EDITED)

    @property
    def unworked(self) -> UnfinishedCounts:
        size = self.workspace.round.project.size
        return UnfinishedCounts(self.workspace, size - len(self.worked), len(self.worked - self.done))

    @cached_property
    def marks(self) -> set[ComparedAnnotation]:
        rows, columns = self.workspace.annotations, ("position", "section", "start", "end", "entity_class")
        if not self._with_fields:
            return {ComparedAnnotation(*row) for row in rows.values_list(*columns)}
        return {
            ComparedAnnotation._make([*row[:5], tuple(sorted(row[5].items()))])
            for row in rows.values_list(*columns, "fields")
        }


class WorkspaceComparison:
    """By default, it covers the documents that both marked done. If neither marked any, those that both edited."""

    def __init__(
        self,
        first: WorkspaceAnnotations,
        second: WorkspaceAnnotations,
        classes: Sequence[EntityClass],
        documents: str = "",
    ) -> None:
        self.first, self.second, self._classes = first.workspace, second.workspace, classes
        self.scope = documents or ("done" if first.done or second.done else "worked")
        size, worked = self.first.round.project.size, first.worked & second.worked
        counted = {"done": first.done & second.done, "worked": worked, "all": range(size)}[self.scope]
        self.documents, self.worked_by_both = len(counted), len(worked)
        self.unworked = first.unworked, second.unworked
        ours, theirs = ({each for each in work.marks if each.position in counted} for work in (first, second))
        self._counts = [Counter(each.class_id for each in marks) for marks in (ours, theirs, ours & theirs)]
        self._differing = {(each.position, each.class_id) for each in ours ^ theirs}

    @property
    def overall(self) -> AgreementCounts:
        return AgreementCounts("All classes", *(each.total() for each in self._counts))

    @property
    def classes(self) -> list[AgreementCounts]:
        return [AgreementCounts(each.name, *(counts[each.pk] for counts in self._counts)) for each in self._classes]

    @property
    def rows(self) -> list[AgreementCounts]:
        return [*self.classes, self.overall]

    def list_differing_positions(self, class_id: int | None = None) -> list[int]:
        """Return the positions of the documents with a disagreement."""
        return sorted({position for position, each in self._differing if class_id in (None, each)})


def compare_round(
    user: User, round: Round, against: int | None = None, documents: str = "", with_fields: bool = False
) -> list[WorkspaceComparison]:
    """Compare every pair in a round. With `against`, compare each annotator with themselves or the adjudicator."""
    project = round.project
    if against is not None and (against == round.number or not project.rounds.filter(number=against).exists()):
        raise ValidationError({"against": "Give the number of another round of this project."})
    visible = workspaces_visible_to(user).filter(round__project=project).select_related("annotator", "round__project")
    ours = [WorkspaceAnnotations(each, with_fields) for each in visible.filter(round=round)]
    pairs = list(combinations(ours, 2))
    if against is not None:
        theirs = [WorkspaceAnnotations(each, with_fields) for each in visible.filter(round__number=against)]
        pairs = [pair for pair in product(ours, theirs) if _is_comparable(pair[0].workspace, pair[1].workspace)]
    classes = list(project.classes.all())
    return [WorkspaceComparison(first, second, classes, documents) for first, second in pairs]


def _is_comparable(first: Workspace, second: Workspace) -> bool:
    return first.annotator_id == second.annotator_id or None in (first.annotator_id, second.annotator_id)
