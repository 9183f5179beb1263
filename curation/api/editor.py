"""The API routes with which the editor reads, saves and searches a workspace's annotations."""

from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.urls import URLPattern, path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from challenges.api.base import StrictSerializer, VisibleViewSet, get_user, read_body, validate
from challenges.models import User
from curation.annotations.rules import MAX_LENGTH, find_term
from curation.annotations.store import WorkspaceFrozen
from curation.editor import documents, operations, search
from curation.editor.documents import ProjectSchema, StaleRevision, SubmittedAnnotation, save_change
from curation.models import ExtraField, Operation, Origin, Workspace

MAX_ANNOTATIONS_PER_CHANGE = 500
_MAX_INTEGER = 2**31 - 1


def _build_integer_field(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=_MAX_INTEGER, **options)


def _build_values_field(**options: Any) -> serializers.DictField:
    value = serializers.CharField(max_length=ExtraField.MAX_VALUE_LENGTH, allow_blank=True)
    return serializers.DictField(
        child=value, help_text="By the field's name, or its id with `X-Refer-By: id`.", **options
    )


class SpanSerializer(StrictSerializer):
    section = _build_integer_field(help_text="From 0.")
    start = _build_integer_field(help_text="In code points, from the start of the section.")
    end = _build_integer_field(help_text="Exclusive.")


class EditedAnnotationSerializer(SpanSerializer):
    type = serializers.CharField(max_length=200, help_text="Its class's name, or id with `X-Refer-By: id`.")
    fields = _build_values_field(required=False)  # type: ignore[assignment]
    text = serializers.CharField(required=False, trim_whitespace=False, help_text="If given, it must fit the offsets.")
    origin = serializers.ChoiceField(
        Origin.values, required=False, help_text="Give it only to bring an annotation back as it was."
    )
    suggested = serializers.BooleanField(default=False, help_text="A suggestion, which is not yet an annotation.")


class ProposalSerializer(EditedAnnotationSerializer):
    by = serializers.ListField(child=serializers.CharField())
    disputed = serializers.BooleanField(help_text="The annotators differ here, and the adjudicator has not decided.")


class HitSerializer(EditedAnnotationSerializer):
    number = serializers.IntegerField()
    document = serializers.CharField(help_text="Its id.")
    before = serializers.CharField()
    after = serializers.CharField()


class DocumentChangeSerializer(StrictSerializer):
    revision = _build_integer_field(
        help_text="The document's revision when you read it. If it has changed since, the status is 409."
    )
    remove = serializers.ListField(
        child=EditedAnnotationSerializer(), max_length=MAX_ANNOTATIONS_PER_CHANGE, default=list
    )
    add = serializers.ListField(child=EditedAnnotationSerializer(), max_length=MAX_ANNOTATIONS_PER_CHANGE, default=list)
    done = serializers.BooleanField(allow_null=True, default=None)
    undoing = serializers.BooleanField(default=False, help_text="What it removes may be suggested again.")
    token = serializers.CharField(
        max_length=36, default="", help_text="Any unique text. A second call with the same one changes nothing."
    )

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        return given | {side: [SubmittedAnnotation(**each) for each in given[side]] for side in ("remove", "add")}


class WorkspaceProgressSerializer(StrictSerializer):
    documents = serializers.IntegerField()
    done = serializers.IntegerField()
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="By class, without suggestions.")


class SheetSectionSerializer(StrictSerializer):
    kind = serializers.CharField()
    text = serializers.CharField()


class SchemeNamesSerializer(StrictSerializer):
    classes = serializers.DictField(child=serializers.CharField(), help_text="Names by id.")
    fields = serializers.DictField(child=serializers.CharField(), help_text="Names by id.")  # type: ignore[assignment]


class SheetSerializer(StrictSerializer):
    number = serializers.IntegerField()
    id = serializers.CharField()
    sections = SheetSectionSerializer(many=True)
    revision = serializers.IntegerField()
    done = serializers.BooleanField()
    read_only = serializers.CharField(help_text="Why you cannot change it; empty if you can.")  # type: ignore[assignment]
    annotations = EditedAnnotationSerializer(many=True)
    annotators = serializers.ListField(child=serializers.CharField(), help_text="In an adjudication.")
    turnout = serializers.CharField(help_text="In an adjudication: who voted, and who was left out and why.")
    proposals = ProposalSerializer(many=True)
    names = SchemeNamesSerializer()
    progress = WorkspaceProgressSerializer()


