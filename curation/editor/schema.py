"""Translates between a project's classes and fields and the names or ids by which a client refers to them."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.core.exceptions import ValidationError

from curation.models import Annotation, Project


class ProjectSchema:
    def __init__(self, project_id: int, *, by_id: bool = False) -> None:
        """If this is loaded under a workspace's lock, it stays valid until the lock is released."""
        self.project = Project.objects.defer("guidelines").get(pk=project_id)
        self.class_names = dict(self.project.classes.values_list("pk", "name"))
        self.field_names = {str(pk): name for pk, name in self.project.extra_fields.values_list("pk", "name")}
        self.by_id = by_id
        # These map each stored key to the one that the client uses.
        self.classes = {pk: str(pk) for pk in self.class_names} if by_id else self.class_names
        self.fields = {key: key for key in self.field_names} if by_id else self.field_names

    def parse_class(self, given: str) -> int:
        for pk, each in self.classes.items():
            if each == given:
                return pk
        raise self._unknown("class", given, self.classes.values())

    def parse_fields(self, given: Mapping[str, str]) -> dict[str, str]:
        keys = {each: key for key, each in self.fields.items()}
        if unknown := sorted(given.keys() - keys.keys()):
            raise self._unknown("field", unknown[0], keys)
        return {keys[each]: value for each, value in given.items() if value}

    def _unknown(self, noun: str, given: str, known: Iterable[str]) -> ValidationError:
        if self.by_id:
            return ValidationError(f"The project no longer has that {noun}.")
        return ValidationError(f"This project has no {noun} {given!r}. It has {', '.join(known) or 'none'}.")

    def serialize_names(self) -> dict[str, dict[str, str]]:
        return {"classes": {str(pk): name for pk, name in self.class_names.items()}, "fields": self.field_names}

    def serialize(self, annotation: Annotation) -> dict[str, Any]:
        return {
            **annotation.place._asdict(),
            "text": annotation.text,
            "type": self.classes[annotation.entity_class_id],
            "fields": {name: annotation.fields[key] for key, name in self.fields.items() if key in annotation.fields},
            "origin": str(annotation.origin),
            "suggested": annotation.pk is None,
        }
