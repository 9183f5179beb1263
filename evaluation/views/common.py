"""Helpers for the pages that show metrics: refusing bad query strings and laying out sortable tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse

from common.form_errors import group_by_field
from common.tables import Column, Row
from common.templatetags.figures import format_duration

View = TypeVar("View", bound=Callable[..., HttpResponse])


def refuse_bad_queries(view: View) -> View:
    """Answer 400 to a query string that none of our links or forms sends, such as an unknown sort or format."""

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return view(request, *args, **kwargs)
        except ValidationError as error:
            lines = [f"{name}: {' '.join(messages)}\n" for name, messages in group_by_field(error).items()]
            return HttpResponse(lines, "text/plain; charset=utf-8", status=400)

    return cast(View, guarded)


def is_refreshing(request: HttpRequest, region: str) -> bool:
    return request.headers.get("HX-Trigger") == region


def build_grid(groups: Mapping[str, Sequence[Column]], rows: Iterable[Row], sort: str) -> dict[str, Any]:
    """Build the context of `grid.html`: one row for each server, under groups of sortable columns."""
    columns = [(column, at == 0) for group in groups.values() for at, column in enumerate(group)]
    return {
        "groups": [(title, len(group)) for title, group in groups.items()],
        "name": _build_heading(Column("name", "Server", best="lowest"), sort),
        "headings": [_build_heading(column, sort) | {"first": first} for column, first in columns],
        "rows": [(row, list(_build_cells(row, columns))) for row in rows],
    }


def _build_heading(column: Column, sort: str) -> dict[str, Any]:
    best_first = sort == column.key
    order = "ascending" if (column.best == "lowest") == best_first else "descending"
    return {
        "column": column,
        "label": "Rank" if column.key.endswith("_rank") else column.label,
        "order": order if sort.removeprefix("-") == column.key else "",
        "sort": f"-{column.key}" if best_first else column.key,
    }


def _build_cells(row: Row, columns: Sequence[tuple[Column, bool]]) -> Iterable[dict[str, Any]]:
    for column, first in columns:
        if column.key == "outages" and not row["outages"]:
            text = f"no outage in {format_duration(row['observed'])}" if row["observed"] else "no data"
            yield {"text": text, "first": first, "span": 3}
        elif column.key not in ("mtbf", "mttr") or row["outages"]:
            yield {"text": column.show(row[column.key]), "first": first, "key": column.key}
