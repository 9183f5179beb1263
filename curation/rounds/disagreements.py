"""Lists how two workspaces' annotations of the same documents differ, for showing them side by side."""

from collections.abc import Sequence
from typing import NamedTuple

from django.shortcuts import get_object_or_404

from challenges.models import User
from curation.access import workspaces_visible_to
from curation.annotations.rules import spans_overlap
from curation.models import Annotation, Project, ProjectDocument
from curation.rounds.agreement import WorkspaceAnnotations, WorkspaceComparison
from textmining.highlights import Drawing, Mark, MarkLayer, draw

DIFFERENCES = {"missing": "only here", "class": "other class", "extent": "other extent", "fields": "other fields"}


class AnnotationDifference(NamedTuple):
    annotation: Annotation
    class_name: str
    fields: dict[str, str]  # by name
    difference: str  # empty if the other workspace has the same annotation

    @property
    def words(self) -> str:
        return DIFFERENCES[self.difference]


class Disagreement(NamedTuple):
    document: ProjectDocument
    first: list[AnnotationDifference]
    second: list[AnnotationDifference]

    @property
    def number(self) -> int:
        return self.document.position + 1

    @property
    def drawings(self) -> list[tuple[Drawing, Drawing]]:
        """The two highlighted texts of each section that is not empty."""
        return [
            (_highlight(text, section, self.first), _highlight(text, section, self.second))
            for section, text in enumerate(self.document.texts)
            if text
        ]

    @property
    def differences(self) -> tuple[list[AnnotationDifference], list[AnnotationDifference]]:
        return [each for each in self.first if each.difference], [each for each in self.second if each.difference]


def compare_workspaces(
    user: User, project: Project, first: int, second: int, documents: str, with_fields: bool
) -> WorkspaceComparison:
    visible = workspaces_visible_to(user).filter(round__project=project).select_related("annotator", "round__project")
    one, other = (WorkspaceAnnotations(get_object_or_404(visible, pk=each), with_fields) for each in (first, second))
    return WorkspaceComparison(one, other, list(project.classes.all()), documents)


def list_disagreements(
    comparison: WorkspaceComparison, positions: Sequence[int], with_fields: bool
) -> list[Disagreement]:
    project = comparison.first.round.project
    classes = dict(project.classes.values_list("pk", "name"))
    names = {str(pk): name for pk, name in project.extra_fields.values_list("pk", "name")}
    rows = Annotation.objects.filter(workspace__in=[comparison.first, comparison.second], position__in=positions)
    held: dict[tuple[int, int], list[Annotation]] = {}
    for row in rows.order_by("section", "start", "-end", "pk"):
        held.setdefault((row.workspace_id, row.position), []).append(row)

    def sides(own: list[Annotation], others: list[Annotation]) -> list[AnnotationDifference]:
        return [
            AnnotationDifference(
                each,
                classes[each.entity_class_id],
                {name: each.fields[key] for key, name in names.items() if key in each.fields},
                _classify_difference(each, others, with_fields),
            )
            for each in own
        ]

    found = []
    for document in project.documents.filter(position__in=positions).select_related("document").order_by("position"):
        ours, theirs = (held.get((each.pk, document.position), []) for each in (comparison.first, comparison.second))
        found.append(Disagreement(document, sides(ours, theirs), sides(theirs, ours)))
    return found


def _classify_difference(annotation: Annotation, others: Sequence[Annotation], with_fields: bool) -> str:
    place = annotation.place
    near = [each for each in others if spans_overlap(each.place, place)]
    here = [each for each in near if each.place == place]
    if twin := next((each for each in here if each.entity_class_id == annotation.entity_class_id), None):
        return "fields" if with_fields and twin.fields != annotation.fields else ""
    return "class" if here else "extent" if near else "missing"


def _highlight(text: str, section: int, sides: Sequence[AnnotationDifference]) -> Drawing:
    marks = [
        Mark(
            each.annotation.start,
            each.annotation.end,
            each.class_name,
            ", ".join([each.annotation.origin, *(f"{name} {value}" for name, value in each.fields.items())]),
            "warning" if each.difference else "good",
        )
        for each in sides
        if each.annotation.section == section
    ]
    return draw(text, [MarkLayer("", marks)])
