"""Cursor pagination for the API's long lists of requests and incidents."""

from typing import Any

from django.db.models import QuerySet
from rest_framework import pagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from challenges.api.policies import PagePagination
from common.keyset_pages import get_page


class PagesByKey(pagination.BasePagination):
    """The view names the time field to sort by in `instant`. It may limit a slow search with `searched()`."""

    def paginate_queryset(self, queryset: QuerySet[Any], request: Request, view: Any = None) -> list[Any]:
        size, cursor = (
            PagePagination().get_page_size(request) or PagePagination.page_size,
            request.query_params.get("cursor", ""),
        )
        page = get_page(queryset, view.instant, cursor, size, view.searched() if hasattr(view, "searched") else None)
        self._next = page.older and replace_query_param(request.build_absolute_uri(), "cursor", page.older)
        return page.rows

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"next": self._next, "results": data})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        following = "Follow it until it is null: a filtered page may be short, or empty, before the end."
        link = {"type": "string", "format": "uri", "nullable": True, "description": following}
        return {"type": "object", "required": ["next", "results"], "properties": {"next": link, "results": schema}}

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        kinds = {"cursor": "string", "page_size": "integer"}
        return [{"name": name, "in": "query", "required": False, "schema": {"type": kinds[name]}} for name in kinds]
