from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import Visible, user_of, valid
from challenges.models import User
from curation.annotations.store import Frozen
from curation.api import editor_serializers
from curation.editor import documents, operations, search
from curation.editor.changes import Stale, save_change
from curation.editor.schema import Scheme
from curation.models import Operation, Workspace


class InWorkspace(Visible, generics.GenericAPIView[Any]):
    queryset = Operation.objects.none()
    filter_backends = ()

    @cached_property
    def workspace(self) -> Workspace:
        return documents.open_workspace(user_of(self.request), self.kwargs["workspace_id"])

    @property
    def by_id(self) -> bool:
        return self.request.headers.get("X-Refer-By") == "id"

    def scheme(self) -> Scheme:
        return Scheme(self.workspace.round.project_id, by_id=self.by_id)

    def initial(self, request: Request, *arguments: Any, **named: Any) -> None:
        super().initial(request, *arguments, **named)
        workspace = self.workspace  # before the body is read or judged
        if request.method not in SAFE_METHODS and not documents.owns(user_of(request), workspace):
            raise PermissionDenied(f"This is the work of {workspace.name}. Only they can change it.")

    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, Stale):
            return Response({"code": "stale", "detail": str(error)}, status=409)
        if isinstance(error, Frozen):
            return Response({"code": "closed", "detail": error.message}, status=409)
        return super().handle_exception(error)

    def asked(self, query: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        given = query(data=self.request.query_params)
        given.is_valid(raise_exception=True)
        return dict(given.validated_data)


class OneDocument(InWorkspace):
    @extend_schema(responses=editor_serializers.SheetSerializer)
    def get(self, request: Request, workspace_id: int, number: int) -> Response:
        """A document, numbered from 1, with its annotations and suggestions."""
        document = documents.document_at(self.workspace, number)
        return Response(documents.sheet_for(user_of(request), self.workspace, document, by_id=self.by_id))


class Changes(InWorkspace):
    @extend_schema(
        request=editor_serializers.DocumentChangeSerializer,
        responses={200: editor_serializers.SheetSerializer, 409: editor_serializers.ConflictSerializer},
    )
    def post(self, request: Request, workspace_id: int, number: int) -> Response:
        """Remove and add annotations, all or none. To edit one, remove it and add its new form."""
        document = documents.document_at(self.workspace, number)
        save_change(
            self.workspace, document, by_id=self.by_id, **valid(editor_serializers.DocumentChangeSerializer, request)
        )
        return Response(documents.sheet_for(user_of(request), self.workspace, document, by_id=self.by_id))


class Occurrences(InWorkspace):
    pagination_class = None

    @extend_schema(
        parameters=[editor_serializers.OccurrencesQuery], responses=editor_serializers.SpanSerializer(many=True)
    )
    def get(self, request: Request, workspace_id: int, number: int) -> Response:
        """Where a text occurs in a document, ignoring case."""
        texts, asked = (
            documents.document_at(self.workspace, number).texts,
            self.asked(editor_serializers.OccurrencesQuery),
        )
        places = search.places_of(asked["text"], texts, within_words=asked["within_words"])
        return Response([place._asdict() for place in places])


class Progress(InWorkspace):
    @extend_schema(responses=editor_serializers.WorkspaceProgressSerializer)
    def get(self, request: Request, workspace_id: int) -> Response:
        """Documents done, and annotations by class."""
        return Response(documents.progress_of(self.workspace, self.scheme()))


class Locate(InWorkspace):
    @extend_schema(parameters=[editor_serializers.LocateQuery], responses=editor_serializers.LocatedSerializer)
    def get(self, request: Request, workspace_id: int) -> Response:
        """A document's number. None is given when every document is done."""
        asked = self.asked(editor_serializers.LocateQuery)
        if "document" in asked:
            return Response({"numbers": search.numbers_named(self.workspace.round.project, asked["document"])})
        number = search.next_unfinished(self.workspace, asked["unfinished_after"])
        return Response({"numbers": [number] if number else []})


class Undecided(InWorkspace):
    @extend_schema(parameters=[editor_serializers.UndecidedQuery], responses=editor_serializers.UndecidedSerializer)
    def get(self, request: Request, workspace_id: int) -> Response:
        """The next document with a suggestion, or in an adjudication with an untaken proposal or an open dispute."""
        number, searched_to = search.next_undecided(
            self.workspace, self.asked(editor_serializers.UndecidedQuery)["after"]
        )
        return Response({"number": number, "searched_to": searched_to})


class Search(InWorkspace):
    @extend_schema(parameters=[editor_serializers.SearchQuery], responses=editor_serializers.HitSerializer(many=True))
    def get(self, request: Request, workspace_id: int) -> Response:
        """Annotations in reading order, with the text around each. Letter case is ignored."""
        scheme = self.scheme()
        page = self.paginate_queryset(
            search.search(self.workspace, scheme, **self.asked(editor_serializers.SearchQuery))
        )
        return self.get_paginated_response(search.in_context(page or [], scheme))


class Suggested(InWorkspace):
    @extend_schema(parameters=[editor_serializers.SuggestedQuery], responses=editor_serializers.SuggestedSerializer)
    def get(self, request: Request, workspace_id: int) -> Response:
        """The same search among the suggestions, a few documents at a time."""
        scheme = self.scheme()
        found, searched_to = search.search_suggestions(
            self.workspace, scheme, **self.asked(editor_serializers.SuggestedQuery)
        )
        return Response({"results": search.in_context(found, scheme), "searched_to": searched_to})


class OfOperations(InWorkspace):
    serializer_class = editor_serializers.OperationSerializer

    def visible(self, user: User) -> QuerySet[Operation]:
        return self.workspace.operations.select_related("entity_class", "only_class")

    def operation(self) -> Operation:
        return get_object_or_404(self.get_queryset(), pk=self.kwargs["operation_id"])

    def show(self, operation: Operation, status: int = 200) -> Response:
        return Response(self.get_serializer(operation).data, status=status)


class Operations(OfOperations):
    @extend_schema(responses=editor_serializers.OperationSerializer(many=True))
    def get(self, request: Request, workspace_id: int) -> Response:
        """Those that have been applied, the latest first."""
        page = self.paginate_queryset(self.get_queryset().exclude(state__in=Operation.PROPOSED))
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    @extend_schema(
        request=editor_serializers.NewOperationSerializer, responses={201: editor_serializers.OperationSerializer}
    )
    def post(self, request: Request, workspace_id: int) -> Response:
        """Count what annotating, reclassifying, deleting or dismissing a term in all documents would change."""
        given = valid(editor_serializers.NewOperationSerializer, request)
        return self.show(operations.propose(self.workspace, by_id=self.by_id, **given), 201)


class Advance(OfOperations):
    @extend_schema(request=None)
    def post(self, request: Request, **named: Any) -> Response:
        """Carry on counting, applying or undoing for a moment. Repeat it while the state ends in -ing."""
        return self.show(operations.advance(self.operation()))


class Apply(OfOperations):
    @extend_schema(request=None)
    def post(self, request: Request, **named: Any) -> Response:
        """Begin to make the changes. If nobody advances it, it is finished in the background."""
        return self.show(operations.apply(self.operation()))


class Undo(OfOperations):
    @extend_schema(request=None)
    def post(self, request: Request, **named: Any) -> Response:
        """Take the changes back, except where an annotation has been changed since."""
        return self.show(operations.undo(self.operation()))


_ROUTES: list[tuple[str, type[InWorkspace], str]] = [
    ("documents/<int:number>/", OneDocument, "document"),
    ("documents/<int:number>/changes/", Changes, "changes"),
    ("documents/<int:number>/occurrences/", Occurrences, "occurrences"),
    ("progress/", Progress, "progress"),
    ("locate/", Locate, "locate"),
    ("undecided/", Undecided, "undecided"),
    ("annotations/", Search, "search"),
    ("suggested/", Suggested, "suggested"),
    ("operations/", Operations, "operations"),
    ("operations/<int:operation_id>/advance/", Advance, "advance"),
    ("operations/<int:operation_id>/apply/", Apply, "apply"),
    ("operations/<int:operation_id>/undo/", Undo, "undo"),
]
urlpatterns = [
    path(f"curation/workspaces/<int:workspace_id>/{route}", view.as_view(), name=f"api-editor-{name}")
    for route, view, name in _ROUTES
]
