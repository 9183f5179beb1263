"""Builds OpenAPI schemas from table columns, and holds the base view of the routes that return computed rows."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from drf_spectacular.utils import OpenApiParameter, inline_serializer
from rest_framework import serializers
from rest_framework.response import Response

from challenges.api.base import FileViewSet
from challenges.api.policies import PagePagination
from common.tables import Column
from textmining.providers import PROVIDERS

_FIELDS: dict[type, Any] = {
    str: serializers.CharField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    bool: serializers.BooleanField,
    datetime: serializers.DateTimeField,
    dict: serializers.DictField,
    list: lambda **options: serializers.ListField(child=serializers.CharField(), **options),
}
ID = Column("id", "Id", int, definition="The server's id in this challenge.")
SELECTED = [
    Column("phase", "Phase", definition="Null for all phases together."),
    Column("provider", "Provider"),
    Column("since", "Since", datetime),
    Column("until", "Until", datetime, definition="The end of the period, which is not included."),
]
_TIME_FORMAT = "ISO 8601; without an offset, in the challenge's zone."
PERIOD = [
    OpenApiParameter("phase", description="A phase's slug."),
    OpenApiParameter("since", datetime, description=_TIME_FORMAT),
    OpenApiParameter("until", datetime, description=f"Not included. {_TIME_FORMAT}"),
]
PROVIDER = OpenApiParameter("provider", enum=list(PROVIDERS))
SERVER = OpenApiParameter("server", int, description="Only the server with this id.")
PAGES = [OpenApiParameter("page", int), OpenApiParameter("page_size", int, description="Up to 500; 50 if left out.")]


def build_fields(columns: Iterable[Column]) -> dict[str, Any]:
    return {
        column.key: _FIELDS[column.kind](
            allow_null=True, help_text=f"{column.definition} {column.unit and f'[{column.unit}]'}".strip() or None
        )
        for column in columns
    }


def build_rows_serializer(name: str, columns: Iterable[Column]) -> Any:
    return inline_serializer(name, build_fields(columns), many=True)


def build_page_serializer(name: str, columns: Iterable[Column], heading: Iterable[Column] = ()) -> Any:
    paging = [Column("count", "Count", int), Column("next", "Next"), Column("previous", "Previous")]
    fields = build_fields([*heading, *paging]) | {"results": build_rows_serializer(name, columns)}
    return inline_serializer(f"{name}Page", fields)


class ResultsViewSet(FileViewSet):
    def page(self, rows: Sequence[Any], heading: dict[str, Any] | None = None) -> Response:
        pages = PagePagination()
        page: Any = pages.paginate_queryset(rows, self.request)  # type: ignore[arg-type]
        return Response((heading or {}) | pages.get_paginated_response(page).data)