class ConflictSerializer(StrictSerializer):
    code = serializers.ChoiceField(["stale", "closed"])
    detail = serializers.CharField()


class OccurrencesQuery(StrictSerializer):
    text = serializers.CharField(max_length=MAX_LENGTH)
    within_words = serializers.BooleanField(default=False)


class _SearchFilter(serializers.Serializer[Any]):
    text = serializers.CharField(
        max_length=MAX_LENGTH, required=False, help_text="Part of the annotated text, or the whole value of a field."
    )
    exactly = serializers.BooleanField(default=False, help_text="`text` is the whole annotated text.")
    type = serializers.CharField(max_length=200, required=False)


class SearchQuery(_SearchFilter):
    origin = serializers.ChoiceField(Origin.values, required=False)


class SuggestedQuery(_SearchFilter):
    after = _build_integer_field(default=0, help_text="A document's number.")


class SuggestedSerializer(StrictSerializer):
    results = HitSerializer(many=True)
    searched_to = serializers.IntegerField(help_text="Unless this is the last document, ask again after it.")


class LocateQuery(StrictSerializer):
    document = serializers.CharField(max_length=200, required=False, help_text="A number or an id.")
    unfinished_after = _build_integer_field(
        default=0, help_text="Without `document`: the next after this number that is not done."
    )


class LocatedSerializer(StrictSerializer):
    numbers = serializers.ListField(
        child=serializers.IntegerField(),
        help_text="There are two if one document has it as its number and another as its id.",
    )


class UndecidedQuery(StrictSerializer):
    after = _build_integer_field(default=0, help_text="A document's number.")


class UndecidedSerializer(StrictSerializer):
    number = serializers.IntegerField(allow_null=True)
    searched_to = serializers.IntegerField(help_text="Without a number, ask again after this one.")


class NewOperationSerializer(StrictSerializer):
    kind = serializers.ChoiceField(Operation.Kind.values, help_text="`dismiss` stops it from being suggested.")
    term = serializers.CharField(max_length=MAX_LENGTH, help_text="Letter case is ignored.")
    type = serializers.CharField(max_length=200, default="", allow_blank=True, help_text="The class to give.")
    only_type = serializers.CharField(max_length=200, default="", allow_blank=True, help_text="The class to change.")
    fields = _build_values_field(required=False)  # type: ignore[assignment]
    within_words = serializers.BooleanField(default=False, help_text="Annotate it as part of a word too.")


class OperationSerializer(serializers.ModelSerializer[Operation]):
    description = serializers.SerializerMethodField()
    progress = serializers.SerializerMethodField()

    class Meta:
        model = Operation
        fields = ("id", "kind", "term", "description", "state", "progress", "annotations", "documents", "skipped")

    def get_description(self, operation: Operation) -> str:
        return operations.describe(operation)

    def get_progress(self, operation: Operation) -> float:
        return operation.position / max(1, operation.workspace.round.project.size)


