"""Parses and checks the mapping from a gold's classes to entity types, as an organizer types it."""

import re

from django.core.exceptions import ValidationError

from textmining.model import normalise_type

MAX_CLASSES, MAX_NAME = 500, 100
_ARROW = re.compile(r"\s*(?:=>|->|→|=|\t)\s*")


def read_classes(text: str) -> dict[str, str]:
    """Parse a text with one line for each entity type, such as `FAMILY, TRIVIAL = CHEMICAL`."""
    pairs = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (line := line.strip()):
            continue
        parts = _ARROW.split(line) if _ARROW.search(line) else re.split(r":\s+", line)
        if len(parts) != 2 or not all(parts) or re.search("[,;]", parts[1].rstrip(",;")):
            raise ValidationError(f"Line {number} is not like SYSTEMATIC = CHEMICAL, or FAMILY, TRIVIAL = CHEMICAL.")
        pairs += [(name.strip(" \"'"), parts[1].strip(" \"',;")) for name in re.split("[,;]", parts[0]) if name.strip()]
    return _build_map(pairs)


def format_classes(classes: dict[str, str]) -> str:
    return "\n".join(f"{name} = {type}" for name, type in sorted(classes.items()))


def check_classes(classes: object) -> dict[str, str]:
    if not isinstance(classes, dict) or not all(isinstance(each, str) for pair in classes.items() for each in pair):
        raise ValidationError("Give each class with the name of its entity type.")
    return _build_map([(name.strip(), type.strip()) for name, type in classes.items()])


def _build_map(pairs: list[tuple[str, str]]) -> dict[str, str]:
    if len(pairs) > MAX_CLASSES:
        raise ValidationError(f"At most {MAX_CLASSES} classes can be mapped.")
    found: dict[str, tuple[str, str]] = {}
    for name, type in pairs:
        if not all(0 < len(each) <= MAX_NAME and each.isprintable() for each in (name, type)):
            raise ValidationError(f"A class and its entity type each need a name of 1 to {MAX_NAME} characters.")
        _, earlier_type = found.setdefault(normalise_type(name), (name, type))
        if normalise_type(earlier_type) != normalise_type(type):
            raise ValidationError(f"The class {name} is mapped to both {earlier_type} and {type}.")
    return dict(found.values())
