"""Converts mentions from a run, a consensus, gold or a file into a project's annotations."""

from collections.abc import Sequence
from contextlib import suppress

from django.core.exceptions import ValidationError

from curation.annotations.rules import SectionSpan
from curation.annotations.store import build_annotation
from curation.models import Annotation, EntityClass, ExtraField, Origin, Project
from curation.projects import setup
from textmining.identifiers import join_identifiers
from textmining.model import Mention, normalise_type


class MentionConverter:
    """Matches types with classes, and attributes with fields, by name. With `add_classes` it creates missing ones."""

    def __init__(self, project: Project, add_classes: bool) -> None:
        self._project, self._adds = project, add_classes
        self._classes: dict[str, int | None] = {normalise_type(each.name): each.pk for each in project.classes.all()}
        if len(self._classes) == 1:  # A run for a task with one type need not name the type.
            self._classes[""] = next(iter(self._classes.values()))
        fields = list(project.extra_fields.all())
        self._fields = {normalise_type(each.name): str(each.pk) for each in fields}
        self._identifier = next((str(each.pk) for each in fields if each.identifier), None)
        self.lost_identifiers = False

    def convert(self, mention: Mention, texts: Sequence[str]) -> Annotation | str:
        """Return the mention as an annotation, or the reason why it cannot be one."""
        if len(mention.spans) != 1 or mention.is_part:
            return "An annotation is one unbroken stretch of text, and these are not."
        if (class_id := self._find_class(mention.type)) is None:
            return f"The project has no class {mention.type[:60]}." if mention.type else "These have no class."
        named = {normalise_type(name): value for name, value in mention.attributes.items()}
        fields = {key: named[name] for name, key in self._fields.items() if name in named}
        if mention.identifiers and (key := self._find_identifier_field()):
            fields[key] = join_identifiers(mention.identifiers)
        if any(len(value) > ExtraField.MAX_VALUE_LENGTH for value in fields.values()):
            return f"A field may have {ExtraField.MAX_VALUE_LENGTH} characters at most."
        origin = named["origin"] if named.get("origin") in Origin.values else Origin.AUTOMATIC
        return build_annotation(texts, SectionSpan(mention.section, *mention.spans[0]), class_id, fields, origin)

    def _find_class(self, name: str) -> int | None:
        if (key := normalise_type(name)) not in self._classes:
            self._classes[key] = None
            if self._adds:
                with suppress(ValidationError):
                    self._classes[key] = setup.save_class(self._project, EntityClass(), {"name": name}).pk
        return self._classes[key]

    def _find_identifier_field(self) -> str | None:
        if self._identifier is None and self._adds and not self.lost_identifiers:
            with suppress(ValidationError):
                values = {"name": "Identifier", "identifier": True}
                self._identifier = str(setup.save_field(self._project, ExtraField(), values).pk)
        self.lost_identifiers = self._identifier is None
        return self._identifier
