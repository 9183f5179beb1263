"""Template filters that format numbers, durations and times."""

from datetime import datetime

from django import template

from common.time_zones import shown_zone
from textmining.figures import NO_DATA, duration, figure, share, trimmed

register = template.Library()
for function in (duration, figure, share, trimmed):
    register.filter(function)


@register.filter
def count(value: int) -> str:
    return f"{value:,}"


@register.filter
def instant(value: datetime | None, precision: str = "seconds") -> str:
    if value is None:
        return NO_DATA
    local = value.astimezone(shown_zone())
    return f"{local.replace(tzinfo=None).isoformat(' ', precision)} {local:%Z}"
