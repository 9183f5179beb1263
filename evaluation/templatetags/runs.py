"""Template tags for the rankings of runs."""

from collections.abc import Iterator

from django import template

from challenges.models import Challenge
from common.tables import Column, Row, Table
from evaluation.runs.access import rankings_visible_to

register = template.Library()


@register.filter
def with_cells(table: Table) -> Iterator[tuple[Row, list[tuple[Column, str]]]]:
    return zip(table.rows, table.cells(), strict=True)


@register.simple_tag(takes_context=True)
def has_rankings(context: template.RequestContext, challenge: Challenge) -> bool:
    """Return whether the user may see a ranking that has been made in this challenge."""
    visible = rankings_visible_to(context.request.user)
    return visible.filter(task__challenge=challenge, ranking__table__isnull=False).exists()
