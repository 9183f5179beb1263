"""Creates a project, and changes its name, guidelines, rules, classes and extra fields."""

from collections.abc import Mapping
from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db import transaction

from challenges.models import User
from curation.annotations.rules import AnnotationRules
from curation.jobs import lock_project
from curation.models import Annotation, EntityClass, ExtraField, Project, Round, Workspace
from textmining.model import normalise_type

Named = TypeVar("Named", EntityClass, ExtraField)
MAX_CLASSES, MAX_FIELDS = 100, 20
COLOURS = ("#1f77b4", "#d62728", "#2ca02c", "#9467bd", "#ff7f0e", "#17becf", "#e377c2", "#8c564b", "#bcbd22", "#7f7f7f")
# Exports have a column or an attribute of each of these names.
RESERVED = ("number", "document", "section", "start", "end", "text", "type", "class", "origin", "score", "status")


@transaction.atomic
def create_project(values: Mapping[str, Any], manager: User) -> Project:
    project = Project(**values)
    project.full_clean()
    project.save()
    project.managers.add(manager)
    return project


def update_project(project: Project, values: Mapping[str, Any]) -> Project:
    """A rule can be relaxed at any time. Closed rounds stay as they are, whatever the rules become."""
    with lock_project(project):
        before = project.rules
        for name, value in values.items():
            setattr(project, name, value)
        project.full_clean()
        if _is_stricter(project.rules, before):
            _lock_open_workspaces(project)
            unclosed = project.rounds.exclude(state=Round.State.CLOSED)
            at_work = Annotation.objects.filter(workspace__round__in=unclosed).exists()
            if at_work or unclosed.exclude(state=Round.State.OPEN).exists():
                raise ValidationError("Close the round before you make a rule stricter: its annotations may break it.")
        project.save(update_fields=list(values))
    return project


def _is_stricter(new: AnnotationRules, old: AnnotationRules) -> bool:
    return new.one_class > old.one_class or new.nesting < old.nesting or new.partial_words < old.partial_words


def _lock_open_workspaces(project: Project) -> None:
    open_now = Workspace.objects.filter(round__in=project.rounds.all(), writable=True)
    list(open_now.order_by("pk").select_for_update(no_key=True).values_list("pk"))


def choose_colour(project: Project) -> str:
    used = list(project.classes.values_list("colour", flat=True))
    return min(COLOURS, key=used.count)


def save_class(project: Project, row: EntityClass, values: Mapping[str, Any]) -> EntityClass:
    """A new name or colour shows in every round. Published gold keeps the old name until it is published again."""
    with lock_project(project):
        row.colour = row.colour or choose_colour(project)
        _set_and_validate(project, row, values, list(project.classes.exclude(pk=row.pk)), MAX_CLASSES)
        row.colour = row.colour.lower()
        row.save()
    return row


def save_field(project: Project, row: ExtraField, values: Mapping[str, Any]) -> ExtraField:
    with lock_project(project):
        others = list(project.extra_fields.exclude(pk=row.pk))
        _set_and_validate(project, row, values, others, MAX_FIELDS)
        if row.name.lower() in RESERVED or (row.name.lower() == "identifier" and not row.identifier):
            raise ValidationError({"name": "Exports use this name for something else. Choose another."})
        if row.identifier and (other := next((each for each in others if each.identifier), None)):
            raise ValidationError({"identifier": f"{other.name} is the identifier already, and a project has one."})
        row.save()
    return row


def _set_and_validate(project: Project, row: Named, values: Mapping[str, Any], others: list[Named], limit: int) -> None:
    for name, value in values.items():
        setattr(row, name, value)
    row.project, row.name = project, " ".join(row.name.split())
    row.clean_fields()
    if not normalise_type(row.name) or not row.name.isprintable():
        raise ValidationError({"name": "A name needs a letter or a digit, and no control character."})
    if same := next((each for each in others if normalise_type(each.name) == normalise_type(row.name)), None):
        raise ValidationError({"name": f"The project has {same.name} already."})
    if len(others) >= limit:
        raise ValidationError(f"A project may have {limit} of these at most.")


def delete_unused(row: EntityClass | ExtraField) -> None:
    """Delete a class or field. Refuse one that is in use, since deleting it would change closed rounds too."""
    project = row.project
    with lock_project(project):
        _lock_open_workspaces(project)
        if project.rounds.filter(jobs__state__in=("waiting", "running")).exists():
            raise ValidationError("Wait until the round has been prepared or closed.")
        annotations = Annotation.objects.filter(workspace__round__project=project)
        using = {"entity_class": row} if isinstance(row, EntityClass) else {"fields__has_key": str(row.pk)}
        if number := annotations.filter(**using).values_list("workspace__round__number", flat=True)[:1]:
            raise ValidationError(f"Round {number[0]} has annotations with {row.name}, so it can only be renamed.")
        row.delete()
