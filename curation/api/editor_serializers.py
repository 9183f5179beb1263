"""The request and response bodies of the editor's API routes."""

from typing import Any

from rest_framework import serializers

from challenges.api.base import StrictSerializer
from curation.annotations.rules import MAX_LENGTH
from curation.editor import operations
from curation.editor.changes import SubmittedAnnotation
from curation.models import ExtraField, Operation, Origin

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
    revision = _build_integer_field(help_text="The document's, as last read. If it has moved on, the answer is 409.")
    remove = serializers.ListField(
        child=EditedAnnotationSerializer(), max_length=MAX_ANNOTATIONS_PER_CHANGE, default=list
    )
    add = serializers.ListField(child=EditedAnnotationSerializer(), max_length=MAX_ANNOTATIONS_PER_CHANGE, default=list)
    done = serializers.BooleanField(allow_null=True, default=None)
    undoing = serializers.BooleanField(default=False, help_text="What it removes may be suggested again.")
    token = serializers.CharField(max_length=36, default="", help_text="Any unique text. It makes repeating safe.")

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
        child=serializers.IntegerField(), help_text="Two if one has it as its number and another as its id."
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
