"""A project's classes and fields go by name outside the database, and by id within it."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError

from curation.models import Annotation, Project


class Scheme:
    def __init__(self, project_id: int) -> None:
        """Made under a workspace's lock, it holds until that is released."""
        self.project = Project.objects.defer("guidelines").get(pk=project_id)
        self.classes = dict(self.project.classes.values_list("pk", "name"))
        self.fields = {str(pk): name for pk, name in self.project.extra_fields.values_list("pk", "name")}

    def class_id(self, name: str) -> int:
        for pk, each in self.classes.items():
            if each == name:
                return pk
        raise ValidationError(f"This project has no class {name!r}. It has {', '.join(self.classes.values())}.")

    def stored_fields(self, named: Mapping[str, str]) -> dict[str, str]:
        keys = {name: key for key, name in self.fields.items()}
        if unknown := sorted(named.keys() - keys.keys()):
            raise ValidationError(f"This project has no field {unknown[0]!r}. It has {', '.join(keys) or 'none'}.")
        return {keys[name]: value for name, value in named.items() if value}

    def shown(self, annotation: Annotation) -> dict[str, Any]:
        return {
            **annotation.place._asdict(),
            "text": annotation.text,
            "type": self.classes[annotation.entity_class_id],
            "fields": {name: annotation.fields[key] for key, name in self.fields.items() if key in annotation.fields},
            "origin": str(annotation.origin),
            "suggested": annotation.pk is None,
        }
