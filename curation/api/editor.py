"""The API routes with which the editor reads, saves and searches a workspace's annotations."""

from functools import cached_property
from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import get_user, read_body
from curation.annotations.store import WorkspaceFrozen
from curation.api import editor_serializers as bodies
from curation.editor import documents, operations, search
from curation.editor.changes import StaleRevision, save_change
from curation.editor.schema import ProjectSchema
from curation.models import Operation, Workspace


class EditorViewSet(viewsets.GenericViewSet[Any]):
    queryset = Operation.objects.none()
    serializer_class = bodies.OperationSerializer
    filter_backends = ()

    @cached_property
    def workspace(self) -> Workspace:
        return documents.get_workspace_or_404(get_user(self.request), self.kwargs["workspace_id"])

    @property
    def by_id(self) -> bool:
        return self.request.headers.get("X-Refer-By") == "id"

    def load_schema(self) -> ProjectSchema:
        return ProjectSchema(self.workspace.round.project_id, by_id=self.by_id)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        workspace = self.workspace  # Check access before the body is read or validated.
        if request.method not in SAFE_METHODS and not documents.is_owner(get_user(request), workspace):
            raise PermissionDenied(f"This is the work of {workspace.name}. Only they can change it.")

    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, StaleRevision):
            return Response({"code": "stale", "detail": str(error)}, status=409)
        if isinstance(error, WorkspaceFrozen):
            return Response({"code": "closed", "detail": error.message}, status=409)
        return super().handle_exception(error)

    def read_query(self, query: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        given = query(data=self.request.query_params)
        given.is_valid(raise_exception=True)
        return dict(given.validated_data)

    @extend_schema(responses=bodies.SheetSerializer)
    def document(self, request: Request, workspace_id: int, number: int) -> Response:
        """A document, numbered from 1, with its annotations and suggestions."""
        document = documents.get_document_or_404(self.workspace, number)
        return Response(documents.build_document_data(get_user(request), self.workspace, document, by_id=self.by_id))

    @extend_schema(
        request=bodies.DocumentChangeSerializer,
        responses={200: bodies.SheetSerializer, 409: bodies.ConflictSerializer},
    )
    def change(self, request: Request, workspace_id: int, number: int) -> Response:
        """Remove and add annotations, all or none. To edit one, remove it and add its new form."""
        document = documents.get_document_or_404(self.workspace, number)
        save_change(self.workspace, document, by_id=self.by_id, **read_body(bodies.DocumentChangeSerializer, request))
        return Response(documents.build_document_data(get_user(request), self.workspace, document, by_id=self.by_id))

    @extend_schema(parameters=[bodies.OccurrencesQuery], responses=bodies.SpanSerializer(many=True))
    def occurrences(self, request: Request, workspace_id: int, number: int) -> Response:
        """Where a text occurs in a document, ignoring case."""
        texts = documents.get_document_or_404(self.workspace, number).texts
        asked = self.read_query(bodies.OccurrencesQuery)
        places = search.find_term(asked["text"], texts, within_words=asked["within_words"])
        return Response([place._asdict() for place in places])

    @extend_schema(responses=bodies.WorkspaceProgressSerializer)
    def progress(self, request: Request, workspace_id: int) -> Response:
        """Documents done, and annotations by class."""
        return Response(documents.get_progress(self.workspace, self.load_schema()))

    @extend_schema(parameters=[bodies.LocateQuery], responses=bodies.LocatedSerializer)
    def locate(self, request: Request, workspace_id: int) -> Response:
        """A document's number. None is given when every document is done."""
        asked = self.read_query(bodies.LocateQuery)
        if "document" in asked:
            return Response({"numbers": search.find_document_numbers(self.workspace.round.project, asked["document"])})
        number = search.find_next_unfinished(self.workspace, asked["unfinished_after"])
        return Response({"numbers": [number] if number else []})

    @extend_schema(parameters=[bodies.UndecidedQuery], responses=bodies.UndecidedSerializer)
    def undecided(self, request: Request, workspace_id: int) -> Response:
        """The next document with a suggestion, or in an adjudication with an untaken proposal or an open dispute."""
        number, searched_to = search.find_next_undecided(
            self.workspace, self.read_query(bodies.UndecidedQuery)["after"]
        )
        return Response({"number": number, "searched_to": searched_to})

    @extend_schema(parameters=[bodies.SearchQuery], responses=bodies.HitSerializer(many=True))
    def search(self, request: Request, workspace_id: int) -> Response:
        """Annotations in reading order, with the text around each. Letter case is ignored."""
        schema = self.load_schema()
        page = self.paginate_queryset(search.search(self.workspace, schema, **self.read_query(bodies.SearchQuery)))
        return self.get_paginated_response(search.add_context(page or [], schema))

    @extend_schema(parameters=[bodies.SuggestedQuery], responses=bodies.SuggestedSerializer)
    def suggested(self, request: Request, workspace_id: int) -> Response:
        """The same search among the suggestions, a few documents at a time."""
        schema = self.load_schema()
        found, searched_to = search.search_suggestions(self.workspace, schema, **self.read_query(bodies.SuggestedQuery))
        return Response({"results": search.add_context(found, schema), "searched_to": searched_to})

    def get_operation(self) -> Operation:
        return get_object_or_404(self.workspace.operations, pk=self.kwargs["operation_id"])

    def show(self, operation: Operation, status: int = 200) -> Response:
        return Response(self.get_serializer(operation).data, status=status)

    @extend_schema(responses=bodies.OperationSerializer(many=True))
    def list_operations(self, request: Request, workspace_id: int) -> Response:
        """The operations that have been applied, the latest first."""
        applied = self.workspace.operations.exclude(state__in=Operation.PROPOSED)
        page = self.paginate_queryset(applied.select_related("entity_class", "only_class"))
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    @extend_schema(request=bodies.NewOperationSerializer, responses={201: bodies.OperationSerializer})
    def propose(self, request: Request, workspace_id: int) -> Response:
        """Count what annotating, reclassifying, deleting or dismissing a term in all documents would change."""
        given = read_body(bodies.NewOperationSerializer, request)
        return self.show(operations.propose(self.workspace, by_id=self.by_id, **given), 201)

    @extend_schema(request=None)
    def advance(self, request: Request, **kwargs: Any) -> Response:
        """Carry on counting, applying or undoing for a moment. Repeat it while the state ends in -ing."""
        return self.show(operations.advance(self.get_operation()))

    @extend_schema(request=None)
    def apply(self, request: Request, **kwargs: Any) -> Response:
        """Begin to make the changes. If nobody advances it, it is finished in the background."""
        return self.show(operations.apply(self.get_operation()))

    @extend_schema(request=None)
    def undo(self, request: Request, **kwargs: Any) -> Response:
        """Take the changes back, except where an annotation has been changed since."""
        return self.show(operations.undo(self.get_operation()))


def _route(address: str, name: str, actions: dict[str, Any], **options: Any) -> URLPattern:
    view = EditorViewSet.as_view(actions, **options)
    return path(f"curation/workspaces/<int:workspace_id>/{address}", view, name=f"api-editor-{name}")


urlpatterns = [
    _route("documents/<int:number>/", "document", {"get": "document"}),
    _route("documents/<int:number>/changes/", "changes", {"post": "change"}),
    _route("documents/<int:number>/occurrences/", "occurrences", {"get": "occurrences"}, pagination_class=None),
    _route("progress/", "progress", {"get": "progress"}),
    _route("locate/", "locate", {"get": "locate"}),
    _route("undecided/", "undecided", {"get": "undecided"}),
    _route("annotations/", "search", {"get": "search"}),
    _route("suggested/", "suggested", {"get": "suggested"}),
    _route("operations/", "operations", {"get": "list_operations", "post": "propose"}),
    _route("operations/<int:operation_id>/advance/", "advance", {"post": "advance"}),
    _route("operations/<int:operation_id>/apply/", "apply", {"post": "apply"}),
    _route("operations/<int:operation_id>/undo/", "undo", {"post": "undo"}),
]