class EditorViewSet(VisibleViewSet):
    serializer_class, lookup_url_kwarg = OperationSerializer, "operation_id"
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

    @extend_schema(responses=SheetSerializer)
    def document(self, request: Request, workspace_id: int, number: int) -> Response:
        """A document, numbered from 1, with its annotations and suggestions."""
        document = documents.get_document_or_404(self.workspace, number)
        return Response(documents.build_document_data(get_user(request), self.workspace, document, by_id=self.by_id))

    @extend_schema(request=DocumentChangeSerializer, responses={200: SheetSerializer, 409: ConflictSerializer})
    def change(self, request: Request, workspace_id: int, number: int) -> Response:
        """Remove and add annotations, all or none. To edit one, remove it and add its new form."""
        document = documents.get_document_or_404(self.workspace, number)
        save_change(self.workspace, document, by_id=self.by_id, **read_body(DocumentChangeSerializer, request))
        return Response(documents.build_document_data(get_user(request), self.workspace, document, by_id=self.by_id))

    @extend_schema(parameters=[OccurrencesQuery], responses=SpanSerializer(many=True))
    def occurrences(self, request: Request, workspace_id: int, number: int) -> Response:
        """Where a text occurs in a document, ignoring case."""
        texts = documents.get_document_or_404(self.workspace, number).texts
        given = validate(OccurrencesQuery, request.query_params)
        spans = find_term(given["text"], texts, within_words=given["within_words"])
        return Response([span._asdict() for span in spans])

    @extend_schema(responses=WorkspaceProgressSerializer)
    def progress(self, request: Request, workspace_id: int) -> Response:
        """Documents done, and annotations by class."""
        return Response(documents.get_progress(self.workspace, self.load_schema()))

    @extend_schema(parameters=[LocateQuery], responses=LocatedSerializer)
    def locate(self, request: Request, workspace_id: int) -> Response:
        """A document's number. None is given when every document is done."""
        given = validate(LocateQuery, request.query_params)
        if "document" in given:
            return Response({"numbers": search.find_document_numbers(self.workspace.round.project, given["document"])})
        number = search.find_next_unfinished(self.workspace, given["unfinished_after"])
        return Response({"numbers": [number] if number else []})

    @extend_schema(parameters=[UndecidedQuery], responses=UndecidedSerializer)
    def undecided(self, request: Request, workspace_id: int) -> Response:
        """The next document with a suggestion, or in an adjudication with an untaken proposal or an open dispute."""
        after = validate(UndecidedQuery, request.query_params)["after"]
        number, searched_to = search.find_next_undecided(self.workspace, after)
        return Response({"number": number, "searched_to": searched_to})

    @extend_schema(parameters=[SearchQuery], responses=HitSerializer(many=True))
    def search(self, request: Request, workspace_id: int) -> Response:
        """Annotations in reading order, with the text around each. Letter case is ignored."""
        schema, given = self.load_schema(), validate(SearchQuery, request.query_params)
        page = self.paginate_queryset(search.search(self.workspace, schema, **given))
        return self.get_paginated_response(search.add_context(page or [], schema))

    @extend_schema(parameters=[SuggestedQuery], responses=SuggestedSerializer)
    def suggested(self, request: Request, workspace_id: int) -> Response:
        """The same search among the suggestions, a few documents at a time."""
        schema, given = self.load_schema(), validate(SuggestedQuery, request.query_params)
        found, searched_to = search.search_suggestions(self.workspace, schema, **given)
        return Response({"results": search.add_context(found, schema), "searched_to": searched_to})

    def visible(self, user: User) -> QuerySet[Operation]:
        return self.workspace.operations.all()

    @extend_schema(responses=OperationSerializer(many=True))
    def list_operations(self, request: Request, workspace_id: int) -> Response:
        """The operations that have been applied, the latest first."""
        applied = self.workspace.operations.exclude(state__in=Operation.PROPOSED)
        page = self.paginate_queryset(applied.select_related("entity_class", "only_class"))
        return self.get_paginated_response(self.get_serializer(page, many=True).data)

    @extend_schema(request=NewOperationSerializer, responses={201: OperationSerializer})
    def propose(self, request: Request, workspace_id: int) -> Response:
        """Count what annotating, reclassifying, deleting or dismissing a term in all documents would change."""
        given = read_body(NewOperationSerializer, request)
        return self.respond_with(operations.propose(self.workspace, by_id=self.by_id, **given), 201)

    @extend_schema(request=None)
    def advance(self, request: Request, **kwargs: Any) -> Response:
        """Do the next part of the work. Repeat the call while the state is counting, applying or undoing."""
        return self.respond_with(operations.advance(self.get_object()))

    @extend_schema(request=None)
    def apply(self, request: Request, **kwargs: Any) -> Response:
        """Begin to make the changes. If nobody advances it, it is finished in the background."""
        return self.respond_with(operations.apply(self.get_object()))

    @extend_schema(request=None)
    def undo(self, request: Request, **kwargs: Any) -> Response:
        """Take the changes back, except where an annotation has been changed since."""
        return self.respond_with(operations.undo(self.get_object()))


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
